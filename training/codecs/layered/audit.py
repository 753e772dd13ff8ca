"""Measures what a layered codec cannot draw, before a transformer is trained on it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from ....episodes.errors import WanToFightError
from ....episodes.keys import PLAYERS, Key
from ....episodes.stored import atomic
from ....models.codecs.colours import differs
from ....models.codecs.layered.codec import SMALLEST_EFFECT, LayeredCodec, overlapping, widen
from ....models.codecs.layered.description import Description
from ....models.codecs.layered.sheet import Sheet
from ....models.codecs.parts import in_parts
from ..footage import Take

_GOOD_FIT, _LEAST_SHARE, _LEAST_FOLLOWING = 0.5, 0.5, 0.6
_ENOUGH, _TRIAL_FRAMES = 40, 200
"""A share of fewer cases may be low by chance, and a run with fewer frames held out is only a trial."""
_SHEET_COLUMNS = 8
_TOUCHING = 1.2
"""In the widths of their sprites, the gap within which fighters may push each other."""


class Audit(NamedTuple):
    cases: dict[str, Tensor]
    """For each measure, whether each case passed."""
    errors: Tensor
    """[N]: each frame's mean squared error."""
    sheet: Tensor
    """uint8 [H, W, 3]: real frames above their redrawn ones, first usual ones and then the worst."""

    def figures(self) -> dict[str, float]:
        shares = {name: float(cases.float().mean()) for name, cases in self.cases.items() if len(cases)}
        return {"psnr": float(10 * (255**2 / self.errors.mean().clamp(min=0.01)).log10()), **shares}

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            Image.fromarray(self.sheet.numpy()).save(partial, "PNG")

    def require(self, sheet: Path) -> None:
        for name, cases in self.cases.items():
            kind, _, whose = name.partition("/")
            share, least = float(cases.float().mean()), _LEAST_FOLLOWING if kind == "follows_keys" else _LEAST_SHARE
            if kind in _LOSSES and len(cases) >= _ENOUGH and len(self.errors) >= _TRIAL_FRAMES and share < least:
                raise WanToFightError(
                    f"The layered codec {_LOSSES[kind].format(whose=repr(whose), share=f'{share:.0%}')}. {sheet} shows "
                    "what it draws. Train with `--profile blocks`, whose codec assumes nothing about the game."
                )


_LOSSES = {
    "fighter_drawn": "loses the fighter {whose}: it draws it in {share} of frames",
    "follows_keys": "cannot tell {whose} from its opponents: it goes the way of its keys in {share} of steps",
    "health_drawn": "loses health: a display changes for {share} of the blows",
    "displays_drawn": "loses the displays: it draws {share} of the changes that last",
}


@torch.no_grad()
def audit(codec: LayeredCodec, takes: Sequence[Take], names: Sequence[str], others: Sequence[Take] = ()) -> Audit:
    """`names` are those of the sheet's rows. Steps are few, so those of the `others` count too."""
    cases: dict[str, list[Tensor]] = {}
    frames, drawn = [], []
    for number, take in enumerate([*takes, *others]):
        rows = torch.tensor([names.index(name) for name in take.identities])
        both = codec.describe(torch.stack([take.frames, take.later], dim=1).flatten(0, 1), rows).side_by_side()
        now, later = Description.of(both[::2]), Description.of(both[1::2])
        found = dict(_steps(take, codec.fighters, now, later))
        if number < len(takes):
            frames.append(take.frames)
            drawn.append(in_parts(codec.draw, both[::2]))
            found |= _cases(codec, take, rows, now, later, drawn[-1])
        for name, passed in found.items():
            cases.setdefault(name, []).append(passed)
    real, redrawn = torch.cat(frames), torch.cat(drawn)
    errors = in_parts(lambda one, other: (one.float() - other).square().mean(dim=(1, 2, 3)), real, redrawn)
    usual = torch.linspace(0, len(real) - 1, _SHEET_COLUMNS).long()
    worst = errors.argsort(descending=True)[usual // 20]
    sheet = torch.cat([torch.cat(list(some[chosen]), dim=1) for chosen in (usual, worst) for some in (real, redrawn)])
    return Audit({name: torch.cat(parts) for name, parts in cases.items()}, errors, sheet)


def _steps(take: Take, sheet: Sheet, now: Description, later: Description) -> Iterator[tuple[str, Tensor]]:
    """While the players' keys differ and their fighters do not touch. One that is pushed goes against its keys."""
    across = torch.stack([now.places, later.places])[..., :PLAYERS, 0]
    sprites = (now.rows * sheet.poses + now.poses[:, :PLAYERS]).long()
    columns, opaque = sheet.spots[:, 0].float()[sprites], sheet.colours[:, 3][sprites] > 0
    widths = (columns * opaque).amax(dim=-1) - columns.where(opaque, torch.inf).amin(dim=-1)
    apart = (across.diff(dim=-1).abs() > _TOUCHING * widths.clamp(min=0).mean(dim=1, keepdim=True)).all(dim=0)
    steps, ways = across[1] - across[0], take.keys[..., Key.RIGHT] - take.keys[..., Key.LEFT]
    counted = apart & (steps.abs() >= 1) & (ways.abs() == 1) & (ways != ways.flip(1))
    for player, name in enumerate(take.identities):
        yield f"follows_keys/{name}", (steps * ways > 0)[counted[:, player], player]


def _cases(
    codec: LayeredCodec, take: Take, rows: Tensor, now: Description, later: Description, drawn: Tensor
) -> dict[str, Tensor]:
    views = codec.backdrop.locate(take.frames)
    analysis, cases = codec.analyse(take.frames, views, rows), {}
    behind = overlapping(*analysis.masks)
    for name, match in zip(take.identities, analysis.fighters, strict=True):
        cases[f"fighter_drawn/{name}"] = (match.fit > _GOOD_FIT)[~behind]

    clear, wrong = widen(widen(analysis.covered)) == 0, differs(drawn, take.frames)
    displays = codec.displays
    for number in torch.unique(displays.owners).tolist() if len(displays.pictures) > 1 else ():
        pixels = displays.pixels[displays.owners == number]
        cases[f"display_drawn/{number}"] = ~(wrong & clear).flatten(1)[:, pixels].any(dim=1)
    # Whatever is apart from the fighters, and is neither backdrop nor gone a chunk later.
    lasting = clear & ~differs(take.frames, take.later) & differs(take.frames, codec.backdrop.draw(views))
    counts = lasting.sum(dim=(1, 2))
    cases["displays_drawn"] = (2 * (lasting & wrong).sum(dim=(1, 2)) < counts)[counts >= SMALLEST_EFFECT]
    # A display may follow telemetry by a frame or two.
    following = torch.cat([now.pictures[1:], later.pictures[-1:]])
    cases["health_drawn"] = ((later.pictures != now.pictures) | (following != now.pictures)).any(dim=1)[take.hurt]
    return cases

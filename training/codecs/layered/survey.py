"""All of the layered codec that is found before its fighters are trained: the gauges, palettes and scenery."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ....episodes.errors import WanToFightError
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.parts import look_of
from ....models.identity import players_of
from .footage import Recording
from .gauge_finding import find_gauges
from .palette_finding import find_palettes
from .scene_fitting import fit_scenery

_SCENE_FRAMES, _CHECK_EVERY = 500, 16
_ENOUGH_FRAMES = 3000
"""An identity that is on screen for fewer may be missed by chance, as in a trial run, and that is no error."""
_FOUND_SHARE, _TOGETHER_SHARE = 0.5, 0.9


@torch.no_grad()
def survey(
    codec: LayeredCodec, footage: Sequence[Recording], identities: Mapping[str, Tensor], steps: int
) -> dict[str, float]:
    """Prepares a new codec on the CPU, and says what it found. The scenery trains for `steps`."""
    train = [recording for recording in footage if recording.split == "train"]
    for recording in train:
        players_of(recording.identities, identities)
    every = max(sum(len(recording.frames) for recording in train) // _SCENE_FRAMES, 1)
    spread = torch.cat([recording.frames[every // 2 % len(recording.frames) :: every] for recording in train])
    codec.mean_scene.copy_(codec.pixels(spread).median(dim=0).values)
    find_gauges([recording.frames for recording in train], codec.gauges)
    codec.bounds.fill(tops=codec.gauges.tops(), together=_together(codec, train))
    codec.outside_gauges.view(-1)[codec.gauges.pixels] = 0
    looks = {name: look_of(tokens[None, None])[0, 0] for name, tokens in identities.items()}
    find_palettes(train, looks, codec)
    fit_scenery(train, looks, codec, steps)
    return {"gauges": len(torch.unique(codec.gauges.owners)), "fighters_found": _found(codec, train, looks)}


def _together(codec: LayeredCodec, footage: Sequence[Recording]) -> Tensor:
    """Which gauges go back to their first levels at once, as two health bars do for a new round."""
    levels = [codec.gauges.read(recording.frames) for recording in footage]
    before, after = torch.cat([part[:-1] for part in levels]), torch.cat([part[1:] for part in levels])
    went_back = ((before > 0) & (after == 0)).float()
    return went_back.T @ (after == 0).float() > 1 + _TOGETHER_SHARE * went_back.sum(dim=0)[:, None]


def _found(codec: LayeredCodec, footage: Sequence[Recording], looks: Mapping[str, Tensor]) -> float:
    """The share of fighters that have a pixel's worth of their palette on screen."""
    found: dict[str, list[bool]] = {name: [] for name in looks}
    for recording in footage:
        frames = recording.frames[::_CHECK_EVERY]
        players = players_of(recording.identities, looks).expand(len(frames), -1, -1)
        areas = codec.palettes.covers(frames, codec.changes(frames)[1], players).sum(dim=(2, 3))
        for name, area in zip(recording.identities, areas.T, strict=True):
            found[name] += (area >= 1).tolist()
    for name, flags in found.items():
        if len(flags) * _CHECK_EVERY >= _ENOUGH_FRAMES and sum(flags) < _FOUND_SHARE * len(flags):
            raise WanToFightError(
                f"The layered codec cannot find {name!r}: no colour moves with that player's keys alone. Give the "
                "fighters different palettes and check their buttons, or train with `--profile blocks`."
            )
    return sum(map(sum, found.values())) / sum(map(len, found.values()))

"""All of the layered codec that is found before its fighters are trained: backdrop, gauges, palettes and scenery."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ....episodes.errors import WanToFightError
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.description import LONGEST_AGE, ages_of
from ....models.codecs.layered.scenery import bare
from ....models.codecs.parts import look_of
from ....models.identity import players_of
from .backdrop_finding import find_backdrop, repaint
from .footage import Recording
from .gauge_finding import find_gauges
from .palette_finding import find_palettes
from .scene_fitting import fit_scenery

_CHECK_EVERY = 16
_ENOUGH_FRAMES = 3000
"""An identity that is on screen for fewer may be missed by chance, as in a trial run, and that is no error."""
_FOUND_SHARE, _TOGETHER_SHARE, _RESTING_SHARE = 0.5, 0.9, 0.1


@torch.no_grad()
def survey(
    codec: LayeredCodec, footage: Sequence[Recording], identities: Mapping[str, Tensor], steps: int
) -> dict[str, float]:
    """Prepares a new codec on the CPU, and says what it found. The scenery trains for `steps`."""
    train = [recording for recording in footage if recording.split == "train"]
    for recording in train:
        players_of(recording.identities, identities)
    find_backdrop(train, codec.backdrop)
    find_gauges([recording.frames for recording in train], codec.gauges)
    levels = [codec.gauges.read(recording.frames) for recording in train]
    codec.gauges.fill(first_ages=_first_ages(levels))
    codec.bounds.fill(tops=codec.gauges.tops(), together=_together(levels))
    codec.outside_gauges.view(-1)[codec.gauges.pixels] = 0
    looks = {name: look_of(tokens[None, None])[0, 0] for name, tokens in identities.items()}
    find_palettes(train, looks, codec)
    repaint(train, codec.backdrop, lambda *take: ~bare(torch.cat(_covers(codec, looks, *take), dim=1))[:, 0])
    fit_scenery(train, looks, codec, steps)
    return {
        "cameras": len(codec.backdrop.cameras),
        "loop_frames": len(codec.backdrop.loop),
        "gauges": len(torch.unique(codec.gauges.owners)),
        "projectile": float(len(codec.projectiles.sprites) > 0),
        "fighters_found": _found(codec, train, looks),
    }


def _covers(codec: LayeredCodec, looks: Mapping[str, Tensor], of: Recording, frames: Tensor) -> tuple[Tensor, Tensor]:
    return codec.covers(codec.layers(frames), players_of(of.identities, looks).expand(len(frames), -1, -1))


def _first_ages(levels: Sequence[Tensor]) -> Tensor:
    """A clock is a gauge that is hardly ever still for long."""
    ages = torch.cat([ages_of(part, part[:1], torch.zeros_like(part[:1])) for part in levels])
    return LONGEST_AGE * ((ages == LONGEST_AGE).float().mean(dim=0) > _RESTING_SHARE)


def _together(levels: Sequence[Tensor]) -> Tensor:
    """Which gauges go back to their first levels at once, as two health bars do for a new round."""
    before, after = torch.cat([part[:-1] for part in levels]), torch.cat([part[1:] for part in levels])
    went_back = ((before > 0) & (after == 0)).float()
    return went_back.T @ (after == 0).float() > 1 + _TOGETHER_SHARE * went_back.sum(dim=0)[:, None]


def _found(codec: LayeredCodec, footage: Sequence[Recording], looks: Mapping[str, Tensor]) -> float:
    """The share of fighters that have a pixel's worth of their palette on screen."""
    found: dict[str, list[bool]] = {name: [] for name in looks}
    for recording in footage:
        areas = _covers(codec, looks, recording, recording.frames[::_CHECK_EVERY])[0].sum(dim=(2, 3))
        for name, area in zip(recording.identities, areas.T, strict=True):
            found[name] += (area >= 1).tolist()
    for name, flags in found.items():
        if len(flags) * _CHECK_EVERY >= _ENOUGH_FRAMES and sum(flags) < _FOUND_SHARE * len(flags):
            raise WanToFightError(
                f"The layered codec cannot find {name!r}: no colour moves with that player's keys alone. Give the "
                "fighters different palettes and check their buttons, or train with `--profile blocks`."
            )
    return sum(map(sum, found.values())) / sum(map(len, found.values()))

"""Finds each identity's colours from pixels and keys: they are those that move when its player alone presses keys."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from ....episodes.keys import PLAYERS
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.palettes import COLOURS, colours_of, rough_places
from .footage import Recording
from .projectile_finding import find_projectile

_LAG, _QUIET_ROWS, _CHECK_EVERY = 4, 12, 16
_CHANCE = 0.02
"""The share of frames in which a colour may move by chance."""
_LEAST_RATIO = 1.2
_BODY_REACH, _BODY_SHARE, _SURE_SHARE = 0.35, 0.5, 0.8
"""A colour is a fighter's if it is mostly seen within this share of a window from the fighter's middle."""


def find_palettes(footage: Sequence[Recording], looks: Mapping[str, Tensor], codec: LayeredCodec) -> None:
    """Fills the codec's palettes, and its projectiles, whose colours are no fighter's. It must have its backdrop."""
    names, palettes = list(looks), codec.palettes
    contrasts = torch.ones(len(names))
    palettes.fill(looks=torch.stack(list(looks.values())), claims=_claims(footage, names, codec), contrasts=contrasts)
    # Those claims find the fighters, and where the fighters are tells a sign or a cloud from their colours.
    seen, near, in_line, distance = _sightings(footage, names, codec)
    claimed = palettes.claims

    def keep(colours: Tensor) -> None:
        claims = claimed * colours
        contrasts = (distance * (claims > 1)).sum(dim=1) / (seen * (claims > 1)).sum(dim=1).clamp(min=1)
        palettes.fill(claims=claims, contrasts=contrasts.clamp(min=1))

    keep(in_line > _SURE_SHARE * seen)
    find_projectile(footage, looks, codec)
    keep((near > _BODY_SHARE * seen) & (codec.projectiles.colours == 0))


def _claims(footage: Sequence[Recording], names: list[str], codec: LayeredCodec) -> Tensor:
    # For each identity: while it alone acts, and while its opponent does.
    moved, frames = torch.zeros(len(names), 2, COLOURS), torch.zeros(len(names), 2, 1)
    for recording in footage:
        ends = torch.arange(len(recording.frames))[_LAG::_LAG]
        pressed = F.pad(recording.keys.any(dim=-1).T.float(), (_QUIET_ROWS, 0)).unfold(1, _QUIET_ROWS, 1)[:, ends]
        for player in range(PLAYERS):
            alone = ends[pressed[player, :, -_LAG:].any(dim=-1) & ~pressed[1 - player].any(dim=-1)]
            after, before = recording.frames[alone], recording.frames[alone - _LAG]
            *_, distances, colours = codec.layers(after)
            new = (colours != colours_of(before)) & (distances > 0)
            # In frames and not pixels, or one large sign that a blow brings up would count as the attacker's.
            shown = torch.unique((colours + COLOURS * torch.arange(len(alone))[:, None, None])[new]) % COLOURS
            sides = [names.index(recording.identities[side]) for side in (player, 1 - player)], [0, 1]
            moved[sides] += torch.bincount(shown, minlength=COLOURS)
            frames[sides] += len(alone)
    acting, waiting = (moved / frames.clamp(min=1) / _CHANCE).unbind(1)
    # Scenery that scrolls moves as much for one player as for the other.
    return acting * (acting > _LEAST_RATIO * waiting)


def _sightings(footage: Sequence[Recording], names: list[str], codec: LayeredCodec) -> Tensor:
    """[4, identities, colours]: pixels that changed, those near the fighter, those in its column, and distances."""
    totals, window = torch.zeros(4, len(names), COLOURS), codec.encoder.window
    for recording in footage:
        frames, identities = recording.frames[::_CHECK_EVERY], [names.index(name) for name in recording.identities]
        layers, looks = codec.layers(frames), codec.palettes.looks[identities].expand(len(frames), -1, -1)
        places, distances = rough_places(codec.covers(layers, looks)[0], window), layers.distances
        frame, row, column = distances.nonzero().T
        apart = (torch.stack([column, row], dim=1)[:, None] + 0.5 - places[frame]).abs() / torch.tensor(window)
        colours = layers.colours[frame, row, column]
        for identity, near in zip(identities, (apart < _BODY_REACH).unbind(1), strict=True):
            weights = torch.stack([torch.ones(len(near)), near.all(dim=1), near[:, 0], distances[frame, row, column]])
            totals[:, identity].index_add_(1, colours, weights)
    return totals

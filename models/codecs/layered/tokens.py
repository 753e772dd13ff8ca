"""How the transformer reads and writes a layered latent: one token a fighter, which also knows the chunk before.

Places, the camera and the scene are predicted as changes since that chunk, so standing still is exact. Gauges and
projectiles are never noised or copied: the transformer chooses what happens to them.
"""

from operator import attrgetter

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.keys import PLAYERS
from ...config import CHUNK_LATENTS, TIME_STRIDE
from .config import GAUGES, SCENE_WIDTH
from .description import LONGEST_AGE, MOST_LEVELS, UNITS_ACROSS, Description
from .events import FLIGHT_WIDTH, MOVES, Events

_PLACE_WAVES, _GAP_WAVES, _GAUGE_WAVES = 4, 7, 6
_STRIDE = 2
"""In a latent's units: about how far a fighter goes in a chunk."""
_PLACE_WEIGHT, _FINE = 0.5, 0.1


def _waves(values: Tensor, longest: float, count: int) -> Tensor:
    """[..., n] -> [..., n * 2 * count], of periods that halve from `longest`."""
    angles = values[..., None] * (2 * torch.pi / longest * 2 ** torch.arange(count, device=values.device))
    return torch.cat([angles.cos(), angles.sin()], dim=-1).flatten(-2)


def _by_latent(latents: Tensor, length: int) -> Description:
    """Every part is [B, `length`, frames, ...]."""
    return Description(*(torch.unflatten(part, 1, (length, -1)) for part in Description.unpack(latents)))


def _before(previous: Tensor) -> tuple[Description, Description]:
    """The 8 frames of `previous` [B, L, 2, C, 1, 1], and the last of them."""
    chunk = _by_latent(previous.flatten(1, 2), previous.shape[1])
    return chunk, Description(*(part[:, :, -1:] for part in chunk))


def _by_player(*parts: Tensor) -> Tensor:
    """Each [B, L, frames, players, n] -> [B, L, players, all their numbers]."""
    return torch.cat([rearrange(part, "b l t p n -> b l p (t n)") for part in parts], dim=-1)


def _projectiles(chunk: Description, last: Description) -> Tensor:
    """[B, L, players, n]: what a player knows of its own projectile, and then of the other's."""
    flying = last.headings.abs()
    ahead = [(last.flights - other)[..., :1] for other in (last.view, last.places.flip(3))]
    between = (last.flights - last.flights.flip(3))[..., :1]
    each = _by_player(
        chunk.headings,
        chunk.headings.abs(),
        flying * last.flights[..., 1:] / _STRIDE,
        flying * _waves(torch.cat(ahead, dim=-1) * last.headings, 2 * UNITS_ACROSS, _GAUGE_WAVES),
        flying * flying.flip(3) * _waves(between * last.headings, 2 * UNITS_ACROSS, _PLACE_WAVES),
    )
    return torch.cat([each, each.flip(2)], dim=-1)


class LayerTokens(nn.Module):
    def __init__(self, pose_width: int, width: int) -> None:
        super().__init__()
        frame = 2 + pose_width
        seen = (1 + CHUNK_LATENTS) * TIME_STRIDE * frame + pose_width + 2 * 2 * (_PLACE_WAVES + _GAP_WAVES)
        self.fighter = nn.Linear(seen, width)
        thrown = 2 * CHUNK_LATENTS * TIME_STRIDE + 1 + 2 * (2 * _GAUGE_WAVES + _PLACE_WAVES)
        self.projectile = nn.Linear(PLAYERS * thrown, width, bias=False)
        shared = (TIME_STRIDE + 2) * (SCENE_WIDTH + 1) + 2 * _PLACE_WAVES + 2 * GAUGES * 2 * _GAUGE_WAVES
        # A gauge is one player's, so each token reads the gauges in its own way.
        self.shared = nn.Linear(shared, PLAYERS * width)
        self.turn = nn.Parameter(0.2 * torch.randn(CHUNK_LATENTS, 1, width))
        self.fighter_head = nn.Linear(width, TIME_STRIDE * frame)
        self.flight_head = nn.Linear(width, TIME_STRIDE * FLIGHT_WIDTH)
        self.scene_head = nn.Linear(PLAYERS * width, TIME_STRIDE * (SCENE_WIDTH + 1))
        self.gauge_head = nn.Linear(PLAYERS * width, TIME_STRIDE * GAUGES * MOVES)
        for head in (self.fighter_head, self.flight_head, self.scene_head, self.gauge_head):
            nn.init.zeros_(head.weight)
            nn.init.zeros_(head.bias)

    def read(self, noisy: Tensor, levels: Tensor, weight: Tensor, previous: Tensor, times: Tensor) -> Tensor:
        """`noisy` [B, L, C, 1, 1], at noise `levels` and `times` in the clip -> tokens [B, L, players, width].

        What is noisy is multiplied by `weight` [B, L, 1, 1, 1].
        """
        now, (chunk, last) = _by_latent(noisy, noisy.shape[1]), _before(previous)
        signal = 1 - levels[..., None, None, None]
        fighters = _by_player(
            weight * (now.places - signal * last.places) / _STRIDE,
            weight * now.poses,
            (chunk.places - last.places) / _STRIDE,
            chunk.poses / 2,
            last.poses.flip(3),
            _waves(last.places - last.view, 2 * UNITS_ACROSS, _PLACE_WAVES),
            _waves(last.places.flip(3) - last.places, 2 * UNITS_ACROSS, _GAP_WAVES),
        )
        scenes = [torch.cat([part.scene, part.camera / _STRIDE], dim=-1) for part in (now, chunk, last)]
        shared = (
            weight[..., 0] * (scenes[0] - signal[..., 0] * scenes[2]),
            scenes[2] - scenes[1][:, :, :1],
            last.scene,
            last.camera / (UNITS_ACROSS / 4),
            _waves(last.camera, 2 * UNITS_ACROSS, _PLACE_WAVES),
            _waves(last.levels, MOST_LEVELS, _GAUGE_WAVES),
            _waves(last.ages, 2 * LONGEST_AGE, _GAUGE_WAVES),
        )
        dtype = self.turn.dtype
        both = self.shared(torch.cat([part.flatten(2) for part in shared], dim=-1).to(dtype))
        tokens: Tensor = self.fighter(fighters.to(dtype)) + self.projectile(_projectiles(chunk, last).to(dtype))
        return tokens + torch.unflatten(both, -1, (PLAYERS, -1)) + self.turn[times % CHUNK_LATENTS]

    def write(self, tokens: Tensor, previous: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens [B, L, players, width] -> clean latents, and the packed `Events` that were chosen from."""
        last, both = _before(previous)[1], tokens.flatten(2)
        fighters, flights = (
            rearrange(head(tokens).float(), "b l p (t n) -> b l t p n", t=TIME_STRIDE)
            for head in (self.fighter_head, self.flight_head)
        )
        scene, moves = (
            head(both).float().unflatten(-1, (TIME_STRIDE, -1)) for head in (self.scene_head, self.gauge_head)
        )
        events = Events.of(moves, flights, last)
        second = (times % CHUNK_LATENTS == 0)[:, None, None]
        frames = torch.arange(1, 1 + TIME_STRIDE, device=tokens.device)[:, None] + TIME_STRIDE * second
        described = (
            last.places + _STRIDE * fighters[..., :2],
            fighters[..., 2:],
            *events.projectiles(last, second),
            last.camera + _STRIDE * scene[..., -1:],
            last.beat + frames,
            last.scene + scene[..., :-1] / 4,
            *events.gauges(last, second),
        )
        return Description(*(part.flatten(1, 2) for part in described)).pack(), events.pack()


def layered_error(clean: Tensor, events: Tensor, target: Tensor, previous: Tensor) -> Tensor:
    """Places have an absolute error. In a squared one, a new round's leap drowns the pixel that decides a hit."""
    drawn, real = (_by_latent(latents, target.shape[1]) for latents in (clean, target))
    looks, places = (
        [torch.cat([part.flatten(3) for part in parts(side)], dim=-1) for side in (drawn, real)]
        for parts in (attrgetter("poses", "scene"), attrgetter("places", "camera"))
    )
    moving = F.smooth_l1_loss(places[0], places[1], beta=_FINE)
    return (
        F.mse_loss(looks[0], looks[1])
        + _PLACE_WEIGHT * moving
        + Events.unpack(events).error(real, _before(previous)[1])
    )

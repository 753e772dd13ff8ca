"""How the transformer reads and writes a layered latent: one token a fighter, which also knows the chunk before.

Places and the scene are predicted as changes since that chunk, so standing still is exact. Gauges are never noised or
copied. The transformer says only how many levels each moves on, and cannot forget or blur a health bar.
"""

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ....episodes.keys import PLAYERS
from ...config import CHUNK_LATENTS, TIME_STRIDE
from .config import GAUGES, SCENE_WIDTH
from .description import LONGEST_AGE, MOST_LEVELS, UNITS_ACROSS, Description, ages_of

_MOVES = 16
"""In one chunk a gauge moves on by 0 to 14 levels, or makes the last move: back to level 0."""
_STILL_LOGIT, _GAUGE_WEIGHT = 6, 2
_PLACE_WAVES, _GAP_WAVES, _GAUGE_WAVES = 4, 7, 6
_STRIDE = 2
"""In a latent's units: about how far a fighter goes in a chunk."""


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


class LayerTokens(nn.Module):
    def __init__(self, pose_width: int, width: int) -> None:
        super().__init__()
        frame = 2 + pose_width
        seen = (1 + CHUNK_LATENTS) * TIME_STRIDE * frame + pose_width + 2 * 2 * (_PLACE_WAVES + _GAP_WAVES)
        self.fighter = nn.Linear(seen, width)
        shared = (TIME_STRIDE + 2) * SCENE_WIDTH + 2 * GAUGES * 2 * _GAUGE_WAVES
        # A gauge is one player's, so each token reads the gauges in its own way.
        self.shared = nn.Linear(shared, PLAYERS * width)
        self.turn = nn.Parameter(0.2 * torch.randn(CHUNK_LATENTS, 1, width))
        self.fighter_head = nn.Linear(width, TIME_STRIDE * frame)
        self.scene_head = nn.Linear(PLAYERS * width, TIME_STRIDE * SCENE_WIDTH)
        self.gauge_head = nn.Linear(PLAYERS * width, TIME_STRIDE * GAUGES * _MOVES)
        for head in (self.fighter_head, self.scene_head, self.gauge_head):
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
            _waves(last.places, 2 * UNITS_ACROSS, _PLACE_WAVES),
            _waves(last.places.flip(3) - last.places, 2 * UNITS_ACROSS, _GAP_WAVES),
        )
        shared = (
            weight[..., 0] * (now.scene - signal[..., 0] * last.scene),
            last.scene,
            last.scene - chunk.scene[:, :, :1],
            _waves(last.levels, MOST_LEVELS, _GAUGE_WAVES),
            _waves(last.ages, 2 * LONGEST_AGE, _GAUGE_WAVES),
        )
        dtype = self.turn.dtype
        both = self.shared(torch.cat([part.flatten(2) for part in shared], dim=-1).to(dtype))
        tokens: Tensor = self.fighter(fighters.to(dtype)) + both.unflatten(-1, (PLAYERS, -1))
        return tokens + self.turn[times % CHUNK_LATENTS]

    def write(self, tokens: Tensor, previous: Tensor, times: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens [B, L, players, width] -> clean latents, and logits [B, L, 4, gauges, moves] of the gauges' moves."""
        last, both = _before(previous)[1], tokens.flatten(2)
        fighters = rearrange(self.fighter_head(tokens).float(), "b l p (t n) -> b l t p n", t=TIME_STRIDE)
        scene = last.scene + self.scene_head(both).float().unflatten(-1, (TIME_STRIDE, -1)) / 4
        moves = self.gauge_head(both).float().unflatten(-1, (TIME_STRIDE, GAUGES, _MOVES))
        moves = moves + _STILL_LOGIT * (torch.arange(_MOVES, device=moves.device) == 0)
        described = (
            last.places + _STRIDE * fighters[..., :2],
            fighters[..., 2:],
            scene,
            *_moved(moves.detach(), last, times),
        )
        return Description(*(part.flatten(1, 2) for part in described)).pack(), moves


def _moved(moves: Tensor, last: Description, times: Tensor) -> tuple[Tensor, Tensor]:
    """The gauges' levels and ages [B, L, 4, gauges]. Within a chunk, a move is never taken back."""
    chosen = torch.where(moves.softmax(dim=-1)[..., 0] > 0.5, 0, 1 + moves[..., 1:].argmax(dim=-1))
    second = (times % CHUNK_LATENTS == 0)[:, None, None]
    earlier = torch.where(second, chosen.roll(1, dims=1), 0)
    chosen = torch.cat([earlier, chosen], dim=2).cummax(dim=2).values
    levels = torch.where(chosen == _MOVES - 1, 0, last.levels + chosen)
    ages = ages_of(levels, last.levels, torch.where(second, last.ages, last.ages - TIME_STRIDE))
    return levels[:, :, TIME_STRIDE:], ages[:, :, TIME_STRIDE:]


def layered_error(clean: Tensor, logits: Tensor, target: Tensor, previous: Tensor) -> Tensor:
    """The squared error of all that is denoised, and the cross-entropy of the gauges' moves."""
    length, last = target.shape[1], _before(previous)[1]
    drawn, real = _by_latent(clean, length), _by_latent(target, length)
    guess, truth = (torch.cat([part.flatten(3) for part in side[:3]], dim=-1) for side in (drawn, real))
    steps = (real.levels - last.levels).long()
    # A gauge that goes back to any level but the first has shown a picture that the codec does not know.
    moves = torch.where((steps < 0) & (real.levels == 0), _MOVES - 1, steps.clamp(0, _MOVES - 2))
    return F.mse_loss(guess, truth) + _GAUGE_WEIGHT * F.cross_entropy(logits.flatten(0, 3), moves.flatten())

"""How a transformer reads and writes one kind of latent, and the loss that it learns by."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, NamedTuple, Protocol

import torch
from einops import rearrange
from torch import Tensor, nn

from .rolling_cache import KV
from .schedule import signal_weight
from .transformer_config import TransformerConfig

_LEAST_LEVEL, _LEAST_MOTION = 0.02, 0.01


class Inputs(NamedTuple):
    latents: Tensor
    """[B, L, C, h, w]."""
    levels: Tensor
    """[B, L]: the noise on each."""
    key_windows: Tensor
    """[B, L, players, 8, 12]."""
    previous: Tensor
    """[B, L, 2, C, h, w]: the clean chunk before each latent's own."""
    times: Tensor
    """[L]: each latent's place in its clip, or another of the same parity."""


class Prediction(NamedTuple):
    clean: Tensor
    kv: tuple[KV, ...] = ()
    odds: tuple[Tensor, ...] = ()
    """What the chosen part of `clean` was chosen from. Each begins [B, L]."""

    def each(self, change: Callable[[Tensor], Tensor]) -> "Prediction":
        """With that done to every part that begins [B, L], and no KV."""
        return Prediction(change(self.clean), (), tuple(map(change, self.odds)))


class Randomness(Protocol):
    def uniform(self, *shape: int) -> Tensor: ...

    def normal_like(self, batch: Tensor) -> Tensor: ...


class Tokens(nn.Module, ABC):
    grid: tuple[int, int]
    """A latent's rows and columns of tokens."""
    denoises: ClassVar[bool]
    """Whether any of a latent comes out of its noise."""
    chooses: ClassVar[bool]
    """Whether any of it is chosen from odds, given the chunk before."""

    def adopt(self, codec_weights: Mapping[str, Tensor]) -> None:
        """Before training, takes what it needs of the trained codec."""

    @abstractmethod
    def read(self, inputs: Inputs) -> Tensor:
        """Tokens [B, L, S, width]."""

    @abstractmethod
    def write(self, tokens: Tensor, inputs: Inputs) -> Prediction:
        """From the last block's tokens."""

    @abstractmethod
    def error(self, predicted: Prediction, target: Tensor, levels: Tensor, previous: Tensor, motion: float) -> Tensor:
        """The loss of stages 1 and 2. `motion` is the share of its weight that goes to what moves."""

    def denoised(self, latents: Tensor) -> Tensor:
        """Those of the channels that come out of noise."""
        return latents

    def squared_errors(self, predicted: Tensor, target: Tensor, levels: Tensor) -> Tensor:
        """Of each number in those channels. Their mean is the loss of stage 3's critic."""
        raise NotImplementedError

    def divergence(self, student: Prediction, teacher: Prediction) -> Tensor:
        """Stage 3's loss for what is chosen. It is 0 where their odds are the same."""
        raise NotImplementedError

    def augment(self, latents: Tensor, keys: Tensor, random: Randomness) -> tuple[Tensor, Tensor]:
        """Training clips [B, L, C, h, w] and their keys, as they might also have been."""
        return latents, keys

    def perturb(self, latents: Tensor, random: Randomness) -> Tensor:
        """Training clips, with the errors that `previous` has in play."""
        return latents

    def lose(self, latents: Tensor, share: float, random: Randomness) -> Tensor:
        """Training clips, in that share of which a fighter is lost. It is for tokens that do not denoise."""
        raise NotImplementedError


class PatchTokens(Tokens):
    """The paper's: a token is a patch of a latent's cells, and the loss is a squared error."""

    denoises, chooses = True, False

    def __init__(self, config: TransformerConfig, channels: int, grid: tuple[int, int]) -> None:
        super().__init__()
        self.config, self.grid, patch = config, grid, channels * config.patch[0] * config.patch[1]
        self.embed, self.head = nn.Linear(patch, config.width), nn.Linear(config.width, patch)
        if not config.is_pretrained:
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def read(self, inputs: Inputs) -> Tensor:
        across, down = self.config.patch
        latents = self.denoised(inputs.latents)
        latents = latents * signal_weight(inputs.levels) if self.config.weigh_input else latents
        patches = rearrange(latents, "b l c (h y) (w x) -> b l (h w) (y x c)", y=down, x=across)
        tokens: Tensor = self.embed(patches.to(self.embed.weight.dtype))
        return tokens

    def write(self, tokens: Tensor, inputs: Inputs) -> Prediction:
        (across, down), patches = self.config.patch, self.head(tokens).float()
        output = rearrange(patches, "b l (h w) (y x c) -> b l c (h y) (w x)", h=self.grid[0], y=down, x=across)
        if self.config.predicts == "x0":
            return Prediction(output)
        return Prediction(self.denoised(inputs.latents) - inputs.levels[..., None, None, None] * output)

    def error(self, predicted: Prediction, target: Tensor, levels: Tensor, previous: Tensor, motion: float) -> Tensor:
        errors = self.squared_errors(predicted.clean, target, levels)
        if not motion:
            return errors.mean()
        moved = self.denoised(target - previous[:, :, -1]).norm(dim=2, keepdim=True) + _LEAST_MOTION
        weights: Tensor = 1 - motion + motion * moved / moved.mean(dim=(1, 2, 3, 4), keepdim=True)
        return (errors * weights).mean()

    def squared_errors(self, predicted: Tensor, target: Tensor, levels: Tensor) -> Tensor:
        """Of x0, or of velocity, whose error is x0's over the level."""
        errors = self.denoised(predicted) - self.denoised(target)
        if self.config.predicts == "x0":
            return errors.square()
        return torch.square(errors / levels.clamp_min(_LEAST_LEVEL)[..., None, None, None])

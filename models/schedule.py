"""Flow matching as Wan has it: x_s = (1 - s) x0 + s noise, for a level s from 0, clean, to 1, pure noise."""

from torch import Tensor

from .transformer_config import SamplerConfig


def add_noise(clean: Tensor, noise: Tensor, level: Tensor | float) -> Tensor:
    """`clean` and `noise` are [B, L, C, h, w]; `level` is one number or [B, L]."""
    if isinstance(level, Tensor):
        level = level[..., None, None, None]
    return (1 - level) * clean + level * noise


def signal_weight(levels: Tensor) -> Tensor:
    """[B, L] -> the factor [B, L, 1, 1, 1] that best recovers a clean latent of unit size from a noisy one."""
    return ((1 - levels) / ((1 - levels).square() + levels.square()))[..., None, None, None]


def next_input(sampler: SamplerConfig, step: int, noisy: Tensor, clean: Tensor, fresh: Tensor) -> Tensor:
    """The input of step `step + 1`, given that step `step` saw `noisy` and predicted `clean`."""
    level = sampler.levels[step]
    noise = fresh if sampler.renoise else (noisy - (1 - level) * clean) / level
    return add_noise(clean, noise, sampler.levels[step + 1])

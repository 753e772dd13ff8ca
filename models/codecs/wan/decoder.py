"""Wan's VAE decoder with its history in the open, so that it streams, compiles and can be rolled back.

Parameters have diffusers' names. Each layer knows which set of channels it reads and writes, which pruning needs.
"""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ..interface import History

_WIDTHS, _RESNETS = (4, 4, 2, 1), 3
"""Of each level, from the latents' size to the frames', in units of the base width."""


class Channels(NamedTuple):
    name: str
    size: int


class _Past:
    """Hands each causal convolution in turn the last two frames that it saw, and collects the new ones."""

    def __init__(self, history: History | None) -> None:
        self.is_first = history is None
        self.new: list[Tensor] = []
        self._old: Iterator[Tensor | None] = repeat(None) if history is None else iter(history)

    def before(self, x: Tensor) -> Tensor:
        old = next(self._old)
        x = F.pad(x, (0, 0, 0, 0, 2, 0)) if old is None else torch.cat([old, x], dim=2)
        self.new.append(x[:, :, -2:].clone())
        return x


class Conv3d(nn.Conv3d):
    def __init__(self, reads: Channels, writes: Channels, kernel: tuple[int, int, int] = (3, 3, 3), copies: int = 1):
        super().__init__(reads.size, copies * writes.size, kernel, padding=(0, kernel[1] // 2, kernel[2] // 2))
        self.reads, self.writes = reads, writes


class Conv2d(nn.Conv2d):
    def __init__(self, reads: Channels, writes: Channels, kernel: int, copies: int = 1) -> None:
        super().__init__(reads.size, copies * writes.size, kernel, padding=kernel // 2)
        self.reads, self.writes = reads, writes


class Norm(nn.Module):
    def __init__(self, reads: Channels, axes: int = 3) -> None:
        super().__init__()
        self.reads, self.gamma = reads, nn.Parameter(torch.ones(reads.size, *[1] * axes))

    def forward(self, x: Tensor) -> Tensor:
        scale: float = self.reads.size**0.5
        return F.normalize(x.float(), dim=1).type_as(x) * scale * self.gamma


class _Resnet(nn.Module):
    def __init__(self, reads: Channels, writes: Channels, number: int) -> None:
        super().__init__()
        hidden = writes._replace(name=f"{writes.name} hidden {number}")
        self.norm1, self.conv1 = Norm(reads), Conv3d(reads, hidden)
        self.norm2, self.conv2 = Norm(hidden), Conv3d(hidden, writes)
        self.conv_shortcut = nn.Identity() if reads == writes else Conv3d(reads, writes, (1, 1, 1))

    def forward(self, x: Tensor, past: _Past) -> Tensor:
        hidden = self.conv1(past.before(F.silu(self.norm1(x))))
        output: Tensor = self.conv_shortcut(x) + self.conv2(past.before(F.silu(self.norm2(hidden))))
        return output


class _Attention(nn.Module):
    """Within each frame, with one head."""

    def __init__(self, stream: Channels) -> None:
        super().__init__()
        inner = stream._replace(name="attention")
        self.norm, self.to_qkv, self.proj = Norm(stream, 2), Conv2d(stream, inner, 1, 3), Conv2d(inner, stream, 1)

    def forward(self, x: Tensor) -> Tensor:
        parts = self.to_qkv(self.norm(rearrange(x, "b c t h w -> (b t) c h w")))
        query, key, value = rearrange(parts, "n (three c) h w -> three n 1 (h w) c", three=3).contiguous().unbind()
        mixed = F.scaled_dot_product_attention(query, key, value)
        frames: Tensor = self.proj(rearrange(mixed, "n 1 (h w) c -> n c h w", h=x.shape[3]))
        return x + rearrange(frames, "(b t) c h w -> b c t h w", b=len(x))


class _Upsampler(nn.Module):
    def __init__(self, reads: Channels, writes: Channels, in_time: bool) -> None:
        super().__init__()
        self.time_conv = Conv3d(reads, reads, (3, 1, 1), 2) if in_time else None
        self.resample = nn.Sequential(nn.Upsample(scale_factor=2, mode="nearest-exact"), Conv2d(reads, writes, 3))

    def forward(self, x: Tensor, past: _Past) -> Tensor:
        if self.time_conv is not None and past.is_first:
            # The first frame stays one frame, and the later ones do not see it here.
            past.before(torch.zeros_like(x))
        elif self.time_conv is not None:
            x = rearrange(self.time_conv(past.before(x)), "b (two c) t h w -> b c (t two) h w", two=2)
        frames: Tensor = self.resample(rearrange(x, "b c t h w -> (b t) c h w"))
        return rearrange(frames, "(b t) c h w -> b c t h w", b=len(x))


class _Middle(nn.Module):
    def __init__(self, stream: Channels) -> None:
        super().__init__()
        self.resnets = nn.ModuleList(_Resnet(stream, stream, -number) for number in (1, 2))
        self.attentions = nn.ModuleList([_Attention(stream)])

    def forward(self, x: Tensor, past: _Past) -> Tensor:
        output: Tensor = self.resnets[1](self.attentions[0](self.resnets[0](x, past)), past)
        return output


class _Level(nn.Module):
    def __init__(self, reads: Channels, stream: Channels, upsampler: _Upsampler | None) -> None:
        super().__init__()
        self.resnets = nn.ModuleList(_Resnet(stream if number else reads, stream, number) for number in range(_RESNETS))
        self.upsamplers = nn.ModuleList([upsampler] if upsampler else [])

    def forward(self, x: Tensor, past: _Past) -> Tensor:
        for layer in (*self.resnets, *self.upsamplers):
            x = layer(x, past)
        return x


class WanDecoder(nn.Module):
    def __init__(self, channels: int, base: int) -> None:
        super().__init__()
        latent, streams = (
            Channels("latent", channels),
            [Channels(f"level {n}", base * w) for n, w in enumerate(_WIDTHS)],
        )
        self.post_quant_conv = nn.Conv3d(channels, channels, 1)
        self.conv_in, self.mid_block = Conv3d(latent, streams[0]), _Middle(streams[0])
        # An upsampler halves the width. Where the next level is wider than that, its first block widens it again.
        inputs = [streams[0], Channels("upsampled", streams[0].size // 2), *streams[2:]]
        upsamplers = [_Upsampler(streams[level], inputs[level + 1], in_time=level < 2) for level in range(3)]
        self.up_blocks = nn.ModuleList(map(_Level, inputs, streams, [*upsamplers, None]))
        self.norm_out, self.conv_out = Norm(streams[-1]), Conv3d(streams[-1], Channels("colours", 3))

    def forward(self, codes: Tensor, history: History | None) -> tuple[Tensor, History]:
        """[B, L, C, h, w] -> pixels [B, 4L, H, W, 3]. With no history, the first frame's latent -> that frame."""
        past = _Past(history)
        x = self.post_quant_conv(codes.transpose(1, 2).type_as(self.conv_in.weight))
        x = self.conv_in(past.before(x))
        for level in (self.mid_block, *self.up_blocks):
            x = level(x, past)
        pixels = self.conv_out(past.before(F.silu(self.norm_out(x))))
        return pixels.permute(0, 2, 3, 4, 1).float(), tuple(past.new)

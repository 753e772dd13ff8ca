"""A chunk by diffusers' own Wan model and decoder, as the baseline.

That model has no cache and no control modules, so each step reads the two chunks before again. Its decoder keeps no
history between calls, so it is also given the latent before.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...models.codecs.wan.config import WanConfig
from ...models.config import CACHED_CHUNKS, CHUNK_LATENTS, TEXT_TOKENS, cell_grid
from ...models.pretrained import diffusers_config
from .chunks import Shape


def diffusers_chunk(shape: Shape, codec: WanConfig, device: torch.device) -> Callable[[], Tensor]:
    import diffusers

    library: Any = diffusers
    dtype = torch.bfloat16 if device.type == "cuda" else torch.float32
    with device:
        model = library.WanTransformer3DModel(**diffusers_config(shape.transformer, shape.codec.channels)).to(dtype)
        vae = library.AutoencoderKLWan(base_dim=codec.width, z_dim=codec.channels).to(dtype)
        window = (1, shape.codec.channels, (CACHED_CHUNKS + 1) * CHUNK_LATENTS, *cell_grid(shape.size))
        text = torch.randn(1, TEXT_TOKENS, shape.transformer.text_width, dtype=dtype)

    @torch.inference_mode()
    def draw() -> Tensor:
        latents = torch.randn(window, device=device, dtype=dtype)
        for level in shape.sampler.levels:
            latents = latents - level * model(latents, latents.new_full((1,), 1000 * level), text).sample
        pixels: Tensor = vae.decode(latents[:, :, -CHUNK_LATENTS - 1 :]).sample
        return ((pixels[:, :, 1:] + 1) * 127.5).to(torch.uint8).cpu()

    return draw

"""Identity tokens: a frozen image encoder's view of each portrait, as a small grid (paper, 3.2.3)."""

from typing import cast

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, resize
from .config import IdentityConfig

RANDOM_ENCODER = "random"
# DINOv2's own input size and statistics.
_SIDE, _MEAN, _STD = 224, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def load_encoder(name: str, parameter: str = "identity.encoder") -> nn.Module:
    """A DINOv2 model from the Hugging Face Hub or a folder, or a tiny untrained one for `random`."""
    from transformers import Dinov2Config, Dinov2Model

    if name == RANDOM_ENCODER:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return Dinov2Model(Dinov2Config(hidden_size=32, num_hidden_layers=1, num_attention_heads=2))
    try:
        loaded = Dinov2Model.from_pretrained(name, use_safetensors=True, output_loading_info=True)
    except (OSError, ValueError) as error:
        raise WanToFightError(
            f"The encoder {name!r} could not be downloaded or read: {str(error).splitlines()[0]} "
            f"Check the name and the network, or set {parameter} to a folder that holds the model."
        ) from None
    encoder, report = cast(tuple[nn.Module, dict[str, list[str]]], loaded)
    if report["missing_keys"]:
        raise WanToFightError(f"The encoder {name!r} is not a DINOv2 model. Set {parameter} to one.")
    return encoder


def dino_pixels(images: Tensor) -> Tensor:
    """uint8 [N, H, W, 3] -> DINOv2's input [N, 3, H, W]."""
    return ((images / 255 - torch.tensor(_MEAN)) / torch.tensor(_STD)).permute(0, 3, 1, 2)


@torch.no_grad()
def identity_tokens(portraits: dict[str, Frames], config: IdentityConfig) -> dict[str, Tensor]:
    """Each identity's tokens [grid * grid, width], standardised across the roster.

    One game's portraits share most of their features, and the model needs what tells them apart.
    """
    images = torch.from_numpy(np.stack([resize(portrait, (_SIDE, _SIDE)) for portrait in portraits.values()]))
    patches = load_encoder(config.encoder).eval()(pixel_values=dino_pixels(images)).last_hidden_state[:, 1:]
    maps = rearrange(patches, "n (h w) d -> n d h w", h=round(patches.shape[1] ** 0.5))
    tokens = rearrange(F.adaptive_avg_pool2d(maps, config.grid), "n d h w -> n (h w) d")
    tokens = tokens - tokens.mean(dim=0)
    tokens = tokens / tokens.mean(dim=1).square().mean().sqrt().clamp_min(1e-6)
    return {name: own.contiguous() for name, own in zip(portraits, tokens, strict=True)}

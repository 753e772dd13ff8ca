"""Identity tokens: a frozen image encoder's view of each portrait (paper, 3.2.3)."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, resize
from .config import IdentityConfig

RANDOM_ENCODER = "random"
_SIDE = 224
# Each kind's mean and deviation of the colours.
_STATISTICS = {
    "dino": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "clip": ((0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)),
}


def load_encoder(name: str, parameter: str = "identity.encoder", kind: str = "dino") -> nn.Module:
    """A DINOv2 or CLIP model from the Hugging Face Hub or a folder, or a tiny untrained one for `random`."""
    import transformers

    library: Any = transformers
    family, model = ("CLIP", library.CLIPVisionModel) if kind == "clip" else ("DINOv2", library.Dinov2Model)
    if name == RANDOM_ENCODER:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return cast(
                nn.Module, model(model.config_class(hidden_size=32, num_hidden_layers=1, num_attention_heads=2))
            )
    try:
        encoder, report = model.from_pretrained(
            name, use_safetensors=True, output_loading_info=True, dtype=torch.float32
        )
    except (OSError, ValueError) as error:
        raise WanToFightError(
            f"The encoder {name!r} could not be downloaded or read: {str(error).splitlines()[0]} "
            f"Check the name and the network, or set {parameter} to a folder that holds the model."
        ) from None
    if report["missing_keys"]:
        raise WanToFightError(f"The encoder {name!r} is not a {family} model. Set {parameter} to one.")
    return cast(nn.Module, encoder)


def players_of(names: Sequence[str], identities: Mapping[str, Tensor]) -> Tensor:
    """Those identities' tokens, [players, N, width]."""
    if unknown := set(names) - set(identities):
        raise WanToFightError(f"An episode has {min(unknown)!r}, for whom the game has no portrait.")
    return torch.stack([identities[name] for name in names])


def encoder_pixels(images: Tensor, kind: str = "dino") -> Tensor:
    """uint8 [N, H, W, 3] -> the encoder's input [N, 3, H, W]."""
    mean, deviation = torch.tensor(_STATISTICS[kind]).unbind()
    return ((images / 255 - mean) / deviation).permute(0, 3, 1, 2)


@torch.no_grad()
def identity_tokens(portraits: dict[str, Frames], config: IdentityConfig) -> dict[str, Tensor]:
    """Each identity's tokens [N, width]. CLIP's come from its last layer but one, as in Wan-I2V.

    With a grid they are pooled and standardised across the roster: one game's portraits share most of their features,
    and a small model needs what tells them apart.
    """
    images = torch.from_numpy(np.stack([resize(portrait, (_SIDE, _SIDE)) for portrait in portraits.values()]))
    encoder = load_encoder(config.encoder, kind=config.kind).eval()
    output = encoder(pixel_values=encoder_pixels(images, config.kind), output_hidden_states=True)
    tokens = output.hidden_states[-2] if config.kind == "clip" else output.last_hidden_state
    if config.grid is not None:
        maps = rearrange(tokens[:, 1:], "n (h w) d -> n d h w", h=round((tokens.shape[1] - 1) ** 0.5))
        tokens = rearrange(F.adaptive_avg_pool2d(maps, config.grid), "n d h w -> n (h w) d")
        tokens = tokens - tokens.mean(dim=0)
        tokens = tokens / tokens.mean(dim=1).square().mean().sqrt().clamp_min(1e-6)
    return {
        name: part.clone(memory_format=torch.contiguous_format) for name, part in zip(portraits, tokens, strict=True)
    }


def identity_width(identities: Mapping[str, Tensor]) -> int:
    return next(iter(identities.values())).shape[-1]

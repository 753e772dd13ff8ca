"""Reads Wan2.1-T2V in the diffusers layout, from the Hugging Face Hub or a folder: any part's files, and the VAE."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ....episodes.errors import WanToFightError
from .codec import LAYOUT
from .config import WanConfig


def read_vae(source: str, config: WanConfig) -> dict[str, Tensor]:
    """The state of a `WanCodec`."""
    settings, tensors = read_part(source, "vae", {"base_dim": config.width, "z_dim": config.channels, **LAYOUT})
    statistics = {"mean": settings["latents_mean"], "deviation": settings["latents_std"]}
    return {re.sub("^post_", "decoder.post_", name): tensor for name, tensor in tensors.items()} | {
        name: torch.tensor(values).view(-1, 1, 1) for name, values in statistics.items()
    }


def part_folder(source: str, part: str) -> Path:
    from huggingface_hub import snapshot_download

    if Path(source).expanduser().is_dir():
        return Path(source).expanduser() / part
    try:
        return Path(snapshot_download(source, allow_patterns=[f"{part}/*"])) / part
    except (OSError, ValueError) as error:
        raise unreadable(source, part, error) from None


def read_part(source: str, part: str, wanted: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    folder = part_folder(source, part)
    try:
        settings = json.loads((folder / "config.json").read_bytes())
        for name, value in wanted.items():
            if settings.get(name) != value:
                raise ValueError(f"its {name} is {settings.get(name)}, but the parameters call for {value}")
        if not (files := sorted(folder.glob("*.safetensors"))):
            raise ValueError("it has no safetensors file")
        return settings, {name: tensor for file in files for name, tensor in load_file(file).items()}
    except (OSError, ValueError, SafetensorError) as error:
        raise unreadable(source, part, error) from None


def unreadable(source: str, part: str, error: Exception) -> WanToFightError:
    return WanToFightError(
        f"The {part} of {source!r} cannot be used: {str(error).strip().splitlines()[0].rstrip('.')}. "
        "pretrained.model takes the name or the folder of a Wan2.1-T2V model in the diffusers layout."
    )

"""Tensors on disk: safetensors files that appear whole and state their format."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from ..episodes.errors import WanToFightError
from ..episodes.stored import atomic

_FORMAT = "format_version"


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    data = save(
        {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()} | {_FORMAT: torch.tensor(1)}
    )
    with atomic(path) as partial:
        partial.write_bytes(data)


def load_tensors(path: Path) -> dict[str, Tensor]:
    """In order of name."""
    if not path.is_file():
        raise WanToFightError(f"{path} is missing. Run the stage that makes it, or `wantofight run`.")
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise WanToFightError(f"{path} is damaged: {error}. Delete it and run its stage again.") from None
    if (version := int(tensors.pop(_FORMAT, 0))) != 1:
        raise WanToFightError(f"{path} has format {version}, which this release does not read.")
    return dict(sorted(tensors.items()))


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(load_tensors(path))
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()
        raise WanToFightError(f"{path} does not fit the model's parameters. Run its stage again. {cause}") from None


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")

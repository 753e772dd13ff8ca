"""Tensors on disk: safetensors files that appear whole and state their format."""

import os
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from ..episodes.errors import WanToFightError
from ..episodes.stored import atomic
from .config import DEVICE_VARIABLE, TENSOR_FORMAT


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    data = save(
        {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        | {TENSOR_FORMAT: torch.tensor(1)}
    )
    with atomic(path) as partial:
        partial.write_bytes(data)


def load_tensors(path: Path) -> dict[str, Tensor]:
    """In order of name."""
    if not path.is_file():
        raise WanToFightError(f"{path} is missing. Run the stage that makes it, or `wantofight run`.")
    try:
        # Not mapped, since Windows cannot then delete or replace the file.
        tensors = load(path.read_bytes())
    except SafetensorError as error:
        raise WanToFightError(f"{path} is damaged: {error}. Delete it and run its stage again.") from None
    if (version := int(tensors.pop(TENSOR_FORMAT, 0))) != 1:
        raise WanToFightError(f"{path} has format {version}, which this release does not read.")
    return dict(sorted(tensors.items()))


def load_weights(module: nn.Module, path: Path) -> None:
    try:
        module.load_state_dict(load_tensors(path))
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()
        raise WanToFightError(f"{path} does not fit the model's parameters. Run its stage again. {cause}") from None


def best_device(name: str | None = None) -> torch.device:
    """The one named here or by `--device`, and otherwise the accelerator if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if not (name := name or os.environ.get(DEVICE_VARIABLE)):
        return accelerator or torch.device("cpu")
    count = torch.accelerator.device_count() if accelerator else 0
    present = ["cpu", *([accelerator.type, *(f"{accelerator.type}:{n}" for n in range(count))] if accelerator else [])]
    if str(name) not in present:
        raise WanToFightError(f"This machine's PyTorch has no device {name!r}. It has: {', '.join(present)}.")
    return torch.device(name)

"""Reads a cluster's checkpoint. PyTorch pickles its index, which may have come from a remote that others write to."""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.distributed.checkpoint.filesystem import FileSystemReader
from torch.distributed.checkpoint.metadata import Metadata, TensorStorageMetadata
from torch.distributed.checkpoint.state_dict_loader import load

from ..episodes.errors import WanToFightError

_PLAIN_DATA = {
    "torch.distributed.checkpoint.metadata": {
        "ChunkStorageMetadata", "Metadata", "MetadataIndex", "StorageMeta", "TensorProperties", "TensorStorageMetadata",
        "_MEM_FORMAT_ENCODING",
    },
    "torch.distributed.checkpoint.filesystem": {"_StorageInfo"},
    "torch.serialization": {"_get_layout"},
    "torch": {"Size", *(name for name, value in vars(torch).items() if isinstance(value, torch.dtype))},
    "pathlib": {"PosixPath"},
    "pathlib._local": {"PosixPath"},
}  # fmt: skip


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _PLAIN_DATA.get(module, ()):
            raise pickle.UnpicklingError(f"it names {module}.{name}")
        return super().find_class(module, name)


class _Reader(FileSystemReader):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        try:
            with (folder / ".metadata").open("rb") as file:
                self._index: Metadata = _PlainUnpickler(file).load()
            # PyTorch would unpickle any other entry as well.
            if not all(isinstance(entry, TensorStorageMetadata) for entry in self._index.state_dict_metadata.values()):
                raise pickle.UnpicklingError("it lists more than tensors")
        except (pickle.UnpicklingError, EOFError, AttributeError) as error:
            raise WanToFightError(f"{folder} is no checkpoint: {error}. Delete it, here and on the remote.") from None

    def read_metadata(self, *_: Any, **__: Any) -> Metadata:
        return self._index


def load_shards(state: dict[str, Tensor], folder: Path) -> None:
    load(state, storage_reader=_Reader(folder), no_dist=not torch.distributed.is_initialized())

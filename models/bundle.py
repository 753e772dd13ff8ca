"""The bundle: one folder with all that play needs. Opening one needs no PyTorch. See docs/formats.md."""

import gzip
from collections.abc import Mapping
from dataclasses import dataclass
from io import BufferedIOBase, BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator
from safetensors.numpy import load

from ..episodes.cast import Cast, CastHeader
from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.stored import Document, file_hash
from ..policy.config import PolicyConfig
from ..policy.sampler import Sampler
from .codecs.kinds import AnyCodecConfig, foreign_names
from .codecs.layered.config import GraphsOnlyConfig
from .config import BUNDLE_FILE, TENSOR_FORMAT, renamed
from .transformer_config import SamplerConfig, TransformerConfig

PICTURES = "pictures.npz"
FILES = CODEC, TRANSFORMER, IDENTITIES, CAST, POLICY = tuple(
    f"{name}.safetensors" for name in ("codec", "transformer", "identities", "cast", "policy")
)
GZIPPED_CODEC = f"{CODEC}.gz"
"""In the place of a layered codec, whose sheets are mostly padding."""
_MOST_SMALL_TOKENS, _MOST_SMALL_BYTES = 512, 200_000_000


class BundleHeader(Document):
    format: int = 8
    size: Size
    dataset_version: str
    codec: AnyCodecConfig
    transformer: TransformerConfig
    sampler: SamplerConfig
    cast: CastHeader
    policy: PolicyConfig
    hashes: dict[str, str]

    @property
    def files(self) -> tuple[str, ...]:
        return (GZIPPED_CODEC, *FILES[1:]) if GZIPPED_CODEC in self.hashes else FILES

    @model_validator(mode="before")
    @classmethod
    def _from_older_formats(cls, fields: Any) -> Any:
        if fields.get("format", 8) >= 8 or not isinstance(fields.get("codec"), Mapping):
            return fields
        # Format 1 had one kind of codec.
        fields = {**fields, "codec": (codec := renamed({"kind": "blocks", **fields["codec"]}))}
        if isinstance(fields.get("transformer"), Mapping):
            fields["transformer"] = renamed(fields["transformer"])
        if fields["format"] < 7 and codec["kind"] == "layered":
            return {**fields, "codec": GraphsOnlyConfig.model_validate(codec)}
        return {**fields, "codec": {name: codec[name] for name in codec.keys() - foreign_names(codec)}}


@dataclass(frozen=True)
class Bundle:
    folder: Path
    header: BundleHeader
    identities: dict[str, NDArray[np.float32]]
    """Each one's tokens [N, width]."""
    cast: Cast
    policy: Sampler

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        header = BundleHeader.read(folder / BUNDLE_FILE)
        for name in header.files:
            if not (folder / name).is_file() or file_hash(folder / name) != header.hashes.get(name):
                raise WanToFightError(
                    f"The bundle {folder} is damaged: {name} is missing or has changed. Copy it again."
                )
        pictures = _arrays(folder / CAST)
        if header.format >= 3:
            pictures = dict(np.load(BytesIO(pictures[PICTURES].tobytes())))
        cast = Cast.unpack(header.cast, pictures)
        return cls(folder, header, _arrays(folder / IDENTITIES), cast, Sampler(_arrays(folder / POLICY)))

    def open_weights(self, name: str) -> BufferedIOBase:
        """One of the `FILES`, as safetensors."""
        return (self.folder / name).open("rb") if name in self.header.files else gzip.open(self.folder / GZIPPED_CODEC)

    def read_weights(self, name: str) -> bytes:
        with self.open_weights(name) as file:
            return file.read()

    @property
    def is_small(self) -> bool:
        """Whether it is meant for one core of a CPU, and so gets ONNX graphs."""
        header = self.header
        rows, columns = header.codec.cells(header.size, header.transformer.patch)
        return (
            header.codec.is_light
            and not header.transformer.is_pretrained
            and rows * columns <= _MOST_SMALL_TOKENS
            and (self.folder / TRANSFORMER).stat().st_size <= _MOST_SMALL_BYTES
        )


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    return {name: array for name, array in sorted(load(path.read_bytes()).items()) if name != TENSOR_FORMAT}

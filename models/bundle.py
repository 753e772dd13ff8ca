"""The bundle: one folder with all that play needs. See docs/formats.md."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..episodes.cast import Cast, CastHeader
from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.stored import Document, atomic, file_hash
from ..policy.config import PolicyConfig
from ..policy.model import Policy
from .building import for_play, new_codec, new_transformer
from .config import BUNDLE_FILE, CodecConfig, SamplerConfig, TransformerConfig
from .streaming import Streamer
from .weights import load_tensors, load_weights, save_tensors

_PICTURES = "pictures.npz"
_FILES = _CODEC, _TRANSFORMER, _IDENTITIES, _CAST, _POLICY = tuple(
    f"{name}.safetensors" for name in ("codec", "transformer", "identities", "cast", "policy")
)


class _Header(Document):
    format: int = 4
    size: Size
    dataset_version: str
    codec: CodecConfig
    transformer: TransformerConfig
    sampler: SamplerConfig
    cast: CastHeader
    policy: PolicyConfig
    hashes: dict[str, str]


@dataclass(frozen=True)
class Bundle:
    streamer: Streamer
    dataset_version: str
    identities: dict[str, Tensor]
    cast: Cast
    policy: Policy

    def save(self, folder: Path) -> None:
        codec, transformer = self.streamer.codec, self.streamer.transformer
        cast, pictures = self.cast.pack()
        # Uncompressed, the starts would be a third of a small engine.
        np.savez_compressed(packed := BytesIO(), allow_pickle=False, **pictures)
        cast_tensors = {_PICTURES: torch.frombuffer(bytearray(packed.getvalue()), dtype=torch.uint8)}
        contents = codec.state_dict(), transformer.state_dict(), self.identities, cast_tensors, self.policy.state_dict()
        with atomic(folder) as partial:
            for name, tensors in zip(_FILES, contents, strict=True):
                save_tensors(partial / name, tensors)
            _Header(
                size=codec.size,
                dataset_version=self.dataset_version,
                codec=codec.config,
                transformer=transformer.config,
                sampler=self.streamer.sampler,
                cast=cast,
                policy=self.policy.config,
                hashes={name: file_hash(partial / name) for name in _FILES},
            ).write(partial / BUNDLE_FILE)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Bundle":
        header = _Header.read(folder / BUNDLE_FILE)
        for name in _FILES:
            if not (folder / name).is_file() or file_hash(folder / name) != header.hashes.get(name):
                raise WanToFightError(
                    f"The bundle {folder} is damaged: {name} is missing or has changed. Copy it again."
                )
        identities = load_tensors(folder / _IDENTITIES)
        codec = new_codec(header.codec, header.size)
        transformer = new_transformer(header.transformer, header.codec, header.size, identity_width(identities))
        load_weights(codec, folder / _CODEC)
        load_weights(transformer, folder / _TRANSFORMER)
        policy = Policy(header.policy)
        load_weights(policy, folder / _POLICY)
        streamer = for_play(Streamer(codec, transformer, header.sampler), device)
        pictures = {name: tensor.numpy() for name, tensor in load_tensors(folder / _CAST).items()}
        if header.format >= 3:
            pictures = dict(np.load(BytesIO(pictures[_PICTURES].tobytes())))
        return cls(streamer, header.dataset_version, identities, Cast.unpack(header.cast, pictures), policy)


def identity_width(identities: dict[str, Tensor]) -> int:
    return next(iter(identities.values())).shape[-1]

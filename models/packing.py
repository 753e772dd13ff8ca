"""Packs PyTorch networks into a bundle, and builds them again from one."""

import gzip
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from ..episodes.cast import Cast
from ..episodes.stored import atomic, file_hash
from ..policy.model import Policy
from .building import for_play, new_transformer
from .bundle import CODEC, FILES, GZIPPED_CODEC, PICTURES, TRANSFORMER, Bundle, BundleHeader
from .codecs.building import new_codec
from .codecs.layered.codec import LayeredCodec
from .config import BUNDLE_FILE
from .streaming import Streamer
from .weights import load_weights, save_tensors


def save_bundle(
    folder: Path, streamer: Streamer, dataset_version: str, identities: Mapping[str, Tensor], cast: Cast, policy: Policy
) -> None:
    codec, transformer, (cast_header, pictures) = streamer.codec, streamer.transformer, cast.pack()
    # Uncompressed, the starts would be a third of a small engine.
    np.savez_compressed(packed := BytesIO(), allow_pickle=False, **pictures)
    cast_tensors = {PICTURES: torch.frombuffer(bytearray(packed.getvalue()), dtype=torch.uint8)}
    contents = codec.state_dict(), transformer.state_dict(), identities, cast_tensors, policy.state_dict()
    with atomic(folder) as partial:
        for name, tensors in zip(FILES, contents, strict=True):
            save_tensors(partial / name, tensors)
        if isinstance(codec, LayeredCodec):
            (partial / GZIPPED_CODEC).write_bytes(gzip.compress((partial / CODEC).read_bytes(), mtime=0))
            (partial / CODEC).unlink()
        BundleHeader(
            size=codec.size,
            dataset_version=dataset_version,
            codec=codec.config,
            transformer=transformer.config,
            sampler=streamer.sampler,
            cast=cast_header,
            policy=policy.config,
            hashes={path.name: file_hash(path) for path in sorted(partial.iterdir())},
        ).write(partial / BUNDLE_FILE)


def codec_file(bundle: Bundle, folder: Path) -> Path:
    """The bundle's own, or if that is gzipped a plain copy in `folder`."""
    if CODEC in bundle.header.files:
        return bundle.folder / CODEC
    (folder / CODEC).write_bytes(bundle.read_weights(CODEC))
    return folder / CODEC


def load_streamer(bundle: Bundle, device: torch.device) -> Streamer:
    header, identity_width = bundle.header, next(iter(bundle.identities.values())).shape[-1]
    codec = new_codec(header.codec, header.size)
    transformer = new_transformer(header.transformer, header.codec, header.size, identity_width)
    with TemporaryDirectory() as scratch:
        load_weights(codec, codec_file(bundle, Path(scratch)))
    load_weights(transformer, bundle.folder / TRANSFORMER)
    return for_play(Streamer(codec, transformer, header.sampler), device)

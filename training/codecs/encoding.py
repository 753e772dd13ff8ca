"""Encodes an episode in pieces, so that a clip can be cut from it at every `stride` rows."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...episodes.episode import Episode
from ...episodes.keys import CHUNK_FRAMES
from ...models.codecs.grid import GridCodec
from ...models.codecs.interface import VideoCodec

_PIECE_ROWS = 32 * CHUNK_FRAMES
EncodePiece = Callable[[Tensor, int], tuple[Tensor, Tensor]]
"""A piece's frames and the number of its first -> the latents of its starts, and of all its later frames."""


def in_pieces(episode: Episode, codec: VideoCodec, stride: int, encode: EncodePiece) -> dict[str, Tensor]:
    """A latent of Wan's depends on every frame since the first, so there each stride is a piece."""
    rows, piece = (
        (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES,
        _PIECE_ROWS if codec.clip_stride else stride,
    )
    parts = []
    for first in range(0, rows, piece):
        frames = episode.frames(first, min(first + piece, rows) + 1, codec.size)
        parts.append(encode(torch.from_numpy(frames).to(codec.device), first))
    starts, motion = (torch.cat(part).half() for part in zip(*parts, strict=True))
    return {"starts": starts, "motion": motion, "keys": torch.from_numpy(episode.keys()[:rows])}


def encode_from_pixels(episode: Episode, codec: VideoCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    """A clip's first frame is encoded alone, so each frame that can start one gets a latent too."""

    def encode(frames: Tensor, first: int) -> tuple[Tensor, Tensor]:
        starts = frames[:-1:stride, None]
        alone = codec.encode(starts, players.repeat_interleave(len(starts), dim=0))
        return alone[:, 0], codec.encode(frames[None], players)[0, 1:]

    tensors = in_pieces(episode, codec, stride, encode)
    if isinstance(codec, GridCodec) and codec.displays is not None:
        first, later = (codec.pictures(part[None])[0] for part in (tensors["starts"][:1], tensors["motion"]))
        tensors["changes"] = later.diff(dim=0, prepend=first[:1]) != 0
    return tensors

"""Encodes an episode in pieces, so that a clip can be cut from it at every `stride` rows."""

import torch
from torch import Tensor

from ...episodes.episode import Episode
from ...episodes.keys import CHUNK_FRAMES
from ...models.codecs.grid import GridCodec
from ...models.codecs.interface import VideoCodec

_PIECE_ROWS = 32 * CHUNK_FRAMES


def encode_from_pixels(episode: Episode, codec: VideoCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    """A clip's first frame is encoded alone, so each frame that can start one gets a latent too.

    A latent of Wan's depends on every frame since the first, so there each stride is a piece.
    """
    rows, parts = (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES, []
    piece = _PIECE_ROWS if codec.clip_stride else stride
    for first in range(0, rows, piece):
        frames = torch.from_numpy(episode.frames(first, min(first + piece, rows) + 1, codec.size)).to(codec.device)
        firsts = frames[:-1:stride, None]
        alone = codec.encode(firsts, players.repeat_interleave(len(firsts), dim=0))
        parts.append((alone[:, 0], codec.encode(frames[None], players)[0, 1:]))
    starts, motion = (torch.cat(part).half() for part in zip(*parts, strict=True))
    tensors = {"starts": starts, "motion": motion, "keys": torch.from_numpy(episode.keys()[:rows])}
    if isinstance(codec, GridCodec) and codec.displays is not None:
        begun, later = (codec.pictures(part[None])[0] for part in (tensors["starts"][:1], tensors["motion"]))
        tensors["changes"] = later.diff(dim=0, prepend=begun[:1]) != 0
    return tensors

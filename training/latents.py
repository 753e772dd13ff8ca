"""Encodes episodes once, and lists their files of latents."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import torch
from pydantic import BeforeValidator
from torch import Tensor

from ..episodes.episode import Episode
from ..episodes.header import Curriculum, Split
from ..episodes.keys import CHUNK_FRAMES
from ..episodes.progress import progress
from ..episodes.stored import Document, remove_partials, short_hash
from ..models.codecs.interface import VideoCodec
from ..models.identity import players_of
from ..models.weights import save_tensors
from .codecs.recipes import encode_episode
from .halves import side_by_side
from .strategy import Strategy


class Encoded(NamedTuple):
    """All that training keeps in memory for an episode."""

    file: str
    frames: int
    gaps: tuple[int, ...]
    split: Split
    curriculum: Curriculum
    identities: tuple[str, ...]


def _from_format_1(entry: Any) -> Any:
    """It held each episode's whole header."""
    return (entry["file"], *map(entry["header"].get, Encoded._fields[1:])) if isinstance(entry, dict) else entry


class LatentIndex(Document):
    format: int = 2
    folder: str
    """Relative to the workspace, and named by the codec's hash."""
    stride: int = CHUNK_FRAMES
    """The rows between frames at which a clip can start. With 1, files hold each frame's share of a latent."""
    episodes: tuple[Annotated[Encoded, BeforeValidator(_from_format_1)], ...]


def encode_episodes(
    episodes: Sequence[Episode],
    codec: VideoCodec,
    root: Path,
    folder: str,
    stride: int = CHUNK_FRAMES,
    strategy: Strategy | None = None,
    identities: Mapping[str, Tensor] | None = None,
) -> LatentIndex:
    """Encode into `root / folder` those episodes that it lacks. The processes of a `strategy` share them out.

    A block codec needs no `identities`.
    """
    strategy = strategy or Strategy()
    if strategy.is_main:
        remove_partials(root / folder)
    strategy.barrier()

    def encoded(number: int) -> Encoded | None:
        header = episodes[number].header
        if header.frames <= CHUNK_FRAMES:
            return None
        path = root / folder / f"{header.id}-{short_hash(header.hashes)}.safetensors"
        if number % strategy.world_size == strategy.rank and not path.exists():
            players = players_of(header.identities, identities) if identities else torch.empty(0)
            save_tensors(path, encode_episode(episodes[number], codec, players.to(codec.device)[None], stride))
        return Encoded(path.name, header.frames, header.gaps, header.split, header.curriculum, header.identities)

    entries = []
    with (
        progress("latents", len(episodes), unit="episode", shown=strategy.is_main) as bar,
        side_by_side(codec.device) as each,
    ):
        for entry in each(encoded, range(len(episodes))):
            entries += [] if entry is None else [entry]
            bar.update()
    strategy.barrier()
    return LatentIndex(folder=folder, stride=stride, episodes=tuple(entries))

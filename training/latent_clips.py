"""Encodes episodes once, and draws clips of latents with their keys and identities."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from pydantic import BeforeValidator
from safetensors import safe_open
from torch import Tensor

from ..episodes.episode import Episode
from ..episodes.errors import WanToFightError
from ..episodes.header import Curriculum, Split
from ..episodes.keys import CHUNK_FRAMES
from ..episodes.progress import progress
from ..episodes.stored import Document, remove_partials, short_hash
from ..models.codecs.interface import VideoCodec
from ..models.codecs.layered.description import LONGEST_AGE
from ..models.codecs.sprites.codec import SpriteCodec
from ..models.config import TIME_STRIDE
from ..models.identity import players_of
from ..models.weights import save_tensors
from .clips import Clips
from .codecs.sprites.labels import Labels
from .frame_clips import ClipIndex
from .halves import side_by_side
from .rng import BatchRng
from .strategy import Strategy

_ENCODE_ROWS, _DESCRIBE_ROWS = 32 * CHUNK_FRAMES, 128 * CHUNK_FRAMES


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
    strategy.wait()

    def encoded(number: int) -> Encoded | None:
        header = episodes[number].header
        if header.frames <= CHUNK_FRAMES:
            return None
        path = root / folder / f"{header.id}-{short_hash(header.hashes)}.safetensors"
        if number % strategy.size == strategy.rank and not path.exists():
            players = players_of(header.identities, identities) if identities else torch.empty(0)
            encode = _describe if stride == 1 else partial(_encode, stride=stride)
            save_tensors(path, encode(episodes[number], codec, players.to(codec.device)[None]))
        return Encoded(path.name, header.frames, header.gaps, header.split, header.curriculum, header.identities)

    entries = []
    with (
        progress("latents", len(episodes), unit="episode", shown=strategy.is_main) as bar,
        side_by_side(codec.device) as each,
    ):
        for entry in each(encoded, range(len(episodes))):
            entries += [] if entry is None else [entry]
            bar.update()
    strategy.wait()
    return LatentIndex(folder=folder, stride=stride, episodes=tuple(entries))


@torch.inference_mode()
def _encode(episode: Episode, codec: VideoCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    """A clip's first frame is encoded alone, so each frame that can start one gets a latent too.

    A latent of Wan's depends on every frame since the first, so there each stride is encoded from its own start.
    """
    rows = (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES
    piece, starts, motion = _ENCODE_ROWS if codec.clip_stride else stride, [], []
    labels = Labels.of(episode, codec.size, codec.config.health_steps) if isinstance(codec, SpriteCodec) else None
    for first in range(0, rows, piece):
        frames = torch.from_numpy(episode.frames(first, min(first + piece, rows) + 1, codec.size)).to(codec.device)
        if isinstance(codec, SpriteCodec) and labels is not None and not np.isnan(labels.places).any():
            told = (own[first : first + len(frames)] for own in (labels.places, labels.actions, labels.health))
            packed = codec.pack_labelled(frames, players, (torch.from_numpy(own).to(codec.device) for own in told))
            starts.append(codec.latents_of(packed[:-1:stride, None])[:, 0])
            motion.append(codec.latents_of(packed[None])[0, 1:])
        else:
            firsts = frames[:-1:stride, None]
            starts.append(codec.encode(firsts, players.repeat_interleave(len(firsts), dim=0))[:, 0])
            motion.append(codec.encode(frames[None], players)[0, 1:])
    keys = torch.from_numpy(episode.keys()[:rows])
    return {"starts": torch.cat(starts).half(), "motion": torch.cat(motion).half(), "keys": keys}


@torch.inference_mode()
def _describe(episode: Episode, codec: VideoCodec, players: Tensor) -> dict[str, Tensor]:
    """A layered latent is four frames side by side, so a clip can start at any. That gives 8 times as many chunks."""
    rows, parts = (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES, []
    for first in range(0, rows, _DESCRIBE_ROWS):
        # A gauge's age needs the frames before.
        lead, last = min(first, LONGEST_AGE), min(first + _DESCRIBE_ROWS, rows)
        frames = torch.from_numpy(episode.frames(first - lead, last + 1, codec.size)).to(codec.device)
        described = codec.encode(frames[None], players).view(len(frames) + TIME_STRIDE - 1, -1)
        parts.append(described[first - last - (first == 0) :])
    return {"frames": torch.cat(parts).half(), "keys": torch.from_numpy(episode.keys()[:rows])}


class LatentClips:
    """Reads each clip from disk as it is drawn."""

    def __init__(self, index: LatentIndex, root: Path, identities: dict[str, Tensor], edges: float = 0) -> None:
        self._edges = edges
        self._index, self._folder, self._identities = index, root / index.folder, identities
        self._pools: dict[tuple[int, Curriculum | None, Split], ClipIndex] = {}
        for entry in index.episodes:
            if not (self._folder / entry.file).is_file():
                raise WanToFightError(f"{self._folder / entry.file} is missing. Run `wantofight stage latents` again.")
            players_of(entry.identities, identities)

    def sample(self, rng: BatchRng, chunks: int, lesson: Curriculum | None = None, split: Split = "train") -> Clips:
        rows, episodes = chunks * CHUNK_FRAMES, self._index.episodes
        if (key := (chunks, lesson, split)) not in self._pools:
            pool = (
                (number, entry.frames - (entry.frames - 1) % CHUNK_FRAMES, entry.gaps)
                for number, entry in enumerate(episodes)
                if entry.split == split and lesson in (None, entry.curriculum)
            )
            self._pools[key] = ClipIndex(pool, 1 + rows, self._index.stride, f"{split} ({lesson})" if lesson else split)
        places = (self._pools[key].draw(random, self._edges) for random in rng.samples)
        clips = [self._read(episodes[number], first, first + rows) for number, first in places]
        return Clips(*(torch.stack(part).to(rng.device) for part in zip(*clips, strict=True)))

    def _read(self, entry: Encoded, first: int, last: int) -> Clips:
        start = first // self._index.stride
        with safe_open(self._folder / entry.file, "pt") as file:
            if self._index.stride == 1:
                frames = file.get_slice("frames")[first : last + 1]
                parts = frames[:1].repeat(1, TIME_STRIDE), frames[1:].reshape(-1, TIME_STRIDE * frames.shape[1])
                latents = [part[..., None, None] for part in parts]
            else:
                latents = [
                    file.get_slice("starts")[start : start + 1],
                    file.get_slice("motion")[first // TIME_STRIDE : last // TIME_STRIDE],
                ]
            keys = file.get_slice("keys")[first:last]
        return Clips(torch.cat(latents).float(), keys, players_of(entry.identities, self._identities))

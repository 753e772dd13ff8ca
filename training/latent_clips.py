"""Encodes episodes once, and draws clips of latents with their keys and identities."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor

from ..episodes.episode import Curriculum, Episode, Header, Split
from ..episodes.errors import WanToFightError
from ..episodes.keys import CHUNK_FRAMES
from ..episodes.progress import progress
from ..episodes.stored import Config, Document, remove_partials, short_hash
from ..models.codec import Codec
from ..models.config import CHUNK_LATENTS
from ..models.weights import save_tensors
from .draws import Draws
from .frame_clips import ClipIndex

_ENCODE_ROWS = 32 * CHUNK_FRAMES


class Clips(NamedTuple):
    latents: Tensor
    """[B, 1 + 2n, C, h, w]."""
    keys: Tensor
    """[B, 8n, players, 8]."""
    identities: Tensor
    """[B, players, N, width]."""


class EncodedEpisode(Config):
    file: str
    header: Header


class LatentIndex(Document):
    folder: str
    """Relative to the workspace, and named by the codec's hash."""
    episodes: tuple[EncodedEpisode, ...]


def encode_episodes(episodes: Sequence[Episode], codec: Codec, root: Path, folder: str) -> LatentIndex:
    """Encode into `root / folder` those episodes that it lacks."""
    remove_partials(root / folder)
    entries = []
    with progress("latents", len(episodes), unit="episode") as bar:
        for episode in episodes:
            header = episode.header
            if header.frames > CHUNK_FRAMES:
                name = f"{header.id}-{short_hash(header.hashes)}.safetensors"
                if not (root / folder / name).exists():
                    save_tensors(root / folder / name, _encode(episode, codec))
                entries.append(EncodedEpisode(file=name, header=header.model_copy(update={"start_state": ""})))
            bar.update()
    return LatentIndex(folder=folder, episodes=tuple(entries))


@torch.inference_mode()
def _encode(episode: Episode, codec: Codec) -> dict[str, Tensor]:
    """A clip may start at any chunk, and its first frame is encoded alone, so each such frame gets a latent too.

    `motion` can be cut anywhere because this codec's encoder reads only a latent's own four frames.
    """
    rows = (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES
    starts, motion = [], []
    for first in range(0, rows, _ENCODE_ROWS):
        frames = torch.from_numpy(episode.frames(first, min(first + _ENCODE_ROWS, rows) + 1, codec.size))
        frames = frames.to(codec.mean_frame.device)
        starts.append(codec.encode(frames[:-1:CHUNK_FRAMES, None])[:, 0])
        motion.append(codec.encode(frames[None])[0, 1:])
    keys = torch.from_numpy(episode.keys()[:rows])
    return {"starts": torch.cat(starts).half(), "motion": torch.cat(motion).half(), "keys": keys}


class LatentClips:
    """Reads each clip from disk as it is drawn."""

    def __init__(self, index: LatentIndex, root: Path, identities: dict[str, Tensor]) -> None:
        self._index, self._folder, self._identities = index, root / index.folder, identities
        self._pools: dict[tuple[int, Curriculum | None, Split], tuple[list[EncodedEpisode], ClipIndex]] = {}
        for entry in index.episodes:
            if not (self._folder / entry.file).is_file():
                raise WanToFightError(f"{self._folder / entry.file} is missing. Run `wantofight stage latents` again.")
            if unknown := set(entry.header.identities) - set(identities):
                raise WanToFightError(
                    f"Episode {entry.header.id} has {min(unknown)!r}, for whom the game has no portrait."
                )

    def sample(self, draws: Draws, chunks: int, lesson: Curriculum | None = None, split: Split = "train") -> Clips:
        """Clips of `chunks` chunks, from one stage of the curriculum or from all."""
        if (key := (chunks, lesson, split)) not in self._pools:
            pool = [
                entry
                for entry in self._index.episodes
                if entry.header.split == split and lesson in (None, entry.header.curriculum)
            ]
            headers, description = [entry.header for entry in pool], f"{split} ({lesson})" if lesson else split
            self._pools[key] = pool, ClipIndex(headers, 1 + chunks * CHUNK_FRAMES, CHUNK_FRAMES, description)
        pool, index = self._pools[key]
        places = (index.draw(random) for random in draws.samples)
        clips = [self._read(pool[episode], start // CHUNK_FRAMES, chunks) for episode, start in places]
        return Clips(*(torch.stack(part).to(draws.device) for part in zip(*clips, strict=True)))

    def _read(self, entry: EncodedEpisode, first: int, chunks: int) -> Clips:
        last = first + chunks
        with safe_open(self._folder / entry.file, "pt") as file:
            start = file.get_slice("starts")[first : first + 1]
            motion = file.get_slice("motion")[first * CHUNK_LATENTS : last * CHUNK_LATENTS]
            keys = file.get_slice("keys")[first * CHUNK_FRAMES : last * CHUNK_FRAMES]
        identities = torch.stack([self._identities[name] for name in entry.header.identities])
        return Clips(torch.cat([start, motion]).float(), keys, identities)

"""The layered codec's recipe: learn it from footage, audit it, and describe every frame."""

from itertools import pairwise

import torch
from torch import Tensor

from ....episodes.episode import Episode
from ....episodes.keys import CHUNK_FRAMES
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.description import LONGEST_AGE, Description
from ...config import CodecTraining
from ..objective import CodecRun
from .audit import audit
from .fitting import Fitting
from .footage import read_footage, thinned

_DESCRIBE_ROWS, _AUDITED = 2048, 800


def fit_layered(codec: LayeredCodec, config: CodecTraining, run: CodecRun) -> None:
    footage = read_footage(run.episodes, codec.size, run.memory_gb)
    train, held_out = ([take for take in footage if take.split == split] for split in ("train", "validation"))
    (fitting := Fitting(codec, train, run.identities)).run(config, run.seed, run.train)
    found = audit(codec, thinned(held_out or train, _AUDITED), fitting.names)
    sizes = {"stages": len(codec.backdrop.sources), "views": len(codec.backdrop.cameras)}
    run.log(config.steps, found.figures() | sizes)
    found.save(run.sheet)
    found.require(run.sheet)


def describe_frames(episode: Episode, codec: LayeredCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    """A layered latent is four frames side by side, so a clip can start at any. That gives 8 times as many chunks."""
    rows, parts = (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES, []
    for first, end in pairwise([*range(0, rows, _DESCRIBE_ROWS), rows + 1]):
        # An age needs the frames before.
        lead = min(first, LONGEST_AGE)
        frames = torch.from_numpy(episode.frames(first - lead, end, codec.size)).to(codec.device)
        parts.append(codec.describe(frames, codec.roster.rows(players)[0]).side_by_side()[lead:])
    described = torch.cat(parts)
    return {
        "frames": described.half(),
        "changes": Description.of(described).pictures.diff(dim=0) != 0,
        "keys": torch.from_numpy(episode.keys()[:rows]),
    }

"""The layered codec's recipe: learn it from footage, audit it, and describe every frame."""

from itertools import pairwise

import torch
from torch import Tensor

from ....episodes.episode import Episode
from ....episodes.keys import CHUNK_FRAMES
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.description import LONGEST_AGE, Description
from ....models.identity import players_of
from ...config import CodecTraining
from ...halves import side_by_side
from ..footage import read_footage, thinned
from ..run import CodecRun
from .audit import audit
from .fitting import Fitting
from .origins import fit_origins

_DESCRIBE_ROWS, _AUDITED = 2048, 800
_ORIGIN_FRAMES = 10_000


def fit_layered(codec: LayeredCodec, config: CodecTraining, run: CodecRun) -> None:
    footage = read_footage(run.episodes, codec.size, run.memory_gb)
    train, held_out = ([take for take in footage if take.split == split] for split in ("train", "validation"))
    (fitting := Fitting(codec, train, run.identities)).run(config, run.seed, run.train)
    fit_origins(codec.fighters, _described_runs(codec, run))
    found = audit(codec, thinned(held_out or train, _AUDITED), fitting.names, thinned(train, 3 * _AUDITED))
    sizes = {"stages": len(codec.backdrop.sources), "views": len(codec.backdrop.cameras)}
    run.log(config.steps, found.figures() | sizes)
    found.save(run.sheet)
    found.require(run.sheet)


def _described_runs(codec: LayeredCodec, run: CodecRun) -> list[Description]:
    """The same share of each episode, from its middle."""
    episodes = [episode for episode in run.episodes if episode.header.split == "train"]
    share = min(_ORIGIN_FRAMES / sum(episode.header.frames for episode in episodes), 1)

    @torch.no_grad()
    def described(episode: Episode) -> Description:
        first, end = (round(episode.header.frames * (1 + side * share) / 2) for side in (-1, 1))
        rows = codec.roster.rows(players_of(episode.header.identities, run.identities)[None])[0]
        return codec.describe(torch.from_numpy(episode.frames(first, max(end, first + 1), codec.size)), rows)

    with side_by_side(torch.device("cpu")) as each:
        return list(each(described, episodes))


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

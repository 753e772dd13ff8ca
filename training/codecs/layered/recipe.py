"""The layered codec's recipe: survey the footage, train the fighters, and describe every frame."""

import torch
from torch import Tensor

from ....episodes.episode import Episode
from ....episodes.keys import CHUNK_FRAMES
from ....models.codecs.layered.codec import LayeredCodec
from ....models.codecs.layered.description import LONGEST_AGE
from ....models.config import TIME_STRIDE
from ...config import CodecTraining, DecoderTraining
from ..objective import CodecRun
from ..pruning import shrink_decoder
from .fitting import LayerFitting
from .footage import read_footage
from .frame_pairs import FramePairs
from .survey import survey

_DESCRIBE_ROWS = 128 * CHUNK_FRAMES


def fit_layered(codec: LayeredCodec, config: CodecTraining, run: CodecRun) -> None:
    footage = read_footage(run.episodes, codec.size, run.memory_gb)
    run.log(0, survey(codec, footage, run.identities, config.steps))
    pairs = FramePairs(codec, footage, run.identities)
    run.train(objective := LayerFitting(codec, pairs, config, run.seed, run.strategy))
    objective.calibrate()


def tune_layered_decoder(codec: LayeredCodec, config: DecoderTraining, run: CodecRun) -> LayeredCodec:
    pairs = FramePairs(codec, read_footage(run.episodes, codec.size, run.memory_gb), run.identities)
    run.train(objective := LayerFitting(shrink_decoder(codec, config), pairs, config, run.seed, run.strategy))
    return objective.codec


def describe_frames(episode: Episode, codec: LayeredCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    """A layered latent is four frames side by side, so a clip can start at any. That gives 8 times as many chunks."""
    rows, parts = (episode.header.frames - 1) // CHUNK_FRAMES * CHUNK_FRAMES, []
    for first in range(0, rows, _DESCRIBE_ROWS):
        # A gauge's age needs the frames before.
        lead, last = min(first, LONGEST_AGE), min(first + _DESCRIBE_ROWS, rows)
        frames = torch.from_numpy(episode.frames(first - lead, last + 1, codec.size)).to(codec.device)
        described = codec.encode(frames[None], players).view(len(frames) + TIME_STRIDE - 1, -1)
        parts.append(described[first - last - (first == 0) :])
    return {"frames": torch.cat(parts).half(), "keys": torch.from_numpy(episode.keys()[:rows])}

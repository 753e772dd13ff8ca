"""The sprite codec's recipe. Telemetry teaches its encoder, and stands in for it on the training data."""

import numpy as np
import torch
from torch import Tensor

from ....episodes.episode import Episode
from ....models.codecs.sprites.codec import SpriteCodec
from ...config import CodecTraining, DecoderTraining
from ..encoding import encode_from_pixels, in_pieces
from ..objective import CodecRun
from .fitting import SpriteFitting
from .labels import Labels
from .pose_pairs import PosePairs


def sprite_objective(codec: SpriteCodec, config: CodecTraining | DecoderTraining, run: CodecRun) -> SpriteFitting:
    pairs = PosePairs(run.episodes, run.identities, codec.config, codec.size)
    return SpriteFitting(codec, pairs, config, run.seed, run.strategy)


def fit_sprites(codec: SpriteCodec, config: CodecTraining, run: CodecRun) -> None:
    objective = sprite_objective(codec, config, run)
    objective.prepare()
    run.train(objective)
    objective.calibrate()


def encode_with_labels(episode: Episode, codec: SpriteCodec, players: Tensor, stride: int) -> dict[str, Tensor]:
    labels = Labels.of(episode, codec.size, codec.config.health_steps)
    if np.isnan(labels.places).any():
        return encode_from_pixels(episode, codec, players, stride)

    def encode(frames: Tensor, first: int) -> tuple[Tensor, Tensor]:
        parts = (part[first : first + len(frames)] for part in (labels.places, labels.actions, labels.health))
        packed = codec.pack_labelled(frames, players, (torch.from_numpy(part).to(codec.device) for part in parts))
        return codec.latents_of(packed[:-1:stride, None])[:, 0], codec.latents_of(packed[None])[0, 1:]

    return in_pieces(episode, codec, stride, encode)

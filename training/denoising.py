"""Stages 1 and 2 (paper, 3.2.1 and 3.3): denoise clips bidirectionally with the curriculum, then block-causally."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from ..episodes.header import CURRICULUM, Curriculum
from ..episodes.keys import clip_chunks
from ..models.keyboard import clip_key_windows
from ..models.layout import Layout, bidirectional, block_causal, chunk_of, context_length, paired, previous_chunks
from ..models.schedule import add_noise
from ..models.tokens import Prediction
from ..models.transformer import Transformer, is_control
from ..models.transformer_config import shifted
from .clips import Clips, ClipSource
from .damage import damage
from .denoising_config import BidirectionalTraining, CausalTraining, DenoisingTraining
from .objective import Objective, Update
from .optimizers import Optimizer
from .rng import BatchRng


def denoise(model: Transformer, clips: Clips, layout: Layout, noisy: Tensor, levels: Tensor) -> Prediction:
    """What `model` predicts for `noisy` [B, L, C, h, w], whose latents are the clips' at `layout.times`."""
    windows = clip_key_windows(clips.keys, clips.latents.shape[1])[:, layout.times]
    return cast(Prediction, model(noisy, levels, windows, clips.identities, layout, previous=_previous(clips, layout)))


def _previous(clips: Clips, layout: Layout) -> Tensor:
    """Where all latents see each other, a clean chunk would give itself away, so all get the first frame."""
    return clips.latents[:, previous_chunks(layout.times) * (layout.visible is not None)]


def chunk_levels(per_chunk: Tensor) -> Tensor:
    """Levels [B, n] of a clip's chunks -> levels [B, 1 + 2n] of its latents, the first frame being clean."""
    return F.pad(per_chunk, (1, 0))[:, chunk_of(bidirectional(per_chunk.shape[1]).times)]


def draw_levels(rng: BatchRng, count: int, pure_noise: float, lowest: float = 0.0) -> Tensor:
    """[B, count]: 1 for a share `pure_noise`, where only keys and context say what happens, and otherwise uniform."""
    return torch.where(rng.uniform(count) < pure_noise, 1.0, lowest + (1 - lowest) * rng.uniform(count))


class Denoising(Objective[Clips]):
    layout: Layout
    validation_batches = 2
    mixed_precision = True

    def __init__(self, name: str, model: Transformer, data: ClipSource, config: DenoisingTraining, seed: int) -> None:
        super().__init__(name, model, config, seed)
        self.model, self.data, self.chunks, self._motion = model, data, clip_chunks(config.frames), config.motion
        optimizer = Optimizer(model, config, boost=lambda name: config.control_boost if is_control(name) else 1)
        self.optimizers = {"loss": optimizer}

    @abstractmethod
    def corrupt(self, latents: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
        """The inputs before noise and their noise levels, in the order of the layout."""

    def lesson(self, step: int) -> Curriculum | None:
        return None

    def load(self, rng: BatchRng, step: int) -> Clips:
        return self.data.sample(rng, self.chunks, self.lesson(step))

    def updates(self, step: int) -> Iterator[Update]:
        yield Update("loss", self._loss)

    def validation_loss(self, rng: BatchRng) -> Tensor:
        return self._loss(self.data.sample(rng, self.chunks, split="validation"), rng)

    def _loss(self, clips: Clips, rng: BatchRng) -> Tensor:
        tokens = self.model.tokens
        latents, keys = tokens.augment(clips.latents, clips.keys, rng)
        inputs, levels = self.corrupt(latents, rng)
        levels = shifted(levels, self.model.config.shift)
        noisy, target = add_noise(inputs, rng.normal_like(inputs), levels), latents[:, self.layout.times[1:]]
        seen = Clips(tokens.perturb(latents, rng), keys, clips.identities)
        predicted = denoise(self.model, seen, self.layout, noisy, levels).each(lambda part: part[:, 1:])
        return tokens.error(predicted, target, levels[:, 1:], _previous(seen, self.layout)[:, 1:], self._motion)


class Bidirectional(Denoising):
    """Stage 1: every latent sees every other, and a clip has one noise level."""

    def __init__(self, model: Transformer, data: ClipSource, config: BidirectionalTraining, seed: int) -> None:
        super().__init__("bidirectional", model, data, config, seed)
        self.config, self.layout = config, bidirectional(self.chunks)

    def lesson(self, step: int) -> Curriculum:
        return CURRICULUM[len(CURRICULUM) * step // self.steps if self.config.curriculum else -1]

    def corrupt(self, latents: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
        return latents, chunk_levels(draw_levels(rng, 1, self.config.pure_noise).expand(-1, self.chunks))


class Causal(Denoising):
    """Stage 2: a chunk sees itself and the two before, and has its own noise level."""

    def __init__(self, model: Transformer, data: ClipSource, config: CausalTraining, seed: int) -> None:
        super().__init__("causal", model, data, config, seed)
        self.config, self.layout = config, (paired if config.paired else block_causal)(self.chunks)

    def corrupt(self, latents: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
        config = self.config
        damaged = damage(latents, config.damage, rng, lambda some: self.data.sample(some, self.chunks).latents)
        inputs = damaged[:, self.layout.times]
        context = chunk_levels(config.context_noise * rng.uniform(self.chunks))
        target = chunk_levels(draw_levels(rng, self.chunks, config.pure_noise, config.context_noise))
        if config.paired:
            return inputs, torch.cat([context[:, : context_length(self.chunks)], target[:, 1:]], dim=1)
        return inputs, torch.where(chunk_levels(rng.uniform(self.chunks)) < config.context_noise, context, target)

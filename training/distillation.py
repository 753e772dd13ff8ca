"""Stage 3 (paper, 3.2.1): Distribution Matching Distillation of the causal teacher into a few-step student.

Each chunk is generated, and then scored by teacher and critic, after the chunks before it: the real ones, or with
Self-Forcing the student's own. What is chosen and not denoised needs no critic: the student learns the teacher's odds.
It may have to give them from a past in which a fighter is lost, and so learns to bring one back.
"""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..episodes.keys import clip_chunks
from ..models.config import CACHED_CHUNKS, CHUNK_LATENTS
from ..models.layout import context_length, paired
from ..models.schedule import add_noise, next_input
from ..models.tokens import Prediction
from ..models.transformer import Transformer
from ..models.transformer_config import SamplerConfig, shifted
from .adapters import sharing_frozen
from .clips import Clips, ClipSource
from .denoising import chunk_levels, denoise
from .distillation_config import DistillationTraining
from .objective import Objective, Update
from .optimizers import Optimizer
from .rng import BatchRng
from .self_forcing import Rollout
from .strategy import Strategy

Denoiser = Callable[[Transformer, Tensor, Tensor], Prediction]
"""(model, noisy chunks [B, 2n, C, h, w], levels [B, 2n]) -> x0 and odds, with no KV."""
_SCORED_LEVELS = (0.2, 0.98)
"""The least and the most noise at which a sample is scored, after the shift."""


class Distillation(Objective[Clips]):
    mixed_precision = True

    def __init__(
        self,
        teacher: Transformer,
        data: ClipSource,
        config: DistillationTraining,
        sampler: SamplerConfig,
        seed: int,
        strategy: Strategy | None = None,
    ) -> None:
        """`strategy` places the three networks."""
        place = (strategy or Strategy()).place
        self.tokens, self.data, self.config, self.sampler = teacher.tokens, data, config, sampler
        learners = {name: place(sharing_frozen(teacher)) for name in ("student", "critic")[: 1 + self.tokens.denoises]}
        super().__init__("distill", nn.ModuleDict(learners), config, seed)
        self.teacher, self.student = place(teacher), learners["student"]
        self.chunks = clip_chunks(config.frames)
        self.optimizers = {}
        if self.tokens.denoises:
            self.critic = learners["critic"]
            self.optimizers["critic_loss"] = Optimizer(
                self.critic, config.model_copy(update={"rate": config.critic_rate})
            )
        self.optimizers["student_loss"] = Optimizer(self.student, config)

    def load(self, rng: BatchRng, step: int) -> Clips:
        if (frames := self.config.rollout_frames) is None:
            return self.data.sample(rng, self.chunks)
        return self.data.sample(rng, int(rng.shared.integers(CACHED_CHUNKS + self.chunks, 1 + clip_chunks(frames))))

    def updates(self, step: int) -> Iterator[Update]:
        for update in range(self.config.critic_updates if self.tokens.denoises else 0):
            yield Update("critic_loss", self.critic_loss, f"critic {update}")
        yield Update("student_loss", self.student_loss)

    def critic_loss(self, clips: Clips, rng: BatchRng) -> Tensor:
        with torch.no_grad():
            denoiser = self._denoiser(clips, rng)
            sample = denoiser(self.student, *self._last_input(denoiser, clips, rng)).clean
        noisy, levels = self._renoise(sample, rng)
        return self.tokens.squared_errors(denoiser(self.critic, noisy, levels).clean, sample, levels).mean()

    def student_loss(self, clips: Clips, rng: BatchRng) -> Tensor:
        students, teachers = self._pasts(clips, rng)
        inputs = self._last_input(students, clips, rng)
        own = students(self.student, *inputs)
        losses = [self._matching_loss(teachers, own.clean, rng)] if self.tokens.denoises else []
        if self.tokens.chooses:
            with torch.no_grad():
                wanted = teachers(self.teacher, *inputs)
            losses.append(self.tokens.divergence(own, wanted))
        return torch.stack(losses).sum()

    def _matching_loss(self, denoiser: Denoiser, latents: Tensor, rng: BatchRng) -> Tensor:
        sample = self.tokens.denoised(latents)
        with torch.no_grad():
            inputs = self._renoise(latents, rng)
            real, fake = (self.tokens.denoised(denoiser(one, *inputs).clean) for one in (self.teacher, self.critic))
            scale = (sample - real).abs().mean(dim=(1, 2, 3, 4), keepdim=True).clamp_min(1e-6)
            target = sample - (fake - real) / scale
        return 0.5 * F.mse_loss(sample, target)

    def _pasts(self, clips: Clips, rng: BatchRng) -> tuple[Denoiser, Denoiser]:
        """What the student goes on from, and what the teacher does."""
        if not self.config.lost or self.tokens.denoises or self.config.rollout_frames:
            return (denoiser := self._denoiser(clips, rng)), denoiser
        whole = clips._replace(latents=self.tokens.perturb(clips.latents, rng))
        lacking = whole._replace(latents=self.tokens.lose(whole.latents, self.config.lost, rng))
        return self._after_real_chunks(lacking, rng), self._after_real_chunks(whole, rng)

    def _denoiser(self, clips: Clips, rng: BatchRng) -> Denoiser:
        if self.config.rollout_frames is None:
            return self._after_real_chunks(clips, rng)
        return Rollout(self.student, self.sampler, clips, self.chunks, rng).denoise

    def _after_real_chunks(self, clips: Clips, rng: BatchRng) -> Denoiser:
        layout, length = paired(self.chunks), context_length(self.chunks)
        before = clips.latents[:, :length]
        # The context is as noisy as the input of the step that fills the cache in play. A first frame is clean.
        cached = self.sampler.levels[self.sampler.cached_step] * (layout.times[:length] > 0)
        context_levels = cached.to(before.device).expand(len(before), -1)
        context = add_noise(before, rng.normal_like(before), context_levels)

        def denoiser(model: Transformer, noisy: Tensor, levels: Tensor) -> Prediction:
            inputs, all_levels = torch.cat([context, noisy], dim=1), torch.cat([context_levels, levels], dim=1)
            return denoise(model, clips, layout, inputs, all_levels).each(lambda part: part[:, length:])

        return denoiser

    @torch.no_grad()
    def _last_input(self, denoiser: Denoiser, clips: Clips, rng: BatchRng) -> tuple[Tensor, Tensor]:
        """Runs the student from noise to a random step, which alone gets a gradient. Gives its latents and levels."""

        def levels(step: int) -> Tensor:
            return noisy.new_full(noisy.shape[:2], self.sampler.levels[step])

        noisy = rng.normal_like(clips.latents[:, -CHUNK_LATENTS * self.chunks :])
        last = int(rng.shared.integers(len(self.sampler.levels)))
        for step in range(last):
            clean = denoiser(self.student, noisy, levels(step)).clean
            noisy = next_input(self.sampler, step, noisy, clean, rng.normal_like(noisy))
        return noisy, levels(last)

    def _renoise(self, sample: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
        shift = self.teacher.config.shift
        low, high = (shifted(level, 1 / shift) for level in _SCORED_LEVELS)
        levels = chunk_levels(shifted(low + (high - low) * rng.uniform(self.chunks), shift))[:, 1:]
        return add_noise(sample, rng.normal_like(sample), levels), levels

"""Stage 3 (paper, 3.2.1): Distribution Matching Distillation of the causal teacher into a few-step student.

Each chunk is generated, and then scored by teacher and critic, after the chunks before it: the real ones, or with
Self-Forcing the student's own. Where latents are chosen and not denoised, the student needs no critic, and
learns the teacher's odds.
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
            denoiser, (sample, _, _) = self._generate(clips, rng)
        noisy, levels = self._renoise(sample, rng)
        return self.tokens.error(denoiser(self.critic, noisy, levels), sample, levels, torch.empty(0))

    def student_loss(self, clips: Clips, rng: BatchRng) -> Tensor:
        denoiser, own = self._generate(clips, rng)
        sample = own.clean
        with torch.no_grad():
            noisy, levels = self._renoise(sample, rng)
            teachers = denoiser(self.teacher, noisy, levels)
        if not self.tokens.denoises:
            return self.tokens.divergence(own, teachers)
        with torch.no_grad():
            real, fake = teachers.clean, denoiser(self.critic, noisy, levels).clean
            scale = (sample - real).abs().mean(dim=(1, 2, 3, 4), keepdim=True).clamp_min(1e-6)
            target = sample - (fake - real) / scale
        return 0.5 * F.mse_loss(sample, target)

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

    def _generate(self, clips: Clips, rng: BatchRng) -> tuple[Denoiser, Prediction]:
        """Run the student from noise to a random step, which alone gets a gradient."""
        if self.config.rollout_frames is None:
            denoiser = self._after_real_chunks(clips, rng)
        else:
            denoiser = Rollout(self.student, self.sampler, clips, self.chunks, rng).denoise

        def predict(step: int) -> Prediction:
            return denoiser(self.student, noisy, noisy.new_full(noisy.shape[:2], self.sampler.levels[step]))

        noisy = rng.normal_like(clips.latents[:, -CHUNK_LATENTS * self.chunks :])
        last = int(rng.shared.integers(len(self.sampler.levels)))
        for step in range(last):
            with torch.no_grad():
                noisy = next_input(self.sampler, step, noisy, predict(step).clean, rng.normal_like(noisy))
        return denoiser, predict(last)

    def _renoise(self, sample: Tensor, rng: BatchRng) -> tuple[Tensor, Tensor]:
        shift = self.teacher.config.shift
        low, high = (shifted(level, 1 / shift) for level in _SCORED_LEVELS)
        levels = chunk_levels(shifted(low + (high - low) * rng.uniform(self.chunks), shift))[:, 1:]
        return add_noise(sample, rng.normal_like(sample), levels), levels

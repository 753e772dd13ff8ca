from types import SimpleNamespace

import pytest
import torch

from wantofight.models.keyboard import clip_key_windows
from wantofight.models.streaming import sample_chunk
from wantofight.training.clips import Clips
from wantofight.training.distillation import Distillation


def clips_of(random_keys, chunks, batch=1):
    torch.manual_seed(1)
    keys = torch.from_numpy(random_keys(batch, 8 * chunks))
    return Clips(torch.randn(batch, 1 + 2 * chunks, 8, 6, 8), keys, torch.randn(batch, 2, 4, 12))


@torch.no_grad()
@pytest.mark.parametrize(
    "settings", [[], ["sampler.cached_step=0"], ["sampler.cached_step=3", "sampler.renoise=false"]]
)
def test_every_network_continues_a_rollout_as_it_would_in_play(make_streamer, random_keys, smoke_params, settings):
    # Each block looks two chunks further back, so only several show a context that was cut short.
    streamer = make_streamer("transformer.blocks=3", "transformer.weigh_input=true", *settings)
    clips, frame = clips_of(random_keys, 7), torch.randint(256, (1, 48, 64, 3), dtype=torch.uint8)
    clips.latents[:, :1] = streamer.codec.encode(frame[:, None])
    # Every chunk and step gets this noise, so the order of the draws does not matter.
    noise = torch.randn(1, 2, 8, 6, 8)
    state, played = streamer.begin(frame, clips.identities, [0]), []
    cache = state.cache
    for windows in clip_key_windows(clips.keys)[:, 1:].split(2, dim=1):
        clean, cached, _ = sample_chunk(
            streamer.transformer, streamer.sampler, torch.stack([noise] * 4), windows, state.conditioning, cache, None
        )
        played.append(clean)
        cache = cache.push(cached)

    config = smoke_params("distill.frames=17", "distill.rollout_frames=57").distill
    objective = Distillation(
        streamer.transformer, SimpleNamespace(sample=lambda *_: clips), config, streamer.sampler, 0
    )
    rng = SimpleNamespace(
        normal_like=lambda like: noise.repeat(1, like.shape[1], 1, 1, 1)[:, : like.shape[1]],
        shared=SimpleNamespace(integers=lambda *bounds: bounds[-1] - 1),
    )
    denoiser = objective._denoiser(clips, rng)
    sample = denoiser(objective.student, *objective._last_input(denoiser, clips, rng)).clean
    torch.testing.assert_close(sample, torch.cat(played[-2:], dim=1), atol=1e-4, rtol=1e-4)

    def estimate(model):
        return denoiser(model, sample, torch.full((1, 4), 0.5)).clean

    torch.testing.assert_close(estimate(objective.teacher), estimate(objective.student))


def test_only_plain_dmd_reads_real_frames_after_the_first(make_streamer, random_keys, smoke_params):
    def loss(rollout, spoil):
        def sample(rng, chunks):
            clips = clips_of(random_keys, chunks, 2)
            clips.latents[:, 1:] += spoil
            return clips

        params = smoke_params(f"distill.rollout_frames={rollout}")
        streamer = make_streamer()
        objective = Distillation(
            streamer.transformer, SimpleNamespace(sample=sample), params.distill, streamer.sampler, 0
        )
        rng = objective.rng(0)
        return objective.critic_loss(objective.load(rng, 0), rng).item()

    assert loss("null", 0) != loss("null", 1)
    assert loss(65, 0) == loss(65, 1)

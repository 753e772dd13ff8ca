from types import SimpleNamespace

import torch

from wantofight.models.keyboard import clip_key_windows
from wantofight.models.layout import continued, paired
from wantofight.training.clips import Clips
from wantofight.training.denoising import denoise
from wantofight.training.distillation import Distillation
from wantofight.training.draws import Draws
from wantofight.training.self_forcing import roll_out


def clips_of(random_keys, chunks, batch=1):
    torch.manual_seed(1)
    keys = torch.from_numpy(random_keys(batch, 8 * chunks))
    return Clips(torch.randn(batch, 1 + 2 * chunks, 8, 6, 8), keys, torch.randn(batch, 2, 4, 12))


@torch.no_grad()
def test_a_rollout_is_what_play_draws(make_streamer, random_keys):
    streamer, clips = make_streamer("transformer.weigh_input=true"), clips_of(random_keys, 6)
    frame = torch.randint(256, (1, 48, 64, 3), dtype=torch.uint8)
    clips.latents[:, :1] = streamer.codec.encode(frame[:, None])
    noise = (step for chunk in range(1, 7) for step in streamer.noise([3], chunk))
    latents = roll_out(
        streamer.transformer, streamer.sampler, clips, SimpleNamespace(normal_like=lambda _: next(noise))
    )
    state, played = streamer.begin(frame, clips.identities, [3]), []
    for keys in clips.keys.split(8, dim=1):
        frames, state = streamer.advance(state, keys)
        played.append(frames)
    assert (streamer.codec.decode(latents)[:, 1:].int() - torch.cat(played, dim=1)).abs().max() <= 1


@torch.no_grad()
def test_the_middle_of_a_match_is_denoised_as_in_the_whole_clip(make_streamer, random_keys):
    # One block sees two chunks back and no further, so cutting off what lies before changes nothing.
    model, clips = make_streamer("transformer.blocks=1").transformer, clips_of(random_keys, 4)
    outputs = []
    for layout in (paired(4), continued(2)):
        levels = torch.full((1, len(layout.times)), 0.3)
        outputs.append(denoise(model, clips, layout, clips.latents[:, layout.times], levels)[:, -4:])
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    assert clip_key_windows(clips.keys).shape[1] == 9


def test_only_plain_dmd_reads_real_frames_after_the_first(make_streamer, random_keys, smoke_params):
    def loss(rollout, spoil):
        def sample(draws, chunks):
            clips = clips_of(random_keys, chunks, 2)
            clips.latents[:, 1:] += spoil
            return clips

        params = smoke_params(f"distill.rollout_frames={rollout}")
        objective = Distillation(
            make_streamer().transformer, SimpleNamespace(sample=sample), params.distill, params.sampler, 0
        )
        return objective.critic_loss(Draws(0, "test", 0, range(2), torch.device("cpu"))).item()

    assert loss("null", 0) != loss("null", 1)
    assert loss(65, 0) == loss(65, 1)

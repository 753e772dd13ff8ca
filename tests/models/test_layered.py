import pytest
import torch
from torch.testing import assert_close

from wantofight.models.building import new_codec
from wantofight.models.codecs.layered.bounds import Bounds
from wantofight.models.codecs.layered.description import LONGEST_AGE, Description, ages_of
from wantofight.models.codecs.layered.windows import cut, put
from wantofight.models.layout import block_causal, paired
from wantofight.training.clips import Clips
from wantofight.training.codecs.layered.slips import with_slips
from wantofight.training.denoising import denoise
from wantofight.training.rng import BatchRng
from wantofight.training.self_forcing import Rollout

CHUNKS = 6


@pytest.fixture
def played(make_streamer, random_keys, arena, monkeypatch):
    """A match on random weights whose gauges move often, with its latents and its one step's noise."""
    streamer = make_streamer(
        "sampler.levels=[1.0]", "sampler.cached_step=0", "transformer.weigh_input=false", layered=True
    )
    monkeypatch.setattr("wantofight.models.codecs.layered.tokens._STILL_LOGIT", 3.5)
    frame, keys = torch.from_numpy(arena.reset(0).frame[None]), torch.from_numpy(random_keys(1, 8 * CHUNKS))
    identities = torch.randn(1, 2, 4, 12)
    state, latents = streamer.begin(frame, identities, [0]), [streamer.codec.encode(frame[:, None], identities)]
    for rows in keys.split(8, dim=1):
        state = streamer.advance(state, rows)[1]
        latents.append(streamer.codec.last_chunk(state.history))
    noise = [streamer.noise([0], 1 + chunk)[0] for chunk in range(CHUNKS)]
    return streamer, Clips(torch.cat(latents, dim=1).detach(), keys, identities), noise


@torch.no_grad()
@pytest.mark.parametrize("pattern", [block_causal, paired])
def test_training_gives_each_chunk_what_play_gave_it(played, pattern):
    streamer, clips, noise = played
    layout, noisy = pattern(CHUNKS), torch.cat([clips.latents[:, :1], *noise], dim=1)
    levels = (layout.times > 0).float()[None]
    clean = denoise(streamer.transformer, clips, layout, noisy[:, layout.times], levels)
    assert_close(clean[:, -2 * CHUNKS :], clips.latents[:, 1:], atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_self_forcing_continues_a_layered_match_as_play_does(played):
    streamer, clips, noise = played
    rng, left = BatchRng(0, "test", 0, range(1), torch.device("cpu")), iter(noise)
    rng.normal_like = lambda _: next(left)
    first_frame_alone = clips._replace(latents=clips.latents * (torch.arange(1 + 2 * CHUNKS) == 0)[:, None, None, None])
    rollout = Rollout(streamer.transformer, streamer.sampler, first_frame_alone, 2, rng)
    clean = rollout.denoise(streamer.transformer, torch.cat(noise[-2:], dim=1), torch.ones(1, 4))
    assert_close(clean, clips.latents[:, -4:], atol=1e-3, rtol=1e-3)


def test_a_generated_gauge_moves_on_or_starts_again_and_knows_its_age(played):
    drawn = Description.unpack(played[1].latents)
    steps = drawn.levels.diff(dim=1)
    assert (steps > 0).sum() > 5 and (steps == 0).sum() > 5
    assert ((steps >= 0) | (drawn.levels[:, 1:] == 0)).all()
    assert torch.equal(drawn.levels, drawn.levels.round())
    assert torch.equal(drawn.ages, ages_of(drawn.levels, drawn.levels[:, :1], drawn.ages[:, :1]))


@pytest.mark.parametrize("seed", range(5))
def test_an_age_counts_the_frames_since_a_change(seed):
    generator = torch.Generator().manual_seed(seed)
    levels = (torch.rand(200, 1, generator=generator) < 0.02).cumsum(dim=0)
    level, age, expected = 0, 10, []
    for now in levels[:, 0].tolist():
        level, age = now, min(age + 1, LONGEST_AGE) if now == level else 0
        expected.append(age)
    assert ages_of(levels, torch.zeros(1, 1), torch.full((1, 1), 10))[:, 0].tolist() == expected


def test_the_chunk_before_is_shaken_and_may_lack_a_sign_or_a_new_round():
    levels = torch.tensor([3.0] * 8 + [12] * 6 + [0] * 6)[:, None].expand(60, 20, 4)
    ages = ages_of(levels[:, 4:], levels[:, :1], 5 + 0 * levels[:, :1])
    fighters, ages = torch.zeros(60, 20, 2, 14), torch.cat([5 + 0 * levels[:, :4], ages], dim=1)
    real = Description(fighters[..., :2], fighters[..., 2:], (levels == 12).float(), levels, ages)
    slipped = Description.unpack(with_slips(real.pack(), BatchRng(0, "test", 0, range(60), torch.device("cpu"))))
    assert slipped.places.all() and slipped.poses.all()
    assert torch.equal(slipped.levels[:, :14], levels[:, :14]) and torch.equal(slipped.ages[:, :14], ages[:, :14])
    ends = zip(slipped.levels[:, -1].flatten().tolist(), slipped.ages[:, -1].flatten().tolist(), strict=True)
    assert set(ends) == {(0, 5), (12, 11)}
    assert set(slipped.scene[:, 10].round().flatten().tolist()) == {0, 1}


def test_a_sprite_keeps_its_mass_and_has_its_middle_at_its_place_between_pixels():
    sprite, place = torch.ones(1, 8, 16), torch.tensor([20.25, 30.5])
    frame = put(sprite, place, (64, 48))[0]
    middle = [profile @ (torch.arange(len(profile)) + 0.5) / 128 for profile in (frame.sum(dim=0), frame.sum(dim=1))]
    assert_close(torch.stack(middle), place)
    picture = torch.rand(3, 48, 64)
    assert torch.equal(cut(picture, torch.tensor([20.0, 30.0]), (16, 8)), picture[:, 26:34, 12:28])


@torch.no_grad()
@pytest.mark.parametrize("size", ["[64,48]", "[128,96]", "[72,40]"])
def test_streamed_frames_equal_the_whole_clip_at_any_size(smoke_params, size):
    params = smoke_params(f"game.size={size}")
    codec, identities = new_codec(params.codec_model, params.game.size), torch.randn(1, 2, 4, 12)
    frames = torch.randint(256, (1, 17, *params.game.size[::-1], 3), dtype=torch.uint8)
    latents = codec.encode(frames, identities)
    history, parts = codec.begin(latents[:, :1], identities), []
    for chunk in latents[:, 1:].split(2, dim=1):
        part, history = codec.stream(chunk, history)
        parts.append(part)
    whole = codec.decode(latents, identities)
    assert whole.shape == frames.shape
    assert (torch.cat(parts, dim=1).int() - whole[:, 1:]).abs().max() <= 1


def test_a_match_cannot_drift_beyond_the_places_scenes_and_levels_that_were_seen():
    bounds, latents = Bounds(), 10 * torch.randn(2, 2, 160, 1, 1, generator=torch.Generator().manual_seed(0))
    rising = torch.arange(8.0)[:, None].expand(2, 8, 4)
    conditioning = Description.unpack(latents)._replace(levels=rising)
    bounds.fill(corners=torch.tensor([[-3.0, 0], [3, 1]]), scenes=torch.eye(4), tops=torch.tensor([9, 5, 0, 0]))
    kept = Description.unpack(bounds.keep_within(conditioning.pack(), torch.zeros_like(latents)))
    assert kept.places.flatten(0, 2).amax(dim=0).tolist() == [3, 1] and kept.places[..., 1].min() == 0
    assert torch.cdist(kept.scene, torch.eye(4)).amin(dim=-1).max() < 0.07
    assert torch.equal(kept.poses, conditioning.poses)
    assert (kept.levels[0, -1].tolist(), kept.ages[0, -1].tolist()) == ([7, 5, 0, 0], [0, 2, 8, 8])


def test_gauges_that_always_start_again_together_do_so_in_a_match():
    bounds, blank = Bounds(), Description.unpack(torch.zeros(1, 2, 160, 1, 1))
    bounds.fill(together=torch.block_diag(torch.ones(2, 2), torch.eye(2)))
    levels = torch.full((1, 8, 4), 5.0)
    before = blank._replace(levels=levels).pack()
    levels[0, 3:, 1] = 0
    kept = Description.unpack(bounds.keep_within(blank._replace(levels=levels).pack(), before)).levels
    assert kept[0].tolist() == [[5, 5, 5, 5]] * 3 + [[0, 0, 5, 5]] * 5

from functools import partial
from itertools import groupby

import pytest
import torch
from torch.testing import assert_close

from wantofight.models.building import new_codec
from wantofight.models.codecs.layered.bounds import Bounds
from wantofight.models.codecs.layered.description import LONGEST_AGE, Description, ages_of
from wantofight.models.codecs.layered.events import Events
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
    monkeypatch.setattr("wantofight.models.codecs.layered.events._STILL_LOGIT", 3.5)
    # Play wraps the beat and rounds the camera to one that was seen. Training's latents need neither.
    streamer.codec.backdrop.fill(loop=torch.zeros(100))
    for part in streamer.transformer.layers.scene_head.parameters():
        part.data[4::5] = 0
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
    clean = denoise(streamer.transformer, clips, layout, noisy[:, layout.times], levels).clean
    assert_close(clean[:, -2 * CHUNKS :], clips.latents[:, 1:], atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_self_forcing_continues_a_layered_match_as_play_does(played):
    streamer, clips, noise = played
    rng, left = BatchRng(0, "test", 0, range(1), torch.device("cpu")), iter(noise)
    rng.normal_like = lambda _: next(left)
    first_frame_alone = clips._replace(latents=clips.latents * (torch.arange(1 + 2 * CHUNKS) == 0)[:, None, None, None])
    rollout = Rollout(streamer.transformer, streamer.sampler, first_frame_alone, 2, rng)
    clean = rollout.denoise(streamer.transformer, torch.cat(noise[-2:], dim=1), torch.ones(1, 4)).clean
    assert_close(clean, clips.latents[:, -4:], atol=1e-3, rtol=1e-3)


def test_a_generated_gauge_moves_on_or_starts_again_and_knows_its_age(played):
    drawn = Description.unpack(played[1].latents)
    steps = drawn.levels.diff(dim=1)
    assert (steps > 0).sum() > 5 and (steps == 0).sum() > 5
    assert ((steps >= 0) | (drawn.levels[:, 1:] == 0)).all()
    assert torch.equal(drawn.levels, drawn.levels.round())
    assert torch.equal(drawn.ages, ages_of(drawn.levels, drawn.levels[:, :1], drawn.ages[:, :1]))


def test_a_projectile_keeps_its_heading_and_does_not_flicker_within_a_chunk():
    blank, generator = Description.unpack(torch.zeros(1, 1, 192, 1, 1)), torch.Generator().manual_seed(0)
    last = Description._make(part[:, None, :1].expand(300, 2, *part[:, :1].shape[1:]) for part in blank)
    last = last._replace(
        headings=torch.randint(-1, 2, (300, 1, 1, 2, 1), generator=generator).expand(-1, 2, -1, -1, -1)
    )
    events = Events.of(torch.zeros(300, 2, 4, 64), 8 * torch.randn(300, 2, 4, 2, 5, generator=generator), last)
    headings = events.projectiles(last, torch.tensor([False, True])[:, None, None])[1].flatten(1, 2)
    lives = torch.cat([last.headings[:, 0], headings], dim=1)[..., 0].mT.flatten(0, 1).tolist()
    stories = {tuple(heading for heading, _ in groupby(life)) for life in lives}
    assert stories == {(0,), *(story for way in (-1, 1) for story in [(way,), (way, 0), (0, way), (0, way, 0)])}


@torch.no_grad()
def test_some_frames_of_a_chunk_are_those_frames_of_it(played):
    streamer, clips, _ = played
    history = streamer.codec.begin(clips.latents[:, :1], clips.identities)
    (whole, after), (some, also) = (
        stream(clips.latents[:, 1:3], history)
        for stream in (streamer.codec.stream, partial(streamer.codec.stream_some, shown=[3, 7]))
    )
    assert (whole[:, [3, 7]].int() - some).abs().max() <= 1
    assert torch.equal(after[1], also[1])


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
    blank, ages = Description.unpack(torch.zeros(60, 5, 192, 1, 1)), torch.cat([5 + 0 * levels[:, :4], ages], dim=1)
    real = blank._replace(scene=(levels == 12).float(), levels=levels, ages=ages)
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
    assert_close(cut(picture[None], torch.tensor([[20.0, 30.0]]), (16, 8))[0], picture[:, 26:34, 12:28])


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
    bounds, latents = Bounds(), 10 * torch.randn(2, 2, 192, 1, 1, generator=torch.Generator().manual_seed(0))
    rising = torch.arange(8.0)[:, None].expand(2, 8, 4)
    conditioning = Description.unpack(latents)._replace(levels=rising)
    bounds.fill(corners=torch.tensor([[-3.0, 0], [3, 1]]), scenes=torch.eye(4), tops=torch.tensor([9, 5, 0, 0]))
    kept = bounds.keep_within(conditioning, Description.unpack(torch.zeros_like(latents)))
    on_screen = kept.places - kept.view
    assert on_screen.flatten(0, 2).amax(dim=0).tolist() == pytest.approx([3, 1]) and on_screen[..., 1].min() == 0
    assert 10 < (kept.flights - kept.view)[..., :1][kept.headings != 0].abs().max() < 18
    assert torch.cdist(kept.scene, torch.eye(4)).amin(dim=-1).max() < 0.07
    assert torch.equal(kept.poses, conditioning.poses)
    assert (kept.levels[0, -1].tolist(), kept.ages[0, -1].tolist()) == ([7, 5, 0, 0], [0, 2, 8, 8])


def test_gauges_that_always_start_again_together_do_so_in_a_match():
    bounds, blank = Bounds(), Description.unpack(torch.zeros(1, 2, 192, 1, 1))
    bounds.fill(together=torch.block_diag(torch.ones(2, 2), torch.eye(2)))
    levels = torch.full((1, 8, 4), 5.0)
    before = blank._replace(levels=levels.clone())
    levels[0, 3:, 1] = 0
    kept = bounds.keep_within(blank._replace(levels=levels), before).levels
    assert kept[0].tolist() == [[5, 5, 5, 5]] * 3 + [[0, 0, 5, 5]] * 5

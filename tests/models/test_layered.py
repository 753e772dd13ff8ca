from functools import partial

import pytest
import torch
from torch.testing import assert_close

from wantofight.models.codecs.layered.choices import PoseChoice
from wantofight.models.codecs.layered.description import LONGEST_AGE, Description, ages_of
from wantofight.models.layout import block_causal, paired
from wantofight.training.clips import Clips
from wantofight.training.codecs.layered import sheets
from wantofight.training.codecs.layered.cutouts import premultiplied
from wantofight.training.denoising import denoise
from wantofight.training.rng import BatchRng
from wantofight.training.self_forcing import Rollout

CHUNKS = 6


@pytest.fixture
def played(make_streamer, random_keys, arena):
    """A match on random weights whose displays change often, with its latents and its one step's noise."""
    streamer = make_streamer(layered=True)
    frame, keys = torch.from_numpy(arena.reset(0).frame[None]), torch.from_numpy(random_keys(1, 8 * CHUNKS))
    identities = torch.randn(1, 2, 4, 12)
    state, latents = streamer.begin(frame, identities, [0]), [streamer.codec.encode(frame[:, None], identities)]
    for rows in keys.split(8, dim=1):
        state = streamer.advance(state, rows)[1]
        latents.append(state.history[0])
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


def test_a_generated_match_shows_only_poses_and_pictures_that_exist_and_knows_their_ages(played):
    drawn, codec = Description.unpack(played[1].latents), played[0].codec
    changes = drawn.pictures.diff(dim=1) != 0
    assert changes[..., :2].sum() > 5 and (~changes[..., :2]).sum() > 5 and not changes[..., 2:].any()
    assert set(drawn.pictures.unique().tolist()) <= set(range(9))
    assert len(shown := set(drawn.poses.unique().tolist())) > 3 and shown <= set(range(11))
    embeddings = codec.fighters.embeddings[(drawn.rows * codec.fighters.poses + drawn.poses[..., :2]).long()]
    assert torch.equal(drawn.ages[:, 4:], ages_of(embeddings[:, 3:], drawn.pictures[:, 3:], drawn.ages[:, :1]))


@torch.no_grad()
def test_some_frames_of_a_chunk_are_those_frames_of_it(played):
    streamer, clips, _ = played
    history = streamer.codec.begin(clips.latents[:, :1], clips.identities)
    whole, some = (
        stream(clips.latents[:, 1:3], history)[0]
        for stream in (streamer.codec.stream, partial(streamer.codec.stream_some, shown=[3, 7]))
    )
    assert (whole[:, [3, 7]].int() - some).abs().max() <= 1


@pytest.mark.parametrize("seed", range(5))
def test_an_age_counts_the_frames_since_a_change(seed):
    pictures = (torch.rand(400, 1, generator=torch.Generator().manual_seed(seed)) < 0.01).cumsum(dim=0)
    before, age, expected = int(pictures[0]), 10, []
    for now in pictures[1:, 0].tolist():
        before, age = now, min(age + 1, LONGEST_AGE) if now == before else 0
        expected.append([age, age])
    poses = torch.eye(2)[pictures % 2]
    assert ages_of(poses, pictures, torch.full((1, 2), 10)).tolist() == expected


def test_perturbing_moves_places_and_may_forget_the_past_but_changes_no_pose(played):
    real = Description.unpack(played[1].latents.expand(40, -1, -1, -1, -1))
    real = real._replace(ages=real.ages + 60)
    rng = BatchRng(0, "test", 0, range(40), torch.device("cpu"))
    moved = Description.unpack(played[0].transformer.tokens.perturb(real.pack(), rng))
    assert 0.5 < (moved.places - real.places).abs().max() < 6
    assert set(moved.ages[:, 0].unique().tolist()) == {0, 60}
    assert torch.equal(moved.poses, real.poses)


def test_in_some_chunks_of_a_perturbed_clip_the_displays_stay_as_they_were_and_grow_older(played):
    real = Description.unpack(played[1].latents.expand(80, -1, -1, -1, -1))
    rng = BatchRng(0, "test", 0, range(80), torch.device("cpu"))
    seen = Description.unpack(played[0].transformer.tokens.perturb(real.pack(), rng))
    # The last frame of each chunk, after the first frame's.
    pictures, shown, ages = real.pictures[:, 3::8], seen.pictures[:, 3::8], seen.ages[:, 3::8, 2:]
    missed = (shown != pictures).any(dim=2)[:, 1:]
    assert torch.equal(shown[:, 0], pictures[:, 0]) and 0.12 < missed.float().mean() < 0.28
    assert torch.equal(shown[:, 1:][missed], pictures[:, :-1][missed])
    assert torch.equal(ages[:, 1:][missed], 8 + real.ages[:, 3::8, 2:][:, :-1][missed])


@pytest.mark.parametrize(("unseen", "chosen"), [(0.3, 1), (0.45, 1), (0.55, 0)])
def test_a_fighter_is_left_out_only_if_that_is_likelier_than_all_its_poses(unseen, chosen):
    chances = torch.tensor([unseen, *[(1 - unseen) / 20] * 20])
    chances[1] += 0.001
    logits = chances.log() + torch.tensor([[-200], [0], [200]])
    assert PoseChoice(21, 8).choose(logits, None).tolist() == [chosen] * 3


@torch.no_grad()
@pytest.mark.parametrize(("size", "seed"), [("[64,48]", 0), ("[128,96]", 1), ("[72,40]", 2)])
def test_what_the_codec_draws_it_reads_back(make_streamer, size, seed):
    codec, random = make_streamer(f"game.size={size}", layered=True).codec, torch.Generator().manual_seed(seed)
    count, rows = 30, torch.tensor([2, 0])
    whole = partial(torch.randint, generator=random)
    blank = Description.of(torch.zeros(count, codec.config.channels // 4))
    poses, camera = whole(1, 11, (count, 4)) * torch.tensor([1, 1, 0, 0]), whole(9, (count, 1)) / 2
    corners = whole(3, 18, (count, 2, 2)) + torch.tensor([[0, 0], [28, 0]])
    places = corners + codec.fighters.origins[rows * codec.fighters.poses + poses[:, :2]]
    real = blank._replace(
        poses=poses.float(),
        rows=rows.expand(count, -1).float(),
        stage=whole(2, (count, 1)).float(),
        camera=camera,
        pictures=whole(9, blank.pictures.shape) * (torch.arange(blank.pictures.shape[1]) < 2).float(),
    )
    real = real._replace(places=places.repeat(1, 2, 1) + real.scroll)
    read = codec.describe(codec.draw(real.side_by_side()), rows)
    for part in ("stage", "camera", "pictures"):
        assert torch.equal(getattr(read, part), getattr(real, part))
    # Noise is the hardest sprite to find coarsely, since all of them blur to grey.
    right = (read.poses == real.poses)[:, :2] & ((read.places - real.places).abs().amax(dim=-1) < 0.01)[:, :2]
    assert right.float().mean() > 0.8


def test_a_mirrored_clip_is_drawn_as_its_reflection_and_its_keys_go_the_other_way(make_streamer, random_keys):
    streamer = make_streamer(layered=True)
    codec, mirror = streamer.codec, streamer.transformer.tokens.mirror
    sprites = premultiplied(torch.randint(256, (4, 11, 11, 3), dtype=torch.uint8), torch.rand(4, 11, 11) < 0.6).float()
    sheets.fill(codec.fighters, [torch.cat([sprites, sprites.flip(2)])], 1)
    codec.fighters.origins += torch.randint(-2, 3, codec.fighters.origins.shape)
    codec.backdrop.colours.zero_()
    codec.displays.pictures.zero_()
    mirror.adopt(codec)
    real = Description.of(torch.zeros(1, 8, codec.config.channels // 4))
    poses = torch.arange(1, 9)[None, :, None] * torch.tensor([1, 0, 0, 0])
    real = real._replace(poses=poses.float(), places=codec.fighters.origins[poses] + torch.tensor([9, 20]))
    keys = torch.from_numpy(random_keys(1, 8))
    latents, reflected = mirror.reflect(real.pack(), keys)
    drawn = codec.draw(Description.unpack(latents)._replace(stage=real.stage).side_by_side()[0])
    assert torch.equal(drawn, codec.draw(real.side_by_side()[0]).flip(2)) and drawn.any()
    assert torch.equal(reflected[..., [0, 3, 2, 1, 4, 5, 6, 7]], keys)


@pytest.mark.parametrize(("push", "bounds"), [(-100, [0, 0, 0]), (100, [4, 63, 47])])
def test_a_match_stays_within_what_the_codec_can_encode(make_streamer, arena, push, bounds):
    streamer = make_streamer(layered=True)
    torch.nn.init.constant_(streamer.transformer.tokens.fighter_head.bias, push)
    state = streamer.begin(torch.from_numpy(arena.reset(0).frame[None]), torch.randn(1, 2, 4, 12), [0])
    drawn = Description.unpack(streamer.advance(state, state.recent_keys)[1].history[0])
    assert [part.unique().item() for part in (drawn.camera, *(drawn.places - drawn.scroll).unbind(-1))] == bounds


def test_one_fighter_is_lost_until_the_end_of_a_share_of_the_clips_and_nothing_else_changes(played):
    streamer, clips, _ = played
    real = Description.unpack(clips.latents.expand(400, -1, -1, -1, -1))
    real = real._replace(poses=real.poses + 1)
    rng = BatchRng(0, "test", 0, range(400), torch.device("cpu"))
    seen = Description.unpack(streamer.transformer.tokens.lose(real.pack(), 0.3, rng))
    lost = seen.poses == 0
    assert lost[:, -1].sum(dim=1).max() == 1 and not lost[..., 2:].any() and (lost.int().diff(dim=1) >= 0).all()
    assert lost[:, -1, :2].float().mean(dim=0).tolist() == pytest.approx([0.15, 0.15], abs=0.06)
    assert torch.equal(seen.places[~lost], real.places[~lost]) and torch.equal(seen.pictures, real.pictures)
    assert (seen.places - real.places)[lost].abs().mean() > 5

"""Telemetry is the oracle here. The codec is given frames and keys."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from wantofight import WanToFightError, open_game
from wantofight.collectors.bots.controllers import bot
from wantofight.collectors.bots.moves import EVERY_MOVE, random_match
from wantofight.episodes.keys import Key, cancel_opposites
from wantofight.models.codecs.displays import Displays
from wantofight.models.codecs.layered.codec import LayeredCodec
from wantofight.models.codecs.layered.description import Description
from wantofight.models.codecs.layered.sheet import Sheet
from wantofight.models.identity import players_of
from wantofight.training.codecs.displays import Changes, find_displays
from wantofight.training.codecs.footage import Take, read_footage, thinned
from wantofight.training.codecs.layered.audit import audit
from wantofight.training.codecs.layered.cameras import find_cameras
from wantofight.training.codecs.layered.fitting import Fitting
from wantofight.training.codecs.layered.origins import fit_origins
from wantofight.training.latent_clips import LatentClips
from wantofight.training.latents import encode_episodes
from wantofight.training.loop import train
from wantofight.training.rng import BatchRng

SIZE = (64, 48)
CAST = ["cinder", "rivet", "moss-alt"]


def play(game, seed, rows=640):
    random = np.random.default_rng(seed)
    start = game.reset(seed, characters=list(random.permutation(CAST)[:2]))
    bots, frames, keys, states = [bot(game, player, random) for player in range(2)], [start.frame], [], [game.telemetry]
    cameras = [game._state.fight.camera]
    while len(keys) < rows and not game.telemetry.round_over:
        keys.append(cancel_opposites(np.stack([next(player) for player in bots])))
        frames.append(game.step(keys[-1]))
        states.append(game.telemetry)
        cameras.append(game._state.fight.camera)
    frames, count = torch.from_numpy(np.stack(frames)), len(keys) // 8
    health = torch.tensor([[player.health for player in state.players] for state in states])
    held = torch.from_numpy(np.stack(keys[: 8 * count])).unflatten(0, (-1, 8)).float().mean(dim=1)
    hurt, names = (health[::8].diff(dim=0) < 0).any(dim=1), tuple(player.name for player in start.players)
    return SimpleNamespace(
        take=Take(frames[::8][:-1], frames[::8][1:], held, hurt, names, "train"),
        frames=frames,
        health=health,
        cameras=torch.tensor(cameras),
        centres=torch.tensor([[player.centre for player in state.players] for state in states]),
        rows=torch.tensor([CAST.index(name) for name in names]),
    )


@pytest.fixture(scope="module", params=["street", "tournament"])
def learnt(request, smoke_params, tmp_path_factory):
    """The street has idle animation, shared skin, shadows and two backdrops. The other scrolls, and has projectiles."""
    with open_game("arena", SIZE, request.param) as game:
        rounds = [play(game, seed) for seed in range(22)]
    params = smoke_params("codec.steps=200", "codec.batch=48")
    torch.manual_seed(0)
    codec, identities = LayeredCodec(params.codec_model, SIZE), {name: torch.randn(4, 64) for name in CAST}
    checkpoints = tmp_path_factory.mktemp("checkpoints")
    fitting = Fitting(codec, [each.take for each in rounds[2:]], identities)
    fitting.run(params.codec, 0, lambda objective: train(objective, checkpoints, lambda *_: None))
    held_out = [(each, codec.describe(each.frames, each.rows)) for each in rounds[:2]]
    return SimpleNamespace(codec=codec, stage=request.param, takes=[each.take for each in rounds], held_out=held_out)


def test_each_player_s_own_fighter_is_found(learnt):
    for real, described in learnt.held_out:
        apart = ((described.places[:, :2] - described.scroll)[..., 0] - real.centres[..., 0]).abs()
        assert (apart < 5).float().mean() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_origins_are_found_from_the_smoothness_of_a_path_that_also_leaps(seed):
    torch.manual_seed(seed)
    sheet, frames = Sheet(8, SIZE), 3000
    sheet.fill(origins=torch.zeros(16, 2))
    path = (0.05 * torch.randn(frames, 2, 2)).cumsum(dim=0).cumsum(dim=0)
    path += (30 * (torch.rand(frames, 2, 2) < 0.02)).cumsum(dim=0)
    poses, errors = torch.randint(8, (frames // 3, 2)).repeat_interleave(3, dim=0), 4 * torch.randn(2, 8, 2)
    # Pose 0 is not shown, so its place says nothing.
    places = (path + errors[[0, 1], poses]) * (poses > 0)[..., None]
    rows = torch.tensor([0.0, 1]).expand(frames, -1)
    fit_origins(sheet, [Description.of(torch.zeros(frames, 21))._replace(places=places, poses=poses, rows=rows)])
    left = (errors + sheet.origins.view(2, 8, 2))[:, 1:]
    assert (left - left.mean(dim=1, keepdim=True)).abs().max() < 0.25


def test_held_out_frames_are_drawn_far_better_than_by_the_backdrop(learnt):
    codec = learnt.codec
    for real, described in learnt.held_out:
        drawn = codec.draw(described.side_by_side()), codec.backdrop.draw(codec.backdrop.locate(real.frames))
        ours, bare = ((frames.float() - real.frames).square().mean() for frames in drawn)
        assert ours < bare / 5


def test_a_fighter_is_seldom_lost_beside_the_other(learnt):
    for real, described in learnt.held_out:
        near = real.centres[..., 0].diff(dim=1)[:, 0].abs() < 12
        assert near.sum() > 40 and (described.poses[near, :2] == 0).any(dim=1).float().mean() < 0.05


def test_a_display_changes_at_the_blows(learnt):
    for real, described in learnt.held_out:
        hurt = (real.health.diff(dim=0) < 0).any(dim=1)
        assert (described.pictures.diff(dim=0) != 0).any(dim=1)[hurt].float().mean() > 0.8


@pytest.mark.parametrize("learnt", ["tournament"], indirect=True)
def test_a_crowd_that_moves_as_it_scrolls_is_neither_a_display_nor_an_effect(learnt):
    for _, described in learnt.held_out:
        # The clock changes in one frame of 30, and a projectile flies in about one of 5.
        assert (described.pictures.diff(dim=0) != 0).any(dim=1).float().mean() < 0.1
        assert (described.poses[:, 2:] > 0).float().mean() < 0.2


def test_only_a_stage_that_has_them_gets_a_camera_or_a_second_backdrop(learnt):
    stages, views = len(learnt.codec.backdrop.sources), len(learnt.codec.backdrop.cameras)
    assert (stages, views) == (2, 2) if learnt.stage == "street" else stages == 1 and views > 10


def test_the_camera_is_the_game_s_own_but_for_where_it_counts_from(learnt):
    real = torch.cat([real.cameras for real, _ in learnt.held_out])
    apart = torch.cat([described.camera[:, 0] for _, described in learnt.held_out]) - real
    assert (len(real.unique()) > 10) == (learnt.stage == "tournament")
    assert ((apart - apart.median()).abs() <= 0.5).float().mean() > 0.95


def test_a_saved_codec_draws_the_same(learnt):
    (codec := LayeredCodec(learnt.codec.config, SIZE)).load_state_dict(learnt.codec.state_dict())
    real, described = learnt.held_out[0]
    assert torch.equal(codec.describe(real.frames[:40], real.rows).side_by_side(), described.side_by_side()[:40])


def test_all_stays_as_it_was_while_the_screen_shakes(learnt):
    real, _ = learnt.held_out[0]
    frames = real.frames[100:104].clone()
    frames[2] = frames[2].roll(5, 0)
    described = learnt.codec.describe(frames, real.rows)
    assert torch.equal(described.places[2], described.places[1])
    assert torch.equal(described.pictures[2], described.pictures[1])


def test_the_audit_passes_it_and_saves_real_frames_beside_redrawn_ones(learnt, tmp_path):
    found = audit(learnt.codec, learnt.takes[:6], CAST, learnt.takes[6:])
    found.require(tmp_path / "sheet.png")
    found.save(tmp_path / "sheet.png")
    assert Image.open(tmp_path / "sheet.png").size == (8 * 64, 4 * 48)
    assert min(found.figures()[f"{kind}/{name}"] for kind in ("fighter_drawn", "follows_keys") for name in CAST) > 0.75


def test_the_audit_does_not_ask_a_fighter_to_follow_its_keys_while_the_other_pushes_it(learnt):
    with open_game("arena", SIZE, learnt.stage) as game:
        frames, keys = [game.reset(0, characters=CAST[:2]).frame], np.zeros((2, 8), bool)
        left = int(np.argmin([player.centre[0] for player in game.telemetry.players]))
        keys[left, Key.RIGHT] = True
        frames += [game.step(keys) for _ in range(120)]
    frames, held = torch.from_numpy(np.stack(frames)), torch.zeros(113, 2, 8)
    held[:, left, Key.RIGHT] = held[:, 1 - left, Key.LEFT] = 1
    cases = audit(learnt.codec, [Take(frames[:-8], frames[8:], held, held[:, 0, 0] > 1, CAST[:2], "train")], CAST).cases
    pushed = learnt.codec.describe(frames, torch.arange(2)).places[:, 1 - left, 0]
    assert len(cases[f"follows_keys/{CAST[left]}"]) and cases[f"follows_keys/{CAST[left]}"].all()
    assert len(cases[f"follows_keys/{CAST[1 - left]}"]) < (pushed[8:] - pushed[:-8] >= 1).sum() / 5


@pytest.mark.parametrize("fault", ["loses the fighter 'rivet'", "loses health", "cannot tell"])
def test_the_audit_stops_a_codec_that_has_lost_something(learnt, tmp_path, fault):
    (codec := LayeredCodec(learnt.codec.config, SIZE)).load_state_dict(learnt.codec.state_dict())
    takes, poses = learnt.takes[:8], codec.fighters.poses
    if fault == "loses health":
        codec.displays.pictures[:] = 0
    elif fault == "cannot tell":
        takes = [take._replace(keys=take.keys.flip(1)) for take in learnt.takes * 3]
    else:
        codec.fighters.colours[poses : 2 * poses] = 0
    found = audit(codec, takes, CAST)
    with pytest.raises(WanToFightError, match="--profile blocks"):
        found.require(tmp_path / "sheet.png")
    kind = {"loses health": "health_drawn", "cannot tell": "follows_keys/"}.get(fault, "fighter_drawn/rivet")
    found = found._replace(cases={name: cases for name, cases in found.cases.items() if name.startswith(kind)})
    with pytest.raises(WanToFightError, match=fault):
        found.require(tmp_path / "sheet.png")


@pytest.mark.parametrize("seed", range(3))
def test_a_bar_that_refills_is_one_display_and_two_digits_are_two(seed):
    """A dot flies by too, and is none."""
    random, count = torch.Generator().manual_seed(seed), 900
    level, first, second = (torch.randint(most, (count,), generator=random) for most in (13, 10, 10))
    glyphs = torch.rand(10, 15, generator=random) < 0.5
    dots = torch.randint(20, (count, 1), generator=random) == torch.arange(20)
    lit = torch.cat([level[:, None] > torch.arange(12), glyphs[first], glyphs[second], dots], dim=1)
    frames, kept = (200 * lit[..., None]).expand(-1, -1, 3).byte(), (torch.arange(62) < 42).expand(count, -1)
    parts = (part.split(300) for part in (frames, lit, kept, torch.ones_like(lit)))
    find_displays([Changes(*take) for take in zip(*parts, strict=True)], displays := Displays(8, (62, 1)))
    found = sorted(sorted(displays.pixels[displays.owners == owner].tolist()) for owner in displays.owners.unique())
    assert found == [list(range(12)), list(range(12, 27)), list(range(27, 42))]
    pictures = displays.read(displays.votes(displays.numbers(frames[:, None], lit[:, None]), torch.zeros(count, 1, 62)))
    assert torch.equal(displays.paint(torch.zeros(count, 62, 3), pictures)[:, :42], frames[:, :42].float())


def test_a_camera_is_found_to_half_a_pixel_with_far_rows_that_go_slower():
    random = torch.Generator().manual_seed(0)
    stage = torch.randint(256, (24, 80, 3), generator=random).repeat_interleave(3, dim=1).float()
    cameras, rates = torch.randint(60, (200,), generator=random), torch.arange(24) // 12 + 1
    columns = (cameras[:, None] * rates // 2)[..., None] + torch.arange(128)
    frames = stage[torch.arange(24)[:, None], columns].unflatten(2, (64, 2)).mean(dim=3).byte()
    places, shifts, which = find_cameras(frames)
    assert len((places[which] - cameras).unique()) == 1
    assert ((shifts[-1] - shifts[0])[[0, -1]] - torch.tensor([32, 63])).abs().max() <= 1


@pytest.mark.parametrize("seed", range(3))
def test_scenery_that_repeats_puts_no_camera_a_period_off(seed):
    """From as many frames as the codec takes."""
    random, frames, cameras = np.random.default_rng(seed), [], []
    with open_game("arena", (128, 96), "tournament") as game:
        for number in range(50):
            game.reset(100 * seed + number)
            for row, keys in enumerate(random_match(288, EVERY_MOVE, random)):
                frame = game.step(keys)
                if row % 24 == number % 24:
                    frames.append(frame)
                    cameras.append(game._state.fight.camera)
    places, shifts, which = find_cameras(torch.from_numpy(np.stack(frames)))
    assert len((places[which] - 4 * torch.tensor(cameras)).unique()) == 1
    rates = (shifts[-1] - shifts[0]) / (places[-1] - places[0])
    assert (rates[18:36] - 0.5).abs().max() < 0.03 and (rates[50:] == 1).all()


def test_footage_shows_every_frame_of_a_short_loop_however_it_is_thinned(tmp_path, record):
    episode = record(tmp_path / "one", rows=200)
    frames, takes = torch.from_numpy(episode.frames()), read_footage([episode] * 8, SIZE)
    assert all(torch.equal(take.frames, frames[first:-8:8]) for first, take in enumerate(takes))
    numbered = [take._replace(frames=torch.arange(first, 193, 8)) for first, take in enumerate(takes)] * 20
    moments = torch.cat([take.frames for take in thinned(numbered, 160 * 8)])
    assert len((moments % 24).unique()) == 24


@torch.no_grad()
def test_the_smallest_sheets_can_be_searched(smoke_params):
    codec = LayeredCodec(smoke_params("codec_model.poses=8", "codec_model.effects=8").codec_model, SIZE)
    described = codec.describe(torch.zeros(1, 48, 64, 3, dtype=torch.uint8), torch.zeros(2, dtype=torch.long))
    assert not described.poses.any()


def test_footage_that_would_not_fit_is_sampled_more_thinly_and_still_in_pairs(tmp_path, record):
    episode = record(tmp_path / "one", rows=200)
    (every,), (some,) = (read_footage([episode], SIZE, memory) for memory in (1, 1.5e-4))
    frames = torch.from_numpy(episode.frames())
    assert torch.equal(every.frames, frames[:-8:8]) and torch.equal(every.later, frames[8::8])
    assert torch.equal(some.frames, frames[:-8:24]) and torch.equal(some.later, frames[8::24])


@torch.no_grad()
def test_a_clip_from_any_frame_is_that_part_of_the_episode_encoded(tmp_path, learnt, record, monkeypatch):
    monkeypatch.setattr("wantofight.training.codecs.layered.recipe._DESCRIBE_ROWS", 128)
    with open_game("arena", SIZE, learnt.stage) as game:
        episode, codec = record(tmp_path / "one", rows=205, game=game), learnt.codec
    identities = {name: torch.randn(4, 64) for name in episode.header.identities}
    players, keys = players_of(episode.header.identities, identities)[None], torch.from_numpy(episode.keys())
    rows = codec.encode(torch.from_numpy(episode.frames(0, 201))[None], players).view(204, -1)[3:]
    index = encode_episodes([episode], codec, tmp_path, "encoded", codec.clip_stride, identities=identities)
    clips = LatentClips(index, tmp_path, identities).sample(BatchRng(0, "test", 0, range(24), torch.device("cpu")), 8)
    firsts = [next(row for row in range(200) if torch.equal(keys[row : row + 64], trace[-64:])) for trace in clips.keys]
    assert len({first % 8 for first in firsts}) > 4
    for first, latents in zip(firsts, clips.latents, strict=True):
        expected = rows[torch.arange(first - 3, first + 65).clamp(min=first)]
        torch.testing.assert_close(latents.view(68, -1), expected, atol=0.05, rtol=0)


def test_clips_are_drawn_where_a_display_changes_as_often_as_is_asked(tmp_path, make_streamer, record, identities):
    codec, episode = make_streamer(layered=True).codec, record(tmp_path / "one", rows=400)
    blank = Description.of(torch.zeros(401, codec.config.channels // 4))
    pictures = blank.pictures + (torch.arange(401) > 250)[:, None]
    codec.describe = lambda *_: blank._replace(pictures=pictures)
    index = encode_episodes([episode], codec, tmp_path, "encoded", 1, identities=identities)
    for share, least, most in ((0, 0, 0.1), (0.5, 0.4, 0.65), (1, 1, 1)):
        rng = BatchRng(0, "test", 0, range(100), torch.device("cpu"))
        shown = Description.unpack(
            LatentClips(index, tmp_path, identities, changes=share).sample(rng, 1).latents
        ).pictures
        assert least <= (shown[:, 0, 0] != shown[:, -1, 0]).float().mean() <= most

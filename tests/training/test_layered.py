"""Telemetry is the oracle here. The codec is given frames and keys."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from wantofight import WanToFightError, open_game
from wantofight.collectors.arena.game import Arena
from wantofight.collectors.bots import bot, idle
from wantofight.episodes.keys import cancel_opposites
from wantofight.evaluation.suites.tracks import Track
from wantofight.models.codecs.layered.codec import PIXEL_SCALE, LayeredCodec
from wantofight.models.codecs.layered.description import Description
from wantofight.models.codecs.layered.gauges import Gauges
from wantofight.models.codecs.layered.palettes import rough_places
from wantofight.models.codecs.layered.scenery import bare
from wantofight.models.codecs.parts import look_of
from wantofight.models.identity import players_of
from wantofight.training.codecs.layered.fitting import LayerFitting
from wantofight.training.codecs.layered.footage import Recording, read_footage
from wantofight.training.codecs.layered.frame_pairs import FramePairs
from wantofight.training.codecs.layered.gauge_finding import find_gauges
from wantofight.training.codecs.layered.survey import survey
from wantofight.training.latent_clips import LatentClips, encode_episodes
from wantofight.training.rng import BatchRng

SIZE = (64, 48)
ARENA_CAST = ["cinder", "rivet", "moss-alt"]
"""Cinder's red is near the orange of the bars and of the KO sign."""


def play(game, seed, rows, cast=None):
    """Bots, of whom one rests in every third round."""
    random = np.random.default_rng(seed)
    start = game.reset(seed, characters=cast and list(random.permutation(cast)[:2]))
    bots = [idle() if seed % 6 == 3 * player else bot(game, player, random) for player in range(2)]
    frames, keys, states = [start.frame], [], [game.telemetry]
    while len(keys) < rows and not game.telemetry.round_over:
        keys.append(cancel_opposites(np.stack([next(player) for player in bots])))
        frames.append(game.step(keys[-1]))
        states.append(game.telemetry)
    names = tuple(player.name for player in start.players)
    return Recording(torch.from_numpy(np.stack(frames)), torch.from_numpy(np.stack(keys)), names, "train"), states


def tokens(names):
    generator = torch.Generator().manual_seed(0)
    return {name: torch.randn(4, 64, generator=generator) for name in names}


@pytest.fixture(scope="module", params=["still", "scrolling", "tournament", "boxing"])
def surveyed(request, smoke_params):
    boxing = request.param == "boxing"
    with open_game("boxing", SIZE) if boxing else Arena(SIZE, request.param) as game:
        rounds = [play(game, seed, 400 if boxing else 600, None if boxing else ARENA_CAST) for seed in range(12)]
    footage = [recording for recording, _ in rounds]
    codec, identities = (
        LayeredCodec(smoke_params().codec_model, SIZE),
        tokens(ARENA_CAST if not boxing else footage[0].identities),
    )
    torch.manual_seed(0)
    found = survey(codec, footage, identities, 400)
    return SimpleNamespace(
        codec=codec, rounds=rounds, identities=identities, found=found, boxing=boxing, game=request.param
    )


def layers_of(surveyed, recording, frames):
    layers, looks = surveyed.codec.layers(frames), look_of(players_of(recording.identities, surveyed.identities)[None])
    return layers, *surveyed.codec.covers(layers, looks.expand(len(frames), -1, -1))


def test_each_player_s_health_is_one_gauge_that_counts_up_as_it_falls(surveyed):
    levels = torch.cat([surveyed.codec.gauges.read(recording.frames) for recording, _ in surveyed.rounds]).numpy()
    health = np.array(
        [[fighter.health for fighter in state.players] for _, states in surveyed.rounds for state in states]
    )
    # Scenery that scrolls is no gauge, and a clock is one.
    assert surveyed.found["gauges"] == 2 + (surveyed.game in ("boxing", "tournament"))
    for player in range(2):
        ranks = np.unique(-health[:, player], return_inverse=True)[1]
        assert ranks.max() >= 3
        # So few rounds cannot put Boxing's digits in order, but each score must have its own level.
        usual = [np.array([np.median(gauge[ranks == rank]) for rank in range(ranks.max() + 1)]) for gauge in levels.T]
        fits = [one for gauge, one in zip(levels.T, usual, strict=True) if (gauge == one[ranks]).mean() > 0.97]
        (told,) = (one for one in fits if len(set(one)) == len(one))
        assert surveyed.boxing or told.tolist() == list(range(13))


def test_palettes_find_each_player_s_own_fighter(surveyed):
    codec, errors = surveyed.codec, []
    for recording, states in surveyed.rounds:
        covers = layers_of(surveyed, recording, recording.frames[::8])[1]
        centres = [[fighter.centre for fighter in state.players] for state in states[::8]]
        errors.append((rough_places(covers, codec.encoder.window) - torch.tensor(centres)).norm(dim=-1))
    assert (torch.cat(errors) < 5).float().mean() > 0.97


def test_a_saved_codec_has_its_gauges_and_palettes(surveyed):
    loaded, (recording, _) = LayeredCodec(surveyed.codec.config, SIZE), surveyed.rounds[1]
    loaded.load_state_dict(surveyed.codec.state_dict())
    clip, players = recording.frames[None, 200:233], players_of(recording.identities, surveyed.identities)[None]
    drawn, again = (codec.decode(codec.encode(clip, players), players) for codec in (surveyed.codec, loaded))
    assert torch.equal(drawn, again)
    wrong = (drawn.int() - clip).abs().amax(dim=-1).flatten(2)[..., loaded.gauges.pixels] > 8
    assert wrong.float().mean() < 0.02


def test_a_patch_that_goes_to_and_fro_is_no_gauge():
    def gauges(shades):
        video = torch.zeros(len(shades) * 40, 48, 64, 3, dtype=torch.uint8)
        video[:, 4:6, 10:20] = torch.tensor(shades, dtype=torch.uint8).repeat_interleave(40)[:, None, None, None]
        find_gauges([video, video[:-40]], found := Gauges())
        return found.pictures[:, :1, 0].flatten().tolist()

    assert gauges([200, 50, 150, 100, 200, 150] * 2) == [200, 50, 150, 100]
    assert gauges([200, 50, 150, 100, 150, 50, 150, 100, 150, 50]) == []


def test_fighters_that_no_colour_tells_apart_are_refused(smoke_params, arena):
    footage = [play(arena, seed, 600, ARENA_CAST[:2])[0] for seed in (0, 3)]
    shadows = [
        part._replace(frames=(part.frames.amax(dim=-1, keepdim=True) > 120).expand(-1, -1, -1, 3).byte() * 200)
        for part in footage
    ]
    with pytest.raises(WanToFightError, match=r"cannot find '.*--profile blocks"):
        survey(LayeredCodec(smoke_params().codec_model, SIZE), shadows * 4, tokens(ARENA_CAST[:2]), 1)


def test_the_loss_of_a_batch_is_the_mean_of_its_parts(smoke_params, episodes, identities):
    params, footage = smoke_params("codec.batch=4"), read_footage(episodes, SIZE)
    codec = LayeredCodec(params.codec_model, SIZE)
    survey(codec, footage, identities, 300)
    objective = LayerFitting(codec, FramePairs(codec, footage, identities), params.codec, 0)
    (update,) = objective.updates(0)
    whole, first, second = (
        update.loss(objective.load(rng, 0), rng).item()
        for rng in (objective.rng(0, samples=part) for part in (range(4), range(2), range(2, 4)))
    )
    assert first != second and whole == pytest.approx((first + second) / 2, rel=1e-4)


@torch.no_grad()
def test_a_clip_from_any_frame_is_that_part_of_the_episode_encoded(
    tmp_path, smoke_params, record, identities, monkeypatch
):
    monkeypatch.setattr("wantofight.training.codecs.layered.recipe._DESCRIBE_ROWS", 72)
    episode, codec = record(tmp_path / "one", rows=205), LayeredCodec(smoke_params().codec_model, SIZE)
    survey(codec, read_footage([episode], SIZE), identities, 1)
    players, keys = players_of(episode.header.identities, identities)[None], torch.from_numpy(episode.keys())
    rows = codec.encode(torch.from_numpy(episode.frames(0, 201))[None], players).view(204, -1)[3:]
    index = encode_episodes([episode], codec, tmp_path, "encoded", codec.clip_stride, identities=identities)
    clips = LatentClips(index, tmp_path, identities).sample(BatchRng(0, "test", 0, range(24), torch.device("cpu")), 8)
    firsts = [next(row for row in range(200) if torch.equal(keys[row : row + 64], trace)) for trace in clips.keys]
    assert len({first % 8 for first in firsts}) > 4
    for first, latents in zip(firsts, clips.latents, strict=True):
        expected = rows[torch.arange(first - 3, first + 65).clamp(min=first)]
        torch.testing.assert_close(latents.view(68, -1), expected, atol=0.02, rtol=0)


@torch.no_grad()
def test_the_backdrop_and_the_scenery_follow_a_stage_that_scrolls(surveyed):
    codec, (recording, _) = surveyed.codec, surveyed.rounds[1]
    layers, covers, thrown = layers_of(surveyed, recording, recording.frames)
    scene = codec.describe(layers, covers, thrown)[2]
    missed = layers.backdrops + layers.changes - codec.scenery.draw(scene, layers.backdrops)
    pixels = codec.pixels(recording.frames)
    from_median = (pixels - pixels.median(dim=0).values) * codec.outside_gauges
    seen = bare(torch.cat([covers, thrown], dim=1))
    error, of_the_median = ((part * seen * PIXEL_SCALE).square().mean() for part in (missed, from_median))
    # Boxing's ring never changes.
    assert error < max(of_the_median / 2, 1)


def test_only_a_stage_that_has_them_gets_a_camera_a_loop_or_a_projectile(surveyed):
    found, has_all = surveyed.found, surveyed.game == "tournament"
    assert (found["loop_frames"], found["projectile"]) == ((24, 1) if has_all else (1, 0))
    assert found["cameras"] == {"still": 1, "boxing": 1, "tournament": 33}.get(surveyed.game, found["cameras"])


@torch.no_grad()
def test_each_projectile_is_its_thrower_s_and_is_drawn_where_it_was(surveyed):
    codec, flying, right = surveyed.codec, 0, 0
    for recording, states in surveyed.rounds[:4]:
        length, players = 1 + (len(states) - 1) // 4 * 4, players_of(recording.identities, surveyed.identities)[None]
        latents = codec.encode(recording.frames[None, :length], players)
        real = Track.of(states[:length], SIZE)
        found = Description.unpack(latents).headings[0, 3:, :, 0].numpy() != 0
        flying, right = flying + (real.flying | found).sum(), right + (real.flying & found).sum()
        for frame, player in np.argwhere(real.flying & found)[:1]:
            x, y = (real.projectiles[frame, player] * SIZE).astype(int)
            drawn = codec.decode(latents, players)[0, frame, y, x]
            assert (drawn.int() - recording.frames[frame, y, x]).abs().max() < 60
    assert (flying > 50) == (surveyed.game == "tournament")
    assert right >= 0.9 * flying


def test_a_clock_starts_with_no_age_and_a_bar_with_all_of_it(surveyed):
    ages = surveyed.codec.gauges.first_ages[: surveyed.found["gauges"]].tolist()
    assert sorted(ages)[-2:] == [64, 64]
    assert surveyed.boxing or ages.count(0) == (surveyed.game == "tournament")

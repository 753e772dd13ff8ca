"""The measures that need only pixels and forks, on a stage with sparks, idle animation and a gauge that refills."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight import Engine
from wantofight.collectors.arena.game import Arena
from wantofight.episodes.game import Telemetry
from wantofight.episodes.keys import ATTACK_KEYS, CHUNK_FRAMES
from wantofight.evaluation.config import SuiteConfig
from wantofight.evaluation.protocols.answers import read_answers
from wantofight.evaluation.protocols.displays import read_displays
from wantofight.evaluation.subjects.engines import codec_subject, engine_subject
from wantofight.evaluation.subjects.subject import FLOOR, REAL
from wantofight.evaluation.suites.endings import shows_end
from wantofight.evaluation.suites.matches import PROBE_KEYS, PROBES, REST_KEYS
from wantofight.evaluation.suites.staging import render_suite
from wantofight.evaluation.suites.suite import Suite
from wantofight.models.engine import play_trace

SIZE = (64, 48)


class Blind(Arena):
    @property
    def telemetry(self):
        return Telemetry((), super().telemetry.round_over)


class Harmless(Blind):
    def step(self, keys):
        return super().step(np.asarray(keys) & (np.arange(8) < ATTACK_KEYS[0]))


def staged(game, folder, **counts):
    render_suite(game, "validation", {}, folder, SuiteConfig(name="validation", traces=1, frames=9, **counts))
    suite = Suite(folder)
    return SimpleNamespace(unstaged=suite.unstaged, **{one.kind: next(one.segments()) for one in suite.shards})


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    return staged(Blind(SIZE, "street"), tmp_path_factory.mktemp("street"), blows=10, matches=2, seconds=4)


def share(read, segment, videos, measure):
    return np.mean([float(one.value) for one in read([(segment, videos)]) if one.measure == measure])


def health_lost(stage, segment):
    """[N, players], by telemetry."""
    game, lost = Arena(SIZE, stage), []
    for start, keys in zip(segment.starts, segment.keys, strict=True):
        game.reset(state=start.state)
        before = [fighter.health for fighter in game.telemetry.players]
        game.render(start.state, keys)
        lost.append(np.subtract(before, [fighter.health for fighter in game.telemetry.players]))
    return np.array(lost)


def test_telemetry_confirms_the_hits_and_misses_that_pixels_found_for_each_player(street):
    attacks = street.hit.keys.any(axis=(1, 3))
    assert np.array_equal(health_lost("street", street.hit) > 0, ~attacks) and (attacks.sum(axis=0) >= 4).all()
    assert not health_lost("street", street.miss).any()
    assert np.array_equal(street.hit.keys[..., ATTACK_KEYS], street.miss.keys[..., ATTACK_KEYS])


def test_only_the_health_bars_are_taken_for_displays_beside_a_gauge_a_clock_and_a_camera(street, tmp_path):
    tournament = staged(Blind(SIZE, "tournament"), tmp_path, blows=6, matches=0)
    for displays in (street.hit.displays, tournament.hit.displays):
        rows, columns = np.nonzero(displays)
        assert set(rows) == {2, 3} and columns.min() < 28 and columns.max() > 36 and not displays[:, 29:35].any()


def test_a_game_whose_blows_show_nowhere_says_so(tmp_path):
    suite = staged(Harmless(SIZE), tmp_path, blows=2, matches=0)
    assert "0 of 2 blows" in suite.unstaged["hit"] and not hasattr(suite, "hit")


def test_hits_land_in_the_real_game_and_not_in_a_frozen_frame_or_on_a_miss(street):
    videos = street.hit.truth, FLOOR.draw(street.hit), street.miss.truth
    assert [share(read_displays, street.hit, one, "display/hits_land") for one in videos] == [1, 0, 0]


def test_a_drop_on_every_swing_is_false_even_on_the_wrong_bar(street):
    wrong_bar = street.miss.truth.copy()
    wrong_bar[:, -1, street.miss.displays] = 0
    own = (street.hit.truth[:, -1] != street.miss.truth[:, -1]).any(axis=-1)
    wrong_bar[:, -1][own] = street.miss.truth[:, -1][own]
    tinted = street.miss.truth // 8 * 7
    videos = street.miss.truth, FLOOR.draw(street.miss), tinted, street.hit.truth, wrong_bar
    assert [share(read_displays, street.miss, one, "display/false_drops") for one in videos] == [0, 0, 0, 1, 1]


def with_forks(segment, order):
    probes = segment.truth[:, 1:].reshape(len(segment.seeds), -1, len(PROBE_KEYS), *segment.truth.shape[2:])
    return np.concatenate([segment.truth[:, :1], probes[:, :, order].reshape(segment.truth[:, 1:].shape)], axis=1)


def ghosted(segment):
    return (segment.truth / 2 + np.median(segment.truth, axis=1, keepdims=True) / 2).astype(np.uint8)


@pytest.mark.parametrize(
    ("draw", "whole", "both"),
    [
        pytest.param(REAL.draw, 1, 1, id="real"),
        pytest.param(FLOOR.draw, 0, 0, id="frozen"),
        pytest.param(ghosted, 0, 0, id="ghosted"),
        pytest.param(lambda one: with_forks(one, [0, 1, 2, 3, 4, 0, 0, 0, 0]), 0, 0, id="one lost"),
        pytest.param(lambda one: with_forks(one, [0, 1, 2, 3, 4, 1, 2, 3, 4]), 0, 0, id="merged"),
        pytest.param(lambda one: with_forks(one, [0, 5, 6, 7, 8, 1, 2, 3, 4]), 0, 0, id="exchanged"),
        pytest.param(lambda one: with_forks(one, [0, 1, 2, 0, 0, 5, 6, 7, 8]), 1, 0, id="one never walks"),
        pytest.param(lambda one: with_forks(one, [0, 1, 2, 4, 3, 5, 6, 7, 8]), 1, 0, id="one walks backwards"),
    ],
)
def test_only_fighters_that_look_right_and_follow_their_keys_pass_a_probe(street, draw, whole, both):
    measures = "late/whole", "late/whole_and_obeying"
    assert [share(read_answers, street.match, draw(street.match), name) for name in measures] == [whole, both]


def test_a_match_is_probed_after_its_seconds_or_before_its_round_ends(street, tmp_path):
    assert (street.match.probes[:, -PROBES:] >= 4 * 30).all()
    match, game = staged(Blind(SIZE), tmp_path, blows=0, matches=1, seconds=120).match, Arena(SIZE)
    game.reset(state=match.starts[0].state)
    end = next(row for row, keys in enumerate(match.keys[0]) if (game.step(keys), game.telemetry.round_over)[1])
    assert end - 8 * 30 < match.probes[0, -1] < end < 120 * 30


def test_a_round_that_ends_sooner_than_the_real_one_is_judged_up_to_its_own_end(tmp_path):
    match = staged(Blind(SIZE), tmp_path, blows=0, matches=6, seconds=20).match
    assert len(match.signs) and not any(
        shows_end(frame, match.signs) for frame in match.truth[:, 1::9].reshape(-1, 48, 64, 3)
    )
    real = [one for one in read_answers([(match, match.truth)]) if one.measure == "late/seconds"]
    assert [round(one.value * 30) for one in real] == match.probes[:, -PROBES:].flatten().tolist()

    def frozen(probe, signed):
        videos, sign = match.truth.copy(), match.signs[0]
        still = videos[:, 1 + probe * len(PROBE_KEYS), None]
        videos[:, 1 + probe * len(PROBE_KEYS) :] = np.where(signed & (sign[..., 3:] > 0), sign[..., :3], still)
        return [share(read_answers, match, videos, name) for name in ("late/whole_and_obeying", "late/seconds")]

    passed, seconds = frozen(7, signed=True)
    assert passed > 0.9 and seconds == pytest.approx(match.probes[:, 2:7].mean() / 30)
    assert frozen(7, signed=False)[0] == frozen(1, signed=True)[0] == 0


def test_an_engine_s_probe_is_its_own_match_played_on(street, bundle):
    engine, segment = Engine.load(bundle, backend="torch"), street.match.only(1)
    engine.checks_starts, segment = False, replace(segment, probes=np.array([[0, CHUNK_FRAMES, 3 * CHUNK_FRAMES]]))
    keys = np.concatenate([segment.keys[0, : 3 * CHUNK_FRAMES], REST_KEYS, PROBE_KEYS[-1]])
    *_, last = play_trace(engine, segment.starts[0], keys, 1)
    drawn = engine_subject(engine).draw(segment)
    assert drawn.shape[1] == 1 + 3 * len(PROBE_KEYS) and np.abs(drawn[0, -1].astype(int) - last).max() <= 1
    assert codec_subject(engine.bundle).draw(segment).shape == segment.truth.shape

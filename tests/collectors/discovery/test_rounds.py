"""Health and the end of a round: what `discover` makes of a counter, and what the long trials of `verify` refuse."""

import json

import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.collectors.checks.bouts import Bout
from wantofight.collectors.checks.positions import check_walls
from wantofight.collectors.checks.rounds import Rounds
from wantofight.collectors.discovery.bouts import Sampled, play_bouts
from wantofight.collectors.discovery.counters import find_health
from wantofight.collectors.discovery.endings import find_endings
from wantofight.collectors.discovery.rig import Rig
from wantofight.collectors.game_file import game_file
from wantofight.collectors.libretro.ram import RamLayout
from wantofight.episodes.yaml_file import read_yaml


@pytest.fixture(autouse=True)
def short_bouts(monkeypatch):
    monkeypatch.setattr("wantofight.collectors.checks.rounds._PLAN", (((0,), 30), ((1,), 30)))
    monkeypatch.setattr("wantofight.collectors.checks.rounds._AFTER_SECONDS", 4)
    monkeypatch.setattr("wantofight.collectors.discovery.bouts._PLAN", (((0,), 15), ((1,), 15)))


def search(document, folder):
    players = [{name: value for name, value in one.items() if name != "health"} for one in document["players"]]
    with Rig(document | {"players": players, "round_over": []}, folder) as rig:
        bouts = play_bouts(rig, 1, lambda _: True)
        health = find_health(rig, bouts)
        return health, find_endings(bouts, health.fields["health"], health.fields["ends_round"], rig.spec.ram)[1]


def test_a_counter_of_damage_reads_0_where_the_round_ends(damage_duel, tmp_path):
    health, ending = search(damage_duel, tmp_path)
    assert (health.confidence, health.fields["health"]) == ("sure", [one["health"] for one in damage_duel["players"]])
    assert ending.fields["round_over"] == [[value | {"at_most": 0}] for value in health.fields["health"]]


def test_a_score_is_known_to_be_bcd_from_a_few_points(tmp_path):
    boxing = json.loads(json.dumps(read_yaml(game_file("boxing"))))
    assert search(boxing, tmp_path)[0].fields["health"] == [one["health"] for one in boxing["players"]]


def test_the_right_file_passes_the_long_trials(damage_duel, tmp_path):
    with Rig(damage_duel, tmp_path) as game:
        assert "stay on the sprites" in check_walls(game)
        assert Rounds(game).check() == "2 of 2 rounds ended where the game file says"


@pytest.mark.parametrize(
    ("health", "changes", "cause"),
    [
        ({"scale": -0.01}, {"round_over": []}, "reads 0.91 at a KO"),
        ({"scale": -0.01}, {}, "reads 0.91 at a KO"),
        ({}, {"round_over": []}, "neither `round_over` nor `in_fight` marked it"),
        ({"scale": -1}, {}, "from full to nothing"),
        ({"scale": -0.5}, {}, "`health` is 0 by the game file"),
        ({}, {"round_over": [[{"address": 0x424, "at_least": 2}]]}, "A round is over by the game file"),
        ({"address": 0x422}, {}, "The same byte"),
    ],
)
def test_wrong_health_or_a_wrong_end_is_refused(damage_duel, tmp_path, health, changes, cause):
    for player in damage_duel["players"]:
        player["health"] |= health
    with Rig(damage_duel | changes, tmp_path) as game, pytest.raises(WanToFightError, match=cause):
        Rounds(game).check()


def test_a_box_that_is_wrong_only_near_one_wall_is_refused(damage_duel, tmp_path):
    damage_duel["players"][0]["left"]["wrap"] = 204
    with Rig(damage_duel, tmp_path) as game, pytest.raises(WanToFightError, match="player 1's box is on the sprite"):
        check_walls(game)


def test_the_mark_of_a_fight_is_the_screen_and_not_the_winner():
    """Byte 0 names the winner a while before byte 1 changes the screen, and byte 2 is the stack's."""
    ram, in_scene = np.zeros((100, 3), np.uint8), np.arange(400) < 4 * 70
    ram[56:, 0], ram[69:, 1], ram[70:, 2] = 1, 2, 200
    bout = Bout((0,), np.zeros(0), np.zeros(0), np.zeros(0), in_scene, live=4 * 50, paused=[], ended=True)
    in_fight, _ = find_endings([Sampled(bout, ram, [], [])], [], False, RamLayout())
    assert in_fight.fields == {"in_fight": [{"address": 1, "equals": 0}]}


def test_the_clock_is_what_stops_with_the_round_and_not_a_timer_that_runs_on():
    """Bytes 0 and 1 are minutes and seconds, and byte 2 counts from power-on."""
    seconds = np.maximum(120 - np.arange(960) // 7.5, 0)
    ram = np.stack([seconds // 60, seconds % 60, np.arange(960) // 32], axis=1).astype(np.uint8)
    bout = Bout((), np.zeros(0), np.zeros(0), np.zeros(0), np.ones(3840, bool), live=3560, paused=[3620], ended=True)
    _, round_over = find_endings([Sampled(bout, ram, [], [])], [], False, RamLayout())
    assert round_over.fields == {"round_over": [[{"address": 0, "equals": 0}, {"address": 1, "equals": 0}]]}

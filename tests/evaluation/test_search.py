"""The search, on engines that are the real game with one fault put in."""

import json
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight.collectors.arena.game import Arena
from wantofight.collectors.arena.rules import FULL_HEALTH
from wantofight.episodes.forbidden import Forbidden
from wantofight.episodes.game import Telemetry
from wantofight.episodes.keys import ATTACK_KEYS, Key
from wantofight.evaluation.search.faults import Faults
from wantofight.evaluation.search.searching import TRIAL_ROWS, search

SIZE, MINUTES = (64, 48), 0.8


class Blind(Arena):
    @property
    def telemetry(self):
        return Telemetry((), super().telemetry.round_over)


class Faulty:
    """Arena behind an engine's interface. `hear` changes each row of keys, and `show` each frame."""

    bundle = SimpleNamespace(cast=SimpleNamespace(forbidden=Forbidden()))

    def __init__(self, hear=np.copy, show=np.copy):
        self.game, self.hear, self.show = Arena(SIZE), hear, show

    def start(self, start):
        self.game.reset(state=start.state)
        return self

    def step(self, keys):
        return np.stack([self.show(self.game.step(self.hear(row.copy()))) for row in keys])

    def snapshot(self):
        return self.game.save_state()

    def branch(self, state, count):
        def last(keys):
            self.game.reset(state=state)
            return self.step(keys)[-1:]

        return SimpleNamespace(step=lambda forks, shown: np.stack(list(map(last, forks))))


def lifts_at_a_chord(row):
    row[row[:, ATTACK_KEYS].sum(axis=1) > 1] = np.arange(8) == Key.JUMP
    return row


def drifts(frame):
    """All but the health bars is a pixel to the right."""
    frame = frame.copy()
    frame[6:] = np.roll(frame[6:], 1, axis=1)
    return frame


@pytest.mark.parametrize("engine", [Faulty(), Faulty(show=drifts)], ids=["the game itself", "drift"])
def test_nothing_is_found_where_nothing_matters(engine):
    found = search(Blind(SIZE), engine, MINUTES, 0)
    assert found.faults == () and found.judges_health and found.rates() == {"all": 0}


def test_a_fault_of_chords_is_cut_to_a_short_chord_and_grouped(tmp_path):
    found = search(Blind(SIZE), Faulty(lifts_at_a_chord), MINUTES, 0)
    assert len(found.faults) >= 3 and all("two attacks at once" in name for name in found.groups())
    assert np.median([len(fault.pressed) for fault in found.faults]) <= TRIAL_ROWS / 4
    found.write(tmp_path / "faults.json")
    assert Faults.read(tmp_path / "faults.json") == found
    assert found.scores()["search/faults"].values.sum() == len(found.faults)

    def old(engine, minutes):
        return search(Blind(SIZE), engine, minutes, 1, 0, found.traces()).scores()["search/old_faults"].values.tolist()

    assert old(Faulty(lifts_at_a_chord), 0.15) == [1, 1, 1] and old(Faulty(), 0.1) == [0, 0]


@pytest.mark.parametrize(
    ("heard", "kind"),
    [
        (np.arange(8) < ATTACK_KEYS[0], "health"),
        (np.array([[True], [False]]), "lost fighter"),
        (~np.isin(np.arange(8), [Key.LEFT, Key.RIGHT]), "place"),
    ],
)
def test_each_kind_of_fault_is_named(heard, kind):
    rates = search(Blind(SIZE), Faulty(lambda row: row & heard), MINUTES, 0, cuts=0).rates()
    assert rates[kind] > rates["all"] / 4 > 0


def test_a_time_out_at_full_health_is_tried():
    class Spoilt(Arena):
        """Its bars do not fill after a round in which nobody was hit."""

        def step(self, keys):
            before = json.loads(self.save_state())["fight"]
            frame = super().step(keys)
            after = json.loads(self.save_state())
            unhurt = all(fighter["health"] == FULL_HEALTH for fighter in before["fighters"])
            if unhurt and after["fight"]["frames_left"] > before["frames_left"]:
                after["fight"]["fighters"][0]["health"] = FULL_HEALTH // 2
                self.reset(state=json.dumps(after).encode())
            return frame

    engine = Faulty()
    engine.game = Spoilt(SIZE, "tournament")
    assert search(Blind(SIZE, "tournament"), engine, 1.5, 0, cuts=0).rates().keys() == {"all", "round's end"}


@pytest.mark.slow
def test_the_command_shows_a_group_side_by_side(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("wantofight.evaluation.search.searching.search", partial(search, cuts=1))
    monkeypatch.setattr("wantofight.evaluation.search.searching._MOST_TRIES", 2)
    said = json.loads(cli("search", "--engine", "tournament", "--minutes", 0.25, "--out", tmp_path, "--json"))
    (group,) = said["groups"]
    assert said["faults_a_minute"] == Faults.read(tmp_path / "faults.json").rates()
    page = (tmp_path / "report.html").read_text()
    assert page.count("<video") == 1 and group.partition(": ")[2] in page

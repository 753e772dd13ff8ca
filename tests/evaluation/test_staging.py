from collections import Counter

import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.arena.game import Arena
from wantofight.evaluation.config import SCENARIOS
from wantofight.evaluation.protocols.scenes import SCENES
from wantofight.evaluation.protocols.sequences import Protocol
from wantofight.evaluation.protocols.staging import render_protocol


def replay(game, reel, index):
    game.reset(state=reel.starts[index].state)
    states = [game.telemetry.players]
    for row in reel.keys[index]:
        game.step(row)
        states.append(game.telemetry.players)
    return states


def side(fighters):
    return fighters[0].centre[0] < fighters[1].centre[0]


def test_arena_stages_every_kind(protocol):
    assert protocol.unstaged == {}
    assert {batch.kind for batch in protocol.batches} == set(SCENES)


def test_the_stored_videos_are_the_games_renders_across_stretches(protocol, arena):
    for batch in protocol.batches:
        reels = list(batch.reels())
        keys, state = np.concatenate([reel.keys[-1] for reel in reels]), reels[0].starts[-1].state
        for name, own in {"truth": keys, "swapped": keys[:, ::-1]}.items():
            stored = np.concatenate([getattr(reel, name)[-1, 1:] for reel in reels])
            assert np.array_equal(stored, arena.render(state, own)[1:]), (batch.kind, name)
        assert batch.kind != "long" or len(keys) > 60 * 30


def test_table_2s_categories_are_what_they_say(stretches, arena):
    wanted = {"basic": (1, False), "composite": (1, False), "apart": (2, False)}
    for reel in stretches(*wanted, "contact"):
        for index, keys in enumerate(reel.keys):
            hurt = any(fighter.health < 1 for fighters in replay(arena, reel, index) for fighter in fighters)
            players = keys.any(axis=(0, 2)).sum()
            assert (players, hurt) == wanted.get(reel.kind, (players, True))
            assert reel.kind != "basic" or keys.any(axis=0).sum() == 1
            assert reel.kind != "composite" or keys.sum(axis=2).max() > 1


def test_every_key_of_each_player_is_tested_equally(stretches):
    counts = Counter((cue.player, cue.key) for reel in stretches("basic") for cue in reel.cues)
    assert (len(counts), set(counts.values())) == (16, {2})


def test_the_scenarios_change_sides_before_an_asymmetric_probe(stretches, arena):
    for reel in stretches(*SCENARIOS):
        for index, cue in enumerate(reel.cues):
            states = replay(arena, reel, index)
            crossed = side(states[0]) != side(states[cue.row])
            assert crossed == (reel.kind != "static") or reel.kind == "overlap"
            assert not np.array_equal(*reel.keys[index, cue.row])
            one, other = (fighter.box for fighter in states[cue.row])
            assert reel.kind != "overlap" or (one[0] < other[2] and other[0] < one[2])


def test_a_protocol_depends_on_its_suite_alone(tmp_path, arena):
    def version(name, suite):
        render_protocol(arena, suite, {"contact": 3}, tmp_path / name)
        return Protocol(tmp_path / name).version

    assert version("one", "test") == version("again", "test") != version("other", "validation")


def test_what_telemetry_does_not_confirm_is_reported(tmp_path):
    class Peaceful(Arena):
        def step(self, keys):
            return super().step(keys & (np.arange(8) < 4))

    render_protocol(Peaceful((64, 48)), "test", {"contact": 2, "apart": 1}, tmp_path)
    assert [batch.kind for batch in Protocol(tmp_path).batches] == ["apart"]
    assert Protocol(tmp_path).unstaged == {"contact": "arena staged 0 of 2: 200 tries did not give a hit."}


def test_boxing_stages_by_movement_and_has_no_jump(tmp_path):
    with open_game("boxing", (64, 48)) as game:
        render_protocol(game, "test", {"basic": 8, "contact": 2, "static": 2, "jump_over": 2}, tmp_path)
    staged = Protocol(tmp_path)
    assert [len(batch.seeds) for batch in staged.batches] == [8, 2, 2]
    assert [cue is not None for cue in next(staged.batches[0].reels()).cues] == [True] * 4 + [False] * 4
    assert list(staged.unstaged) == ["jump_over"] and "has no jump" in staged.unstaged["jump_over"]


@pytest.mark.parametrize("kind", SCENARIOS)
def test_a_probe_fails_if_both_fighters_follow_one_player_or_one_is_lost(stretches, kind):
    for reel in stretches(kind):
        for index, cue in enumerate(reel.cues):
            track = reel.telemetry[index]
            assert cue.obeyed_in(track) and not cue.mirrored.obeyed_in(track)
            both = type(track)(track.whole, track.boxes, track.health, track.actions[:, [cue.player] * 2])
            alone = type(track)(track.whole & (np.arange(2) == cue.player), track.boxes, track.health, track.actions)
            assert not cue.obeyed_in(both) and not cue.obeyed_in(alone)

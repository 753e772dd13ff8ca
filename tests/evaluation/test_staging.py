from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.arena.game import Arena
from wantofight.evaluation.config import SCENARIOS
from wantofight.evaluation.suites.scenes import SCENES
from wantofight.evaluation.suites.staging import protocol_quotas, render_suite
from wantofight.evaluation.suites.suite import Suite


def replay(game, segment, index):
    game.reset(state=segment.starts[index].state)
    states = [game.telemetry.players]
    for row in segment.keys[index]:
        game.step(row)
        states.append(game.telemetry.players)
    return states


def side(fighters):
    return fighters[0].centre[0] < fighters[1].centre[0]


def test_arena_s_still_stage_has_every_kind_but_the_tournament_s(protocol):
    assert set(protocol.unstaged) == {"throw", "feint", "clock", "timeout"}
    assert {shard.kind for shard in protocol.shards} == set(SCENES) - {"drift", *protocol.unstaged}


def test_the_stored_videos_are_the_games_renders_across_segments(protocol, arena):
    for shard in protocol.shards:
        segments = list(shard.segments())
        keys, state = np.concatenate([segment.keys[-1] for segment in segments]), segments[0].starts[-1].state
        for name, played in {"truth": keys, "swapped": keys[:, ::-1]}.items():
            stored = np.concatenate([getattr(segment, name)[-1, 1:] for segment in segments])
            assert np.array_equal(stored, arena.render(state, played)[1:]), (shard.kind, name)
        assert shard.kind != "long" or len(keys) > 60 * 30


def test_table_2s_categories_are_what_they_say(segments, arena):
    wanted = {"basic": (1, False), "composite": (1, False), "apart": (2, False)}
    for segment in segments(*wanted, "contact"):
        for index, keys in enumerate(segment.keys):
            hurt = any(fighter.health < 1 for fighters in replay(arena, segment, index) for fighter in fighters)
            players = keys.any(axis=(0, 2)).sum()
            assert (players, hurt) == wanted.get(segment.kind, (players, True))
            assert segment.kind != "basic" or keys.any(axis=0).sum() == 1
            assert segment.kind != "composite" or keys.sum(axis=2).max() > 1


def test_every_key_of_each_player_is_tested_equally(segments):
    counts = Counter((cue.player, cue.key) for segment in segments("basic") for cue in segment.cues)
    assert (len(counts), set(counts.values())) == (16, {2})


def test_the_scenarios_change_sides_before_an_asymmetric_probe(segments, arena):
    for segment in segments(*SCENARIOS):
        for index, cue in enumerate(segment.cues):
            states = replay(arena, segment, index)
            crossed = side(states[0]) != side(states[cue.row])
            assert crossed == (segment.kind != "static") or segment.kind == "overlap"
            assert not np.array_equal(*segment.keys[index, cue.row])
            one, other = (fighter.box for fighter in states[cue.row])
            assert segment.kind != "overlap" or (one[0] < other[2] and other[0] < one[2])


def test_a_protocol_depends_on_its_suite_alone(tmp_path, arena):
    def version(name, suite):
        render_suite(arena, suite, protocol_quotas({"contact": 3}), tmp_path / name)
        return Suite(tmp_path / name).version

    assert version("one", "test") == version("again", "test") != version("other", "validation")


def test_what_telemetry_does_not_confirm_is_reported(tmp_path):
    class Peaceful(Arena):
        def step(self, keys):
            return super().step(keys & (np.arange(8) < 4))

    render_suite(Peaceful((64, 48)), "test", protocol_quotas({"contact": 2, "apart": 1}), tmp_path)
    assert [shard.kind for shard in Suite(tmp_path).shards] == ["apart"]
    assert Suite(tmp_path).unstaged == {"contact": "arena staged 0 of 2: 200 tries did not give a hit."}


def test_boxing_stages_by_movement_and_has_no_jump(tmp_path):
    with open_game("boxing", (64, 48)) as game:
        render_suite(game, "test", protocol_quotas({"basic": 8, "contact": 2, "static": 2, "jump_over": 2}), tmp_path)
    staged = Suite(tmp_path)
    assert [len(shard.seeds) for shard in staged.shards] == [8, 2, 2]
    assert [cue is not None for cue in next(staged.shards[0].segments()).cues] == [True] * 4 + [False] * 4
    assert list(staged.unstaged) == ["jump_over"] and "has no jump" in staged.unstaged["jump_over"]


@pytest.mark.parametrize("kind", SCENARIOS)
def test_a_probe_fails_if_both_fighters_follow_one_player_or_one_is_lost(segments, kind):
    for segment in segments(kind):
        for index, cue in enumerate(segment.cues):
            track = segment.telemetry[index]
            assert cue.obeyed_in(track) and not cue.mirrored.obeyed_in(track)
            both = replace(track, actions=track.actions[:, [cue.player] * 2])
            alone = replace(track, whole=track.whole & (np.arange(2) == cue.player))
            assert not cue.obeyed_in(both) and not cue.obeyed_in(alone)

from itertools import combinations

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.arena.rules import ATTACKS, FULL_HEALTH, MARKS, Fight, Fighter
from wantofight.collectors.bots.moves import EVERY_MOVE, random_trace
from wantofight.episodes.keys import Key, chord


def fight(gap):
    return Fight([Fighter(20, 1), Fighter(20 + gap, -1)])


def hold(fight, frames, first=(), second=()):
    for _ in range(frames):
        fight.advance(np.array([chord(*first), chord(*second)]))


def long_trace(rows, seed):
    random = np.random.default_rng(seed)
    return np.stack([random_trace(rows, EVERY_MOVE, random) for _ in range(2)], axis=1)


@pytest.mark.parametrize("stage", ["still", "scrolling"])
@pytest.mark.parametrize("seed", range(3))
def test_a_saved_state_continues_exactly_in_another_game(stage, seed):
    game, keys = open_game("arena", (64, 48), stage), long_trace(400, seed)
    game.render(game.reset(seed).state, keys[:137])
    state, rest = game.save_state(), [game.step(row) for row in keys[137:]]
    assert np.array_equal(open_game("arena", (64, 48), stage).render(state, keys[137:])[1:], rest)


@pytest.mark.parametrize("player", [0, 1])
def test_every_key_draws_something_different_on_the_next_frames(arena, player):
    start = arena.reset(1)

    def video(*keys):
        trace = np.zeros((8, 2, 8), bool)
        trace[:, player] = chord(*keys)
        return arena.render(start.state, trace).astype(int)

    for one, other in combinations([video(), *map(video, Key)], 2):
        assert (np.abs(one - other).max(axis=-1) > 64).sum() > 40


def test_starts_cover_every_identity_and_both_sides(arena):
    starts = [arena.reset(seed) for seed in range(100)]
    assert len({start.players[0].name for start in starts}) == 8
    assert 30 < sum(start.players[0].box[0] < start.players[1].box[0] for start in starts) < 70
    assert len({portrait.tobytes() for portrait in arena.portraits.values()}) == 8


@pytest.mark.parametrize("name", ATTACKS)
def test_an_attack_lands_once_after_its_start_up(name):
    attack, near, far = ATTACKS[name], fight(10), fight(30)
    hold(near, attack.startup, [attack.key])
    assert near.fighters[1].health == FULL_HEALTH
    hold(near, 1)
    assert near.fighters[1].action == ("down" if attack.knocks_down else "hit")
    hold(near, 40)
    assert (near.fighters[1].health, near.fighters[1].x) == (FULL_HEALTH - attack.damage, 30 + attack.knockback)
    hold(far, 40, [attack.key])
    assert far.fighters[1].health == FULL_HEALTH


@pytest.mark.parametrize(
    ("attack", "guard", "blocked"),
    [
        ([Key.LIGHT_KICK], [Key.RIGHT], True),
        ([Key.LIGHT_KICK], [Key.LEFT], False),
        ([Key.LIGHT_KICK, Key.CROUCH], [Key.RIGHT], False),
        ([Key.LIGHT_KICK, Key.CROUCH], [Key.RIGHT, Key.CROUCH], True),
    ],
)
def test_holding_away_blocks_at_the_right_height(attack, guard, blocked):
    state = fight(9)
    hold(state, 3, attack, guard)
    assert state.fighters[1].action == ("block" if blocked else "hit")
    assert (state.fighters[1].health == FULL_HEALTH) == blocked


def test_a_stunned_fighter_ignores_its_keys():
    state = fight(10)
    hold(state, 5, [Key.HEAVY_PUNCH])
    hold(state, 8, second=[Key.JUMP])
    assert (state.fighters[1].action, state.fighters[1].y) == ("hit", 0)


def test_a_diagonal_jump_crosses_sides_and_both_turn_round():
    state = fight(10)
    hold(state, 1, [Key.JUMP, Key.RIGHT])
    hold(state, 25)
    first, second = state.fighters
    assert first.x > second.x
    assert (first.facing, second.facing) == (-1, 1)


def test_a_ko_ends_the_round_and_starts_a_new_one():
    state = fight(10)
    state.fighters[1].health = 1
    hold(state, 3, [Key.LIGHT_PUNCH])
    assert state.fighters[1].action == "ko"
    ends = [hold(state, 1) or state.round_over for _ in range(100)]
    assert sum(ends) == 1
    assert [(fighter.x, fighter.health) for fighter in state.fighters] == [(mark, FULL_HEALTH) for mark in MARKS]


@pytest.mark.parametrize("seed", range(5))
def test_the_rules_favour_neither_player(seed):
    keys, one, other = long_trace(600, seed), fight(14), fight(14)
    other.fighters.reverse()
    for row in keys:
        one.advance(row)
        other.advance(row[::-1])
        # A new round, and a dead heat for one spot, are settled by player number.
        if one.intermission or one.fighters[0].x == one.fighters[1].x:
            break
        assert one.fighters == other.fighters[::-1]
    assert one.tick > 20


def test_only_the_scrolling_stage_moves_by_itself():
    for stage, moves in [("still", False), ("scrolling", True)]:
        game = open_game("arena", (64, 48), stage)
        sky = game.render(game.reset().state, np.zeros((60, 2, 8), bool))[:, 4:16]
        assert (sky != sky[0]).any() == moves


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"characters": ["moss", "moss"]}, "Both players are 'moss'"),
        ({"characters": ["moss", "ryu"]}, "Unknown character 'ryu'"),
        ({"characters": "moss"}, "needs 2 characters"),
        ({"state": b"nonsense"}, "not a saved state of Arena"),
    ],
)
def test_a_bad_start_is_refused(arena, arguments, cause):
    with pytest.raises(WanToFightError, match=cause):
        arena.reset(**arguments)

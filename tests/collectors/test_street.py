import json
from functools import cache

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.arena.roster import ROSTER
from wantofight.collectors.arena.rules import JUMP_FRAMES, Fight, Fighter
from wantofight.collectors.arena.street import Street
from wantofight.collectors.bots.moves import EVERY_MOVE, random_trace
from wantofight.episodes.keys import Key, chord

SKIN, OUTLINE, STAMINA = (232, 176, 136), (14, 12, 24), (120, 200, 170)
YELLOW, BLUE = (255, 190, 70), (150, 200, 255)


@cache
def street(size=(128, 96)):
    return open_game("arena", size, "street")


def placed(*places, game=None):
    """A start with the first player on the left."""
    state = json.loads((game or street()).reset().state)
    for fighter, x, facing in zip(state["fight"]["fighters"], places, (1, -1), strict=True):
        fighter.update(x=x, facing=facing)
    return json.dumps(state).encode()


def tapped(frames, *keys, player=0):
    rows = np.zeros((frames, 2, 8), bool)
    rows[0, player] = chord(*keys)
    return rows


def count(frames, colour):
    return (frames == colour).all(axis=-1).sum(axis=(-2, -1))


def long_trace(rows, seed):
    random = np.random.default_rng(seed)
    return np.stack([random_trace(rows, EVERY_MOVE, random) for _ in range(2)], axis=1)


@pytest.mark.parametrize("size", [(64, 48), (128, 96)])
def test_a_standing_fighter_loops_through_four_poses(size):
    frames = street(size).render(placed(16, 48, game=street(size)), tapped(60))
    assert np.array_equal(frames[24:], frames[:-24])
    for half in np.split(frames, 2, axis=2):
        assert len({picture.tobytes() for picture in half}) == 4


@pytest.mark.parametrize("name", ROSTER)
def test_every_identity_shows_the_shared_skin_and_outline(name):
    start = street().reset(state=placed(16, 48), characters=[name, next(other for other in ROSTER if other != name)])
    for picture in (start.frame[30:84, :64], start.players[0].portrait):
        assert min(count(picture, colour) for colour in (SKIN, ROSTER[name].colour)) >= 5
        # The outline is one pixel wide and smoothed, so few of its pixels are exact.
        assert (np.abs(picture - np.array(OUTLINE)).max(axis=-1) < 32).sum() >= 20


def test_a_shadow_follows_its_fighter_and_stays_on_the_ground_in_a_jump():
    game, floor = street(), np.s_[84:92, :96]
    bare = game.reset(state=placed(58, 58)).frame[floor].astype(int)
    game.reset(state=placed(16, 58))
    for row in tapped(JUMP_FRAMES // 2, Key.JUMP, Key.RIGHT):
        frame = game.step(row)
    assert game.telemetry.players[0].box[3] < 60
    _, columns = np.nonzero((bare - frame[floor]).min(axis=-1) > 30)
    assert len(columns) > 100
    assert columns.mean() == pytest.approx(2 * (16 + JUMP_FRAMES // 2), abs=1)


@pytest.mark.parametrize(("gap", "guard", "shown"), [(10, (), (6, 0)), (10, (Key.RIGHT,), (0, 6)), (30, (), (0, 0))])
def test_a_hit_and_a_block_each_show_their_spark_and_a_miss_shows_none(gap, guard, shown):
    keys = tapped(20, Key.LIGHT_PUNCH)
    keys[:, 1] = chord(*guard)
    frames = street().render(placed(58 - gap, 58), keys)
    assert tuple(np.count_nonzero(count(frames, colour)) for colour in (YELLOW, BLUE)) == shown


@pytest.mark.parametrize("player", [0, 1])
def test_an_attack_spends_its_own_player_s_stamina_and_time_restores_it(player):
    game = street((64, 48))
    frames = game.render(placed(16, 48, game=game), tapped(40, Key.HEAVY_PUNCH, player=player))
    gauges = [count(half, STAMINA).tolist() for half in np.split(frames[:, 5:6], 2, axis=2)]
    assert gauges[player] == [16, *[12] * 17, *[13] * 6, *[14] * 6, *[15] * 6, *[16] * 5]
    assert gauges[1 - player] == [16] * 41


def test_every_pair_of_identities_meets_on_both_backdrops():
    game = street((64, 48))
    starts = [game.reset(seed) for seed in range(2 * game.matchups)]
    skies = [start.frame[8:12].tobytes() for start in starts]
    assert set(skies) == set(skies[:2])
    meetings = {(sky, *(player.name for player in start.players)) for sky, start in zip(skies, starts, strict=True)}
    assert len(meetings) == len(starts)


def test_a_fight_goes_as_on_the_still_stage():
    plain, dressed, rounds = *(rules([Fighter(20, 1), Fighter(34, -1)]) for rules in (Fight, Street)), 0
    for row in long_trace(5000, 0):
        plain.advance(row)
        dressed.advance(row)
        assert (dressed.fighters, dressed.round_over) == (plain.fighters, plain.round_over)
        assert all(0 <= one.stamina <= 16 for one in dressed.conditions)
        if dressed.round_over:
            rounds += 1
            assert [one.stamina for one in dressed.conditions] == [16, 16]
    assert rounds


@pytest.mark.parametrize("seed", [0, 1])
def test_a_state_saved_during_a_spark_continues_exactly_in_another_game(seed):
    game, rows = street((64, 48)), iter(long_trace(1000, seed))
    game.reset(seed)
    while all(fighter.health == 1 for fighter in game.telemetry.players):
        frame = game.step(next(rows))
    state, keys = game.save_state(), np.stack(list(rows)[:100])
    frames = [frame, *(game.step(row) for row in keys)]
    assert np.array_equal(open_game("arena", (64, 48), "street").render(state, keys), frames)


@pytest.mark.parametrize(("saved", "opened"), [("still", "street"), ("street", "still")])
def test_another_stage_s_state_is_refused(saved, opened):
    with pytest.raises(WanToFightError, match=f"not saved on Arena's {opened} stage"):
        open_game("arena", (64, 48), opened).reset(state=open_game("arena", (64, 48), saved).reset().state)


def test_a_state_with_an_unknown_backdrop_is_refused():
    with pytest.raises(WanToFightError, match="not a saved state of Arena"):
        street().reset(state=street().reset().state.replace(b"market", b"moon"))

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.arena.rules import FULL_HEALTH, KO_FRAMES, READY_FRAMES, Fighter
from wantofight.collectors.arena.tournament import Tournament
from wantofight.collectors.bots.controllers import bot
from wantofight.collectors.rollouts import probes
from wantofight.episodes.keys import Key, chord

DOWN, LEFT, RIGHT, PUNCH = (chord(key) for key in (Key.CROUCH, Key.LEFT, Key.RIGHT, Key.LIGHT_PUNCH))
NONE = chord()


def play(first, second=(), frames=60, gap=40):
    """The fight, and the first player's projectile in each frame."""
    fight, flight = Tournament([Fighter(28, 1), Fighter(28 + gap, -1)], 32, 16), []
    for frame in range(frames):
        fight.advance(np.array([rows[frame] if frame < len(rows) else NONE for rows in (first, second)]))
        flight.append(fight.projectiles[0] and fight.projectiles[0].x)
    return fight, [x for x in flight if x is not None]


def test_the_older_stages_are_as_they_were_released():
    assert [probes.arena_digest(stage) for stage in ("still", "scrolling")] == ["7c16ef0d88ae", "b386043cdf7d"]


@pytest.mark.parametrize(
    ("rows", "throws"),
    [
        ([DOWN, RIGHT, PUNCH], True),
        ([DOWN, DOWN | RIGHT, RIGHT | chord(Key.HEAVY_PUNCH)], True),
        ([DOWN, RIGHT, *[NONE] * 6, PUNCH], True),
        ([DOWN, RIGHT, *[NONE] * 7, PUNCH], False),
        ([DOWN, LEFT, PUNCH], False),
        ([RIGHT, DOWN, PUNCH], False),
        ([DOWN, DOWN | RIGHT | PUNCH], False),
        ([DOWN, RIGHT, chord(Key.LIGHT_KICK)], False),
        ([DOWN, RIGHT | chord(Key.JUMP), PUNCH], False),
    ],
)
def test_only_down_forward_and_a_punch_within_nine_frames_throw(rows, throws):
    fight, flight = play(rows)
    assert bool(flight) == throws
    assert [fighter.health for fighter in fight.fighters] == [FULL_HEALTH, FULL_HEALTH - 2 * throws]
    assert set(np.diff(flight)) <= {2}


@pytest.mark.parametrize(
    "answer",
    [[RIGHT] * 60, [*[NONE] * 15, chord(Key.JUMP)], [DOWN, LEFT, PUNCH]],
    ids=["blocked", "jumped", "met by another"],
)
def test_a_projectile_can_be_answered(answer):
    fight, flight = play([DOWN, RIGHT, PUNCH], answer)
    assert flight
    assert [fighter.health for fighter in fight.fighters] == [FULL_HEALTH] * 2
    assert fight.projectiles == [None, None]


def test_the_clock_ticks_each_second_and_ends_the_round():
    game, clocks, pictures = open_game("arena", (64, 48), "tournament"), [], {}
    game.reset()
    while not game.telemetry.round_over:
        frame = game.step(np.zeros((2, 8), bool))
        clocks.append(game.telemetry.clock)
        pictures.setdefault(frame[1:6, 28:36].tobytes(), set()).add(clocks[-1])
    ticking = [60 - frame // 30 for frame in range(1, 1800)]
    assert clocks == [*ticking, *[0] * KO_FRAMES, *[60] * (READY_FRAMES + 1)]
    assert sorted(map(list, pictures.values())) == [[value] for value in range(61)]


@pytest.mark.parametrize("seed", range(3))
def test_bots_throw_and_a_state_saved_in_flight_continues_exactly(seed):
    game, random = open_game("arena", (64, 48), "tournament"), np.random.default_rng(seed)
    game.reset(seed)
    rows = map(np.stack, zip(bot(game, 0, random), bot(game, 1, random), strict=True))
    for _ in range(2000):
        game.step(next(rows))
        if flying := [fighter.projectile for fighter in game.telemetry.players if fighter.projectile]:
            break
    left, top, right, bottom = flying[0]
    assert max(right - left, bottom - top) <= 5
    state, played = game.save_state(), [(row, game.step(row)) for _, row in zip(range(80), rows, strict=False)]
    keys, frames = map(np.stack, zip(*played, strict=True))
    assert np.array_equal(open_game("arena", (64, 48), "tournament").render(state, keys)[1:], frames)


@pytest.mark.parametrize(("saved", "opened"), [("scrolling", "tournament"), ("tournament", "scrolling")])
def test_another_stage_s_state_is_refused(saved, opened):
    with pytest.raises(WanToFightError, match=f"not saved on Arena's {opened} stage"):
        open_game("arena", (64, 48), opened).reset(state=open_game("arena", (64, 48), saved).reset().state)

"""How each kind of sequence is played in the real game, and what its telemetry must then show.

A script may look at the game as it goes. Only its keys are kept, and the engine gets those.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, cycle, islice, repeat, takewhile
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...collectors.bots.controllers import bearing_of, bot
from ...collectors.bots.moves import ATTACKS_ONLY, EVERY_MOVE, Move, perform, random_match, random_trace
from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, CHUNK_FRAMES, PLAYERS, ROW, Key, Keys, chord
from ..config import SequenceKind
from .tracks import CUE_ROWS, HELD_FRAMES, STEP, Cue, Track

TABLE_ROWS, PERIOD_ROWS = 32, 304
_PROBED_ROWS, _KNOCKOUT_ROWS, _ASSAULT_ROWS, _THROW_ROWS, _CLOCK_ROWS = 88, 96, 480, 64, 600
_WALL_ROWS, _CHORD_ROWS, _TIMEOUT_ROWS, _LAST_SECONDS = 96, 320, 400, 10
_REST_ROWS = 80
"""Before a session's probe. It outlasts a fall and a KO, which a generated match may have at other times."""
_LONGEST_APPROACH, _LONGEST_BEATING, _LONGEST_WAIT = 120, 2400, 6000
_PROBES = (
    (Key.JUMP, Key.CROUCH), (Key.CROUCH, Key.JUMP), (Key.JUMP, None), (Key.CROUCH, None),
    (Key.HEAVY_PUNCH, None), (Key.LIGHT_KICK, None),
)  # fmt: skip
_COMPOSITES: tuple[Move, ...] = ("leap", "crouch_attack", "air_attack")
_IDLE = np.zeros(ROW, dtype=bool)


class Script(NamedTuple):
    rows: Iterable[Keys]
    """No keys are held once they run out."""
    cue: Cue | None = None


@dataclass(frozen=True)
class Scene:
    stream: tuple[int, int]
    """Sets its random numbers apart from every other kind's. To change it is to change the suites."""
    rows: int
    script: Callable[[Game, Generator, int], Script]
    """Also given the sequence's number, so that a second try keeps the same key and player."""
    confirms: Callable[[Track], bool]
    wanted: str
    """What `confirms` looks for, in words."""
    lead_in: Callable[[Game, Generator], Iterable[Keys]] = lambda game, random: ()
    """Played before the start."""
    needs_telemetry: bool = True
    tries: int = 200


def legible_keys(game: Game) -> list[Key]:
    """Those whose effect the game's telemetry can confirm."""
    fighters = game.telemetry.players
    if fighters and fighters[0].action is not None:
        return list(game.keys)
    return [key for key in game.keys if key not in ATTACK_KEYS and (key != Key.CROUCH or game.overhead)]


def _row(player: int, keys: Keys, other: Keys = _IDLE[0]) -> Keys:
    return np.stack([other, keys] if player else [keys, other])


def _rest(rows: int) -> Iterator[Keys]:
    return repeat(_IDLE, rows)


def _closing_in(game: Game) -> Iterator[Keys]:
    while True:
        bearings = (bearing_of(game, player) for player in range(PLAYERS))
        yield np.stack([chord(bearing.toward) | bearing.line_up for bearing in bearings])


def _approach(game: Game, random: Generator) -> Iterator[Keys]:
    yield from takewhile(lambda _: not bearing_of(game, 0).in_reach, islice(_closing_in(game), _LONGEST_APPROACH))
    yield from islice(_closing_in(game), int(random.integers(3)))
    yield from _rest(4)


def _basic(game: Game, random: Generator, number: int) -> Script:
    turn, index = divmod(number, len(game.keys))
    cue = Cue(row=int(random.integers(1, 1 + TABLE_ROWS - CUE_ROWS)), player=turn % PLAYERS, key=game.keys[index])
    held = random.integers(2, 7) if cue.key in ATTACK_KEYS else random.integers(6, 17)
    rows = chain(_rest(cue.row), repeat(_row(cue.player, chord(cue.key)), int(held)))
    return Script(rows, cue if cue.key in legible_keys(game) else None)


def _composite(game: Game, random: Generator, number: int) -> Script:
    turn, index = divmod(number, len(_COMPOSITES))
    move = perform(_COMPOSITES[index], Key.LEFT if random.random() < 0.5 else Key.RIGHT, random)
    return Script(chain(_rest(int(random.integers(1, 9))), (_row(turn % PLAYERS, keys) for keys in move)))


def _random_play(game: Game, random: Generator, number: int) -> Script:
    return Script(random_match(TABLE_ROWS, EVERY_MOVE, random))


def _brawl(game: Game, random: Generator, number: int) -> Script:
    return Script(map(np.stack, zip(*(bot(game, player, random) for player in range(PLAYERS)), strict=True)))


def _assault(game: Game, player: int, random: Generator) -> Iterator[Keys]:
    attack = random.choice([key for key in game.keys if key in ATTACK_KEYS] or ATTACK_KEYS)
    while True:
        bearing = bearing_of(game, player)
        yield from repeat(_row(player, chord(bearing.toward) | bearing.line_up), 4)
        if bearing.in_reach:
            yield from chain(repeat(_row(player, chord(attack)), 3), _rest(9))


def _healths(game: Game) -> list[float]:
    return [fighter.health or 0 for fighter in game.telemetry.players]


def _wear_down(game: Game, random: Generator) -> Iterator[Keys]:
    """One player beats the other until one more such blow would end the round."""
    player = int(random.integers(PLAYERS))
    for row in islice(_assault(game, player, random), _LONGEST_BEATING):
        before = _healths(game)[1 - player]
        yield row
        if (left := _healths(game)[1 - player]) <= before - left + 1e-6:
            break
    yield from chain(_rest(32), _approach(game, random))


def _finish(game: Game, random: Generator, number: int) -> Script:
    return Script(islice(_assault(game, int(np.argmax(_healths(game))), random), TABLE_ROWS))


def _press_on(game: Game, random: Generator, number: int) -> Script:
    """Step in and strike, over and over. It never looks at the game, so it suits a match that goes its own way."""
    player, attack = number % PLAYERS, random.choice([key for key in game.keys if key in ATTACK_KEYS] or ATTACK_KEYS)
    step, blow = (_row(player, chord(key)) for key in (bearing_of(game, player).toward, attack))
    return Script(cycle([*repeat(step, 9), *repeat(blow, 3), *_rest(11)]))


def _both_hold(game: Game, player: int) -> Keys:
    """The row in which one walks at the other, who holds away."""
    return np.stack([chord(bearing_of(game, player).toward)] * PLAYERS)


def _to_a_wall(game: Game, random: Generator) -> Iterator[Keys]:
    yield from _approach(game, random)
    yield from repeat(_both_hold(game, int(random.integers(PLAYERS))), _LONGEST_APPROACH)


def _press_a_blocker(game: Game, random: Generator, number: int) -> Script:
    """The one who is nearer the screen's middle attacks at a steady pace, and the other holds away."""
    player = int(np.argmin([abs(fighter.centre[0] - game.size[0] / 2) for fighter in game.telemetry.players]))
    attack = _row(player, chord(random.choice([key for key in game.keys if key in ATTACK_KEYS])))
    held = _both_hold(game, player)
    return Script(chain(repeat(held, int(random.integers(8))), cycle([*repeat(held | attack, 3), *repeat(held, 21)])))


def _any_chords(game: Game, random: Generator, number: int) -> Script:
    """As an untrained agent plays: any keys, for a chunk each."""
    return Script((random.random((_CHORD_ROWS // CHUNK_FRAMES, *ROW)) < 0.5).repeat(CHUNK_FRAMES, axis=0))


def _until_the_last_seconds(game: Game, random: Generator) -> Iterator[Keys]:
    yield from takewhile(lambda _: (game.telemetry.clock or 0) > _LAST_SECONDS, _rest(_LONGEST_WAIT))


def _throw(game: Game, random: Generator, number: int) -> Script:
    """The other player stands, holds away or plays at random, in turn."""
    turn, player = divmod(number, PLAYERS)
    toward = bearing_of(game, player).toward
    motion = chain(repeat(chord(), int(random.integers(1, 9))), perform("throw", toward, random), repeat(chord()))
    other = [repeat(chord()), repeat(chord(toward)), random_trace(_THROW_ROWS, EVERY_MOVE, random)][turn % 3]
    return Script(_row(player, *rows) for rows in zip(motion, other, strict=False))


def _feint(game: Game, random: Generator, number: int) -> Script:
    """Motions to either side, of which `confirms` leaves those that go the wrong way, are slow or end in a kick."""
    return Script(random_match(_THROW_ROWS, {**EVERY_MOVE, "throw": 12}, random))


def _pass_time(game: Game, random: Generator, number: int) -> Script:
    return Script(random_match(_CLOCK_ROWS, EVERY_MOVE, random))


def _probed(game: Game, random: Generator, rows: int, before: Iterable[Keys]) -> Script:
    """`before`, and then in the last rows a different input from each player."""
    legible = {*legible_keys(game), None}
    probes = [probe for probe in _PROBES if legible.issuperset(probe)] or [(Key.LEFT, None)]
    key, other = probes[random.integers(len(probes))]
    cue = Cue(row=rows - CUE_ROWS, player=int(random.integers(PLAYERS)), key=key, other=other, coarse=True)
    held = _row(cue.player, chord(key), chord() if other is None else chord(other))
    return Script(chain(islice(chain(before, repeat(_IDLE)), cue.row), repeat(held, 16)), cue)


def _static(game: Game, random: Generator, number: int) -> Script:
    return _probed(game, random, TABLE_ROWS, ())


def _jump_over(game: Game, random: Generator, number: int) -> Script:
    player = number % PLAYERS
    toward = bearing_of(game, player).toward
    leap = chain(repeat(_row(player, chord(Key.JUMP, toward)), 4), repeat(_row(player, chord(toward)), 20))
    return _probed(game, random, _PROBED_ROWS, chain(_rest(int(random.integers(4, 25))), leap))


def _chase(game: Game, random: Generator, number: int) -> Script:
    """One flees and then turns back, and the pursuer passes over it, or in a ring around it."""
    player = number % PLAYERS
    ahead, back, *_ = bearing_of(game, player)
    duck = chord(Key.CROUCH) & game.overhead
    rows = chain(
        repeat(_row(player, chord(ahead), chord(ahead)), int(random.integers(16, 25))),
        repeat(_row(player, chord(ahead, Key.JUMP), chord(back) | duck), 16),
        repeat(_row(player, chord(ahead), chord(back)), int(random.integers(8, 21))),
    )
    return _probed(game, random, _PROBED_ROWS, rows)


def _overlap(game: Game, random: Generator, number: int) -> Script:
    """They press together, pass through each other where the game allows it, and press together again."""
    through = next(_closing_in(game)) | (chord(Key.JUMP) & (not game.overhead))
    pressing = int(random.integers(2, 10))
    rows = chain(islice(_closing_in(game), pressing), repeat(through, 4), islice(_closing_in(game), 56 - pressing))
    return _probed(game, random, _PROBED_ROWS, rows)


def _period(game: Game, random: Generator, number: int) -> Script:
    """A segment of a long session."""
    return _probed(game, random, PERIOD_ROWS, islice(_brawl(game, random, 0).rows, PERIOD_ROWS - CUE_ROWS - _REST_ROWS))


def _active(track: Track) -> int:
    """How many of the fighters do something. With no names for actions, an attack on the spot does not count."""
    moves = np.ptp(track.centres, axis=0).max(axis=-1) >= STEP
    return int((moves | (track.actions != track.actions[0]).any(axis=0)).sum())


def _untouched(track: Track) -> bool:
    return not (track.overlap.any() or track.losses.any())


def _lands_a_hit(track: Track) -> bool:
    return bool(track.overlap.any() if np.isnan(track.health).all() else track.losses.any())


def _crossed(track: Track) -> bool:
    across = track.centres[[0, -1 - CUE_ROWS], :, 0]
    return bool(np.diff(across).prod() < 0)


def _chased(track: Track) -> bool:
    return _crossed(track) and bool((np.ptp(track.centres[..., 0], axis=0) >= 1 / 4).all())


def _hidden(track: Track) -> bool:
    return bool((track.overlap >= 1 / 4).sum() >= HELD_FRAMES and track.overlap[-1 - CUE_ROWS] > 0)


def _knocked_out(track: Track) -> bool:
    return bool((track.health[0] > 0).all() and (track.health == 0).any())


def _began_anew(track: Track) -> bool:
    return bool((np.maximum.accumulate((track.health == 0).any(axis=1)) & (track.health == 1).all(axis=1)).any())


def _all_blocked(track: Track) -> bool:
    return bool((track.actions == "block").any() and not track.losses.any())


def _timed_out(track: Track) -> bool:
    return bool((track.clock[: -4 * CHUNK_FRAMES] == 0).any())


def _flew(track: Track) -> bool:
    return bool(track.flying.sum() >= HELD_FRAMES)


def _never_threw(track: Track) -> bool:
    return not (track.flying.any() or (track.actions == "throw").any())


def _stood(track: Track) -> bool:
    return not (track.health == 0).any()


def _anything(track: Track) -> bool:
    return True


def random_keys(kind: SequenceKind, rows: int) -> Scene:
    """The short suite's sequences, whose length is a parameter."""
    stream, moves = ((0, 1), EVERY_MOVE) if kind == "all_keys" else ((1, 1), ATTACKS_ONLY)

    def script(game: Game, random: Generator, number: int) -> Script:
        return Script(random_match(rows, moves, random))

    return Scene(stream, rows, script, _anything, "random keys", needs_telemetry=False)


SCENES: dict[SequenceKind, Scene] = {
    "drift": Scene((2, 1), PERIOD_ROWS, _period, _anything, "a probe every 10 seconds", tries=30),
    "basic": Scene((0, 2), TABLE_ROWS, _basic, _untouched, "one key's action with no contact", needs_telemetry=False),
    "composite": Scene(
        (1, 2),
        TABLE_ROWS,
        _composite,
        lambda track: _untouched(track) and _active(track) <= 1,
        "one player's move with no contact",
        needs_telemetry=False,
    ),
    "apart": Scene(
        (2, 2),
        TABLE_ROWS,
        _random_play,
        lambda track: _untouched(track) and _active(track) == PLAYERS,
        "both acting apart",
    ),
    "contact": Scene((3, 2), TABLE_ROWS, _brawl, _lands_a_hit, "a hit", _approach),
    "knockout": Scene((4, 2), _KNOCKOUT_ROWS, _finish, _knocked_out, "a KO", _wear_down, tries=6),
    "static": Scene(
        (5, 2), TABLE_ROWS, _static, _untouched, "two different actions with no contact", needs_telemetry=False
    ),
    "jump_over": Scene((6, 2), _PROBED_ROWS, _jump_over, _crossed, "a jump that changes sides", _approach),
    "chase": Scene((7, 2), _PROBED_ROWS, _chase, _chased, "a chase that changes sides", _approach),
    "overlap": Scene((8, 2), _PROBED_ROWS, _overlap, _hidden, "one fighter hiding a quarter of the other", _approach),
    "long": Scene((9, 2), PERIOD_ROWS, _period, _anything, "a probe every 10 seconds for over a minute", tries=30),
    "assault": Scene((10, 2), _ASSAULT_ROWS, _press_on, _began_anew, "a KO and a new round", tries=6),
    "block": Scene((14, 2), TABLE_ROWS, _press_a_blocker, _all_blocked, "a block", _approach, tries=30),
    "wall_block": Scene((15, 2), _WALL_ROWS, _press_a_blocker, _all_blocked, "blocks at a wall", _to_a_wall, tries=30),
    "chords": Scene((16, 2), _CHORD_ROWS, _any_chords, _anything, "random chords", _approach),
    "timeout": Scene(
        (17, 2), _TIMEOUT_ROWS, lambda *_: Script(()), _timed_out, "a time-out", _until_the_last_seconds, tries=3
    ),
    "throw": Scene((11, 2), _THROW_ROWS, _throw, _flew, "a projectile in flight"),
    "feint": Scene((12, 2), _THROW_ROWS, _feint, _never_threw, "motions that throw nothing"),
    "clock": Scene((13, 2), _CLOCK_ROWS, _pass_time, _stood, "20 seconds with no KO", tries=30),
}

"""Searches the real game for the loop of keys that does best against a rival without looking at the screen."""

from itertools import groupby, product

import numpy as np

from ..episodes.keys import ATTACK_KEYS, CHUNK_FRAMES, KEY_NAMES, Key, Keys, chord
from ..episodes.progress import progress
from .duels import play_rounds
from .moves import BY_SIDE
from .players import Player, fixed
from .rounds import Rounds

_CHORDS = [
    chord(*across, *down, *attack)
    for attack, down, across in product(
        [(), *zip(ATTACK_KEYS[::-1])], [(), (Key.CROUCH,), (Key.JUMP,)], [(), (Key.LEFT,), (Key.RIGHT,)]
    )
]
_HELD = list(np.repeat(np.array(_CHORDS)[:, None], CHUNK_FRAMES, axis=1))
_ROLLS = [np.array([chord(key) for key in (Key.CROUCH, Key.LEFT, Key.RIGHT, attack)]) for attack in ATTACK_KEYS]
"""Each makes the usual special move toward either side, as fast as it can be made."""
_MOST_PIECES = 5
_HEATS = ((3, 1 / 8, True), (8, 1 / 5, False), (32, 0, False))
"""Successive halving: each heat's rounds, the share that goes on, and whether a variation of each joins them."""


def best_pattern(rounds: Rounds, rival: Player, count: int, first_seed: int) -> Keys:
    """Rows [T, 8], from `count` candidates and variations of the best.

    The candidates are rolls, every chord held, each move to one side and then to the other, and then random loops.
    """
    random, seed = np.random.default_rng(first_seed), first_seed
    planned = [*_ROLLS, *_HELD, *np.concatenate(BY_SIDE, axis=1)]
    loops = (
        np.concatenate([_piece(random) for _ in range(random.integers(2, 1 + _MOST_PIECES))]) for _ in range(count)
    )
    candidates: list[Keys] = [*planned, *loops][:count]
    for length, share, varies in _HEATS:
        if len(candidates) == 1:
            break
        scores, seeds = [], range(seed, seed := seed + length)
        with progress("patterns", len(candidates), unit="pattern") as bar:
            for pattern in candidates:
                leads = play_rounds(rounds, fixed(pattern), rival, seeds)
                # Over a few rounds many win as often, and the lead tells them apart.
                scores.append((leads > 0).mean() + leads.mean() / length)
                bar.update()
        best = np.argsort(scores, kind="stable")[::-1][: max(round(share * len(candidates)), 1)]
        candidates = [candidates[index] for index in best]
        candidates += [_varied(pattern, random) for pattern in candidates if varies]
    return candidates[0]


def _piece(random: np.random.Generator) -> Keys:
    """One of the agent's moves, or a chord for 1 to 32 frames."""
    if random.random() < 0.4:
        return np.array(random.choice(np.concatenate(BY_SIDE)))
    return np.tile(random.choice(_CHORDS), (2 ** int(random.integers(6)), 1))


def _varied(pattern: Keys, random: np.random.Generator) -> Keys:
    """With a new piece, in the place of none or some of its rows."""
    first, last = np.sort(random.integers(len(pattern) + 1, size=2))
    return np.concatenate([pattern[:first], _piece(random), pattern[last:]])


def describe(pattern: Keys) -> str:
    """Such as `crouch+heavy_punch x5, nothing x3`."""
    names = ("+".join(name for name, held in zip(KEY_NAMES, row, strict=True) if held) or "nothing" for row in pattern)
    return ", ".join(f"{name} x{len(list(rows))}" for name, rows in groupby(names))

"""The real frames and telemetry that the state reader learns from.

Bots play them from fixed seeds, so the reader is the same judge whatever the dataset, and has seen no suite.
"""

from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...collectors.bots.controllers import bot
from ...episodes.forbidden import KeyFilter
from ...episodes.frames import Frames, resize
from ...episodes.game import Game, Telemetry
from ...episodes.keys import PLAYERS, cancel_opposites
from ...episodes.progress import progress
from ...episodes.stored import load_arrays, save_arrays
from ..suites.tracks import Track

READER_SIZE = (64, 48)
"""The reader sees every game at this size."""
_EVERY, _ROUND_ROWS = 4, 900


@dataclass(frozen=True)
class Examples:
    frames: Frames
    names: NDArray[np.str_]
    """[frames, players]."""
    telemetry: Track

    @classmethod
    def load(cls, path: Path) -> "Examples | None":
        """None for a game with no telemetry."""
        arrays = load_arrays(path)
        return cls(arrays.pop("frames"), arrays.pop("names"), Track(**arrays)) if arrays else None


def render_examples(game: Game, total: int, path: Path) -> None:
    game.reset()
    if not game.telemetry.players:
        save_arrays(path, {})
        return
    frames, names = np.empty((total, *READER_SIZE[::-1], 3), np.uint8), []
    states: list[Telemetry] = []
    with progress("examples", total, unit="frame") as bar:
        for number in count():
            random = np.random.default_rng([0, 0, number, 3])
            start, allowed = game.reset(int(random.integers(2**62))), KeyFilter(game.forbidden)
            frame, bots = start.frame, [bot(game, player, random) for player in range(PLAYERS)]
            for row in range(_ROUND_ROWS):
                if row % _EVERY == 0:
                    frames[len(states)] = resize(frame, READER_SIZE)
                    states.append(game.telemetry)
                    names.append([player.name for player in start.players])
                    bar.update()
                if len(states) == total:
                    save_arrays(path, {"frames": frames, "names": np.array(names), **vars(Track.of(states, game.size))})
                    return
                if game.telemetry.round_over:
                    break
                frame = game.step(allowed(cancel_opposites(np.stack([next(controller) for controller in bots]))))

"""The console from power-on, on which a person inserts coins, picks characters and saves a start."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock

from ..collectors.game_file import read_spec
from ..collectors.libretro.console import Console
from ..collectors.libretro.machine import Button
from ..collectors.libretro.setup import Fighter, add_start
from ..collectors.libretro.states import State
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.keys import Keys
from .screens import Screen

_PRESS_ROWS = 3


class Setup(Screen):
    """One console, which outlives pages, so that a reload does not switch it off."""

    mode = "real"

    def __init__(self, game_file: Path) -> None:
        self._path, self._lock = game_file, Lock()
        self._console: Console | None = None
        self._presses: dict[tuple[int, Button], int] = {}

    def press(self, player: int, button: Button) -> None:
        with self._lock:
            self._presses[player, button] = _PRESS_ROWS

    def advance(self, row: Keys) -> list[Frames]:
        with self._lock:
            console = self._console = self._console or Console(read_spec(str(self._path)), self._path.parent)
            pads = console.pads(row)
            for player, button in self._presses:
                pads[player].add(button)
            self._presses = {place: rows - 1 for place, rows in self._presses.items() if rows > 1}
            console.run_row(pads)
            return [console.core.frame()]

    def keep(self, fighters: Sequence[Fighter]) -> None:
        with self._lock:
            if self._console is None:
                raise WanToFightError("The console is not switched on.")
            core = self._console.core
            add_start(self._path, self._console, State(core.save(), core.frame(), ()), fighters)

    def close(self) -> None:
        """The console stays on."""

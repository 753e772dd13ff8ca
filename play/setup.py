"""The console from power-on, on which a person inserts coins, picks characters and saves a start."""

import secrets
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock

from ..collectors.game_file import read_spec
from ..collectors.libretro.console import Console
from ..collectors.libretro.game import read_start
from ..collectors.libretro.machine import Button
from ..collectors.libretro.setup import Fighter, add_start, remove_start
from ..collectors.libretro.spec import SavedStart
from ..collectors.libretro.states import State
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.keys import Keys
from ..episodes.stored import short_hash
from ..episodes.yaml_file import read_yaml
from .screens import Screen

_PRESS_ROWS = 3


class Setup(Screen):
    """One console, which outlives pages, so that a reload does not switch it off."""

    mode = "real"

    def __init__(self, game_file: Path, built_in: Path | None = None) -> None:
        """If `game_file` does not exist yet, the first change makes it from `built_in`."""
        self._path, self._built_in, self._lock = game_file, built_in, Lock()
        self._presses: dict[tuple[int, Button], int] = {}
        self._moment: str | None = None
        """Names the frame that is on screen."""
        spec = read_spec(str(self._source))
        self.boots_to_fight = any(press.hold for press in spec.boot) or any(not start.state for start in spec.starts)
        """Whether `boot` goes through the menus, so that Coin and Start would only undo its work."""

    def starts(self) -> dict[str, SavedStart]:
        """By id."""
        return {short_hash(start): start for start in read_spec(str(self._source)).starts}

    def frame_of(self, start_id: str) -> Frames:
        if (start := self.starts().get(start_id)) is None:
            raise WanToFightError("The game file no longer has that start.")
        with self._lock:
            return read_start(start, self._console, self._source.parent).frame

    def press(self, player: int, button: Button) -> None:
        with self._lock:
            self._presses[player, button] = _PRESS_ROWS

    def reset(self) -> None:
        """Back to where the game file's `boot` ends."""
        with self._lock:
            self._console.core.load(self._console.booted.core)
            self._presses, self._moment = {}, None

    def advance(self, row: Keys) -> list[Frames]:
        with self._lock:
            pads = self._console.pads(row)
            for player, button in self._presses:
                pads[player].add(button)
            self._presses = {place: rows - 1 for place, rows in self._presses.items() if rows > 1}
            self._console.run_row(pads)
            self._moment = secrets.token_hex(4)
            return [self._console.core.frame()]

    def keep(self, fighters: Sequence[Fighter]) -> None:
        """The game file is read again, so that a correction to it needs no new boot."""
        with self._lock:
            if self._moment is None:
                raise WanToFightError("The console has not run since it was switched on.")
            state = State(self._console.core.save(), self._console.core.frame(), ())
            add_start(self._path, read_yaml(self._source), self._console, state, self._moment, fighters)

    def remove(self, start_id: str) -> None:
        with self._lock:
            remove_start(self._path, read_yaml(self._source), start_id)

    def close(self) -> None:
        """The console stays on."""

    @property
    def _source(self) -> Path:
        return self._path if self._built_in is None or self._path.exists() else self._built_in

    @cached_property
    def _console(self) -> Console:
        return Console(read_spec(str(self._source)), self._source.parent)

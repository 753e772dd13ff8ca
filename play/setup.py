"""The console from power-on, on which a person inserts coins, picks characters and saves a start."""

import secrets
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from ..collectors.game_file import read_spec
from ..collectors.libretro.console import Console
from ..collectors.libretro.game import read_start
from ..collectors.libretro.machine import Button
from ..collectors.libretro.ram import read_memory
from ..collectors.libretro.setup import Fighter, add_start, remove_start
from ..collectors.libretro.spec import LibretroSpec, SavedStart
from ..collectors.libretro.states import State
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, size_of
from ..episodes.keys import Keys
from ..episodes.stored import short_hash
from ..episodes.yaml_file import read_yaml
from .discovery import Search
from .screens import Screen

_PRESS_ROWS = 3


@lru_cache(maxsize=1)
def _spec_of(path: Path, text: bytes) -> LibretroSpec:
    """Boxes are asked for on every frame, so the file is parsed again only when its `text` changes."""
    return read_spec(str(path))


class Setup(Screen):
    """One console, which outlives pages, so that a reload does not switch it off."""

    mode = "real"

    def __init__(self, game_file: Path, built_in: Path | None = None) -> None:
        """If `game_file` does not exist yet, the first change makes it from `built_in`."""
        self._path, self._built_in, self._lock = game_file, built_in, Lock()
        self._presses: dict[tuple[int, Button], int] = {}
        self._moment: str | None = None
        """Names the frame that is on screen."""
        self._search: Search | None = None
        spec = read_spec(str(self._source))
        self.boots_to_fight = any(press.hold for press in spec.boot) or any(not start.state for start in spec.starts)
        """Whether `boot` goes through the menus, so that Coin and Start would only undo its work."""

    @property
    def pace(self) -> float:
        return 1 / self._console.info.rate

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
            moment, state = self._paused()
            add_start(self._path, read_yaml(self._source), self._console, state, moment, fighters)

    def boxes(self) -> list[list[float]]:
        """Each player's now, as shares of the frame: by what a search proposes, or else by the game file."""
        spec = (self._search and self._search.proposed) or _spec_of(self._source, self._source.read_bytes())
        with self._lock:
            core = self._console.core
            core.check_offsets(offsets := spec.offsets())
            memory, size = (
                read_memory(core, offsets),
                size_of(self._console.booted.frame if self._moment is None else core.frame()),
            )
        return [np.divide(player.box(spec.ram, memory), size * 2).round(4).tolist() for player in spec.players or ()]

    def discover(self) -> None:
        """Begin a search from the frame that is on screen."""
        with self._lock:
            if self._search and self._search.is_running:
                raise WanToFightError("A search is running already.")
            self._search = Search(self._source, self._paused()[1].pack(self._console.info))

    def discovery(self) -> dict[str, object] | None:
        return self._search.describe() if self._search else None

    def drop_discovery(self) -> None:
        if search := self._search:
            search.abandon()
            self._search = None

    def take_discovery(self) -> None:
        with self._lock:
            if self._search is None:
                raise WanToFightError("There is nothing to take. Pause in a fight, and press Discover.")
            self._search.apply(self._source, self._path)
            self._search = None
            # The keys and the rate may be others now. The core stays where it is.
            self._console.take(read_spec(str(self._source)))

    def remove(self, start_id: str) -> None:
        with self._lock:
            remove_start(self._path, read_yaml(self._source), start_id)

    def close(self) -> None:
        """The console stays on."""

    def _paused(self) -> tuple[str, State]:
        if self._moment is None:
            raise WanToFightError("The console has not run since it was switched on.")
        return self._moment, State(self._console.core.save(), self._console.core.frame(), ())

    @property
    def _source(self) -> Path:
        return self._path if self._built_in is None or self._path.exists() else self._built_in

    @cached_property
    def _console(self) -> Console:
        return Console(read_spec(str(self._source)), self._source.parent)

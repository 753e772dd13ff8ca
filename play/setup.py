"""The console from power-on, on which a person inserts coins, picks characters and saves a start."""

import secrets
from collections.abc import Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from threading import Lock

import numpy as np

from ..collectors.game_file import load_game, read_spec
from ..collectors.libretro.console import Console
from ..collectors.libretro.game import read_start
from ..collectors.libretro.machine import Button
from ..collectors.libretro.ram import read_memory
from ..collectors.libretro.setup import Fighter, add_start, remove_start
from ..collectors.libretro.spec import SavedStart
from ..collectors.libretro.states import State
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames, size_of
from ..episodes.keys import Keys
from ..episodes.stored import short_hash
from ..episodes.yaml_file import read_yaml
from .discovery import Search
from .screens import Screen

_PRESS_ROWS = 3
Shown = tuple[str, int]
"""A frame as a page knows it: the name that it gave its match, and the frame's number in that."""


class Setup:
    """One console, which outlives pages, so that a reload does not switch it off. The newest match plays it."""

    def __init__(self, game_file: Path, built_in: Path | None = None) -> None:
        """If `game_file` does not exist yet, the first change makes it from `built_in`."""
        self._path, self._built_in, self._lock = game_file, built_in, Lock()
        self._presses: dict[tuple[int, Button], int] = {}
        self._match = self._paused_match = ""
        self._shown: Shown | None = None
        self._moment = ""
        """Names the files of the frame that is on screen."""
        self._search: Search | None = None
        self._spec = spec = read_spec(str(self._source))
        """As the game file was when it could last be read."""
        self._console = Console(spec, self._source.parent)
        self._frame = self._console.booted.frame
        self._cast_of = lru_cache(maxsize=1)(self._try_starts)
        self.boots_to_fight = any(press.hold for press in spec.boot) or any(not start.state for start in spec.starts)
        """Whether `boot` goes through the menus, so that Coin and Start would only undo its work."""

    def screen(self, match: str) -> Screen:
        self._match = match
        return _ConsoleScreen(self, match, self._console.info.rate)

    def cast(self) -> tuple[Cast, str | None]:
        """That of the game file as it is now. If it does not work, an empty one and the reason."""
        with self._lock:
            try:
                self._spec = read_spec(str(self._source))
                files = self._spec.files(self._source.parent)
                return self._cast_of(self._source.read_bytes(), *(file.stat().st_mtime_ns for file in files))
            except (WanToFightError, OSError) as error:
                return Cast(self._console.info, {}, []), str(error)

    def _try_starts(self, *version: object) -> tuple[Cast, str | None]:
        """That takes seconds, and so is done once for each `version` of the files."""
        try:
            with load_game(str(self._source)) as game:
                return Cast.of(game) if game.matchups else Cast(game.info, {}, []), None
        except WanToFightError as error:
            return Cast(self._console.info, {}, []), str(error)

    def starts(self) -> dict[str, SavedStart]:
        """By id."""
        return {short_hash(start): start for start in self._spec.starts}

    def frame_of(self, start_id: str) -> Frames:
        if (start := self.starts().get(start_id)) is None:
            raise WanToFightError("The game file no longer has that start.")
        with self._lock:
            core, now = self._console.core, self._console.core.save()
            try:
                return read_start(start, self._console, self._source.parent).frame
            finally:
                core.load(now)

    def press(self, player: int, button: Button) -> None:
        with self._lock:
            self._presses[player, button] = _PRESS_ROWS

    def reset(self) -> None:
        """Back to where the game file's `boot` ends."""
        with self._lock:
            self._console.core.load(self._console.booted.core)
            self._presses, self._shown = {}, None

    def advance(self, row: Keys, shown: Shown) -> list[Frames]:
        with self._lock:
            if shown[0] == self._paused_match:
                return []
            if shown[0] != self._match:
                raise WanToFightError("Another tab is playing the console now. Resume takes it back.")
            pads = self._console.pads(row)
            for player, button in self._presses:
                pads[player].add(button)
            self._presses = {place: rows - 1 for place, rows in self._presses.items() if rows > 1}
            self._console.run_row(pads)
            self._shown, self._moment, self._frame = shown, secrets.token_hex(4), self._console.core.frame()
            return [self._frame]

    def pause(self, match: str) -> Shown | None:
        """That match draws no more. Gives the console's last frame, which may still be on its way to the page."""
        with self._lock:
            self._paused_match = match
            return self._shown

    def keep(self, shown: Shown, fighters: Sequence[Fighter]) -> None:
        """The game file is read again, so that a correction to it needs no new boot."""
        with self._lock:
            add_start(self._path, read_yaml(self._source), self._console, self._paused(shown), self._moment, fighters)

    def boxes(self) -> list[list[float]]:
        """Each player's now, as shares of the frame: by what a search proposes, or else by the game file."""
        spec = (self._search and self._search.proposed) or self._spec
        with self._lock:
            core = self._console.core
            core.check_offsets(offsets := spec.offsets())
            memory, size = read_memory(core, offsets), size_of(self._frame)
        return [np.divide(player.box(spec.ram, memory), size * 2).round(4).tolist() for player in spec.players or ()]

    def discover(self, shown: Shown) -> None:
        """Begin a search from the frame that is on screen."""
        with self._lock:
            if self._search and self._search.is_running:
                raise WanToFightError("A search is running already.")
            self._search = Search(self._source, self._paused(shown).pack(self._console.info))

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

    def _paused(self, shown: Shown) -> State:
        if shown != self._shown:
            raise WanToFightError(
                "The console is no longer at this frame, since another tab has played on or reset it. Resume, and "
                "pause again."
            )
        return State(self._console.core.save(), self._frame, ())

    @property
    def _source(self) -> Path:
        return self._path if self._built_in is None or self._path.exists() else self._built_in


class _ConsoleScreen(Screen):
    mode = "real"

    def __init__(self, setup: Setup, match: str, rate: int) -> None:
        self._setup, self._match, self._numbers, self.rate = setup, match, count(1), rate

    def advance(self, row: Keys) -> list[Frames]:
        return self._setup.advance(row, (self._match, next(self._numbers)))

    def close(self) -> None:
        """The console stays on."""

"""Any libretro game behind the Game interface, as its game file describes it."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, resize, size_of
from ...episodes.game import FighterTelemetry, Game, GameInfo, Start, Telemetry, check_identities
from ...episodes.keys import KEY_NAMES, PLAYERS, ROW, Keys, as_keys
from ...episodes.stored import file_hash
from ..moves import wander
from .core import Core
from .spec import LibretroSpec, locate

_STATE_FORMAT = b"wantofight-libretro-1"
_SETTLE_ROWS = 8


class LibretroGame(Game):
    def __init__(self, spec: LibretroSpec, folder: Path, size: Size | None = None) -> None:
        """`size` None keeps the core's own pixels."""
        library, rom = locate(spec.core, folder), locate(spec.rom, folder)
        self._spec, self._core, self.overhead = spec, Core(library, rom, spec.options), spec.overhead
        self._names = [player.name for player in spec.players]
        fps = round(self._core.fps / spec.frame_skip, 3)
        self.info = GameInfo(name=spec.name, fps=fps, core_hash=file_hash(library), rom_hash=file_hash(rom))
        self._state_prefix = b" ".join([_STATE_FORMAT, file_hash(library).encode(), file_hash(rom).encode()])
        for press in spec.boot:
            for _ in range(press.frames):
                self._core.run([set(press.hold)])
        self._frame = self._core.frame()
        self._booted = self.save_state()
        self.size = size_of(self._frame)
        boxes = [np.maximum(fighter.box, 0).round().astype(int) for fighter in self.telemetry.players]
        self._portraits = {
            name: self._frame[top:bottom, left:right].copy()
            for name, (left, top, right, bottom) in zip(self._names, boxes, strict=True)
        }
        if not all(portrait.size for portrait in self._portraits.values()):
            raise WanToFightError(f"A player of {spec.name} starts off the screen. Correct `players` in its game file.")
        self.size = size or self.size

    @property
    def portraits(self) -> dict[str, Frames]:
        return self._portraits

    @property
    def telemetry(self) -> Telemetry:
        ram, (across, down) = self._core.ram(), np.divide(self.size, size_of(self._frame)).tolist()
        players = []
        for player in self._spec.players:
            left, top = player.left.read(ram), player.top.read(ram)
            box = left * across, top * down, (left + player.size[0]) * across, (top + player.size[1]) * down
            health = None if player.health is None else min(max(player.health.read(ram), 0), 1)
            players.append(FighterTelemetry(box, health, None))
        over = any(all(condition.holds(ram) for condition in group) for group in self._spec.round_over)
        return Telemetry(tuple(players), over)

    def reset(self, seed: int = 0, *, state: bytes | None = None, characters: Sequence[str] | None = None) -> Start:
        if characters is not None:
            check_identities(characters, self._names)
            if list(characters) != self._names:
                raise WanToFightError(f"In {self.info.name} the players are always {' and '.join(self._names)}.")
        self._load(self._booted if state is None else state)
        if state is None:
            random = np.random.default_rng(seed)
            warm_up = np.stack([wander(self._spec.warm_up, random) for _ in range(PLAYERS)], axis=1)
            for row in [*warm_up, *np.zeros((_SETTLE_ROWS, *ROW), dtype=bool)]:
                self._hold(row)
            self._frame = self._core.frame()
        return self._start(resize(self._frame.copy(), self.size), self._names)

    def step(self, keys: ArrayLike) -> Frames:
        self._hold(as_keys(keys, ROW))
        self._frame = self._core.frame()
        return resize(self._frame.copy(), self.size)

    def save_state(self) -> bytes:
        # A core's state holds no picture, and running a frame to get one would move the game on.
        return self._state_prefix + zlib.compress(self._frame.tobytes() + self._core.save(), 1)

    def close(self) -> None:
        self._core.close()

    def _load(self, state: bytes) -> None:
        if not state.startswith(self._state_prefix):
            raise WanToFightError(f"That state was not saved by this core and ROM of {self.info.name}.")
        try:
            body = zlib.decompress(state.removeprefix(self._state_prefix))
        except zlib.error as error:
            raise WanToFightError(f"That saved state of {self.info.name} is damaged: {error}.") from None
        self._core.load(body[self._frame.size :])
        self._frame = np.frombuffer(body, np.uint8, self._frame.size).reshape(self._frame.shape)

    def _hold(self, row: Keys) -> None:
        pads = [{button for name, button in self._spec.buttons.items() if own[KEY_NAMES.index(name)]} for own in row]
        for _ in range(self._spec.frame_skip):
            self._core.run(pads)

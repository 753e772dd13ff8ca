"""A core with its ROM, booted: the game's files, their hashes, and the state after power-on."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

from ...episodes.errors import WanToFightError
from ...episodes.game import GameInfo
from ...episodes.keys import Keys
from ...episodes.stored import file_hash, short_hash
from .core import Core
from .files import locate, locate_core
from .machine import Button, Machine, Pads
from .spec import LibretroSpec, Press
from .states import State, core_state
from .trial_load import try_rom, try_state


@lru_cache(maxsize=16)
def _hash_while_unchanged(path: Path, size: int, changed: int) -> str:
    return file_hash(path)


def _hash(path: Path) -> str:
    status = path.stat()
    return _hash_while_unchanged(path, status.st_size, status.st_ctime_ns + status.st_mtime_ns)


class Console:
    def __init__(self, spec: LibretroSpec, folder: Path) -> None:
        self.spec, self.library, self.rom = spec, locate_core(spec.core, folder), locate(spec.rom, folder)
        self._bios = None if spec.bios is None else locate(spec.bios, folder)
        self.system = (self._bios or self.rom).parent
        """Where the core looks for a BIOS."""
        try_rom(self.library, self.rom, self.system, spec.options)
        self.core = Core(self.library, self.rom, self.system, spec.options, spec.controller)
        self.info = self._info()
        self.booted = self._press(spec.boot)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.core.close()

    def power_cycle(self) -> None:
        """Another copy of the core takes this one's place. Some cores take no state before their first frame."""
        self.core.close()
        self.core = Core(self.library, self.rom, self.system, self.spec.options, self.spec.controller)
        self.core.run([])

    def take(self, spec: LibretroSpec) -> None:
        """Go on under another game file for the same core and ROM."""
        self.spec = spec
        self.info = self._info()

    def pads(self, row: Keys) -> list[set[Button]]:
        return [{button for key, button in self.spec.buttons.items() if held[key]} for held in row.tolist()]

    def run_row(self, pads: Pads, machine: Machine | None = None) -> None:
        """Hold `pads` for one row's emulator frames, on this core unless another machine is given."""
        for _ in range(self.spec.frame_skip):
            (machine or self.core).run(pads)

    def follow(self, state: State, presses: Sequence[Press]) -> State:
        """Where `presses` lead from `state`. The core moves."""
        self.core.load(state.core, state.pads)
        return self._press(presses)

    def read_state(self, path: Path) -> State:
        """One of ours, or an emulator's. That has no picture, so a frame is run with no key held. The core moves."""
        if State.is_packed(data := path.read_bytes()):
            try:
                return State.unpack(data, self.info)
            except WanToFightError as error:
                raise WanToFightError(f"{path}: {error}") from None
        return self.enter(core_state(data, path), path)

    def enter(self, state: bytes, source: Path) -> State:
        try_state(self.library, self.rom, self.system, self.spec.options, state, source)
        self.core.load(state)
        self.core.run([])
        return State(self.core.save(), self.core.frame(), ())

    def check_files(self) -> None:
        if change := self.info.change_to(self._info()):
            raise WanToFightError(f"The {change} of {self.info.name} changed while it ran. Put the old file back.")

    def _press(self, presses: Sequence[Press]) -> State:
        for press in presses:
            for _ in range(press.frames):
                self.core.run([press.hold, press.hold_p2])
        return State(self.core.save(), self.core.frame(), (), pads=(presses[-1].hold, presses[-1].hold_p2))

    def _info(self) -> GameInfo:
        rom = _hash(self.rom) if self._bios is None else f"{_hash(self.rom)}+{short_hash(_hash(self._bios))}"
        fps = round(self.core.fps / self.spec.frame_skip, 3)
        core = self.spec.equal_cores.get(build := _hash(self.library), build)
        return GameInfo(name=self.spec.name, fps=fps, core_hash=core, rom_hash=rom)

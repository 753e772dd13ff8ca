"""A core with its ROM, booted: the game's files, their hashes, and the state after power-on."""

from functools import lru_cache
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.game import GameInfo
from ...episodes.keys import Keys
from ...episodes.stored import file_hash, short_hash
from .core import Core
from .machine import Button, Machine, Pads
from .spec import LibretroSpec, locate
from .states import State


@lru_cache(maxsize=16)
def _hash_while_unchanged(path: Path, size: int, changed: int) -> str:
    return file_hash(path)


def _hash(path: Path) -> str:
    status = path.stat()
    return _hash_while_unchanged(path, status.st_size, status.st_ctime_ns + status.st_mtime_ns)


class Console:
    def __init__(self, spec: LibretroSpec, folder: Path) -> None:
        self.spec, self.library, self.rom = spec, locate(spec.core, folder), locate(spec.rom, folder)
        self._bios = None if spec.bios is None else locate(spec.bios, folder)
        self.system = (self._bios or self.rom).parent
        """Where the core looks for a BIOS."""
        self.core = Core(self.library, self.rom, self.system, spec.options)
        self.info = self._info()
        for press in spec.boot:
            for _ in range(press.frames):
                self.core.run([press.hold])
        self.booted = State(self.core.save(), self.core.frame(), ())

    def pads(self, row: Keys) -> list[set[Button]]:
        return [{button for key, button in self.spec.buttons.items() if own[key]} for own in row.tolist()]

    def run_row(self, pads: Pads, machine: Machine | None = None) -> None:
        """Hold `pads` for one row's emulator frames, on this core unless another machine is given."""
        for _ in range(self.spec.frame_skip):
            (machine or self.core).run(pads)

    def check_files(self) -> None:
        if change := self.info.change_to(self._info()):
            raise WanToFightError(f"The {change} of {self.info.name} changed while it ran. Put the old file back.")

    def _info(self) -> GameInfo:
        rom = _hash(self.rom) if self._bios is None else f"{_hash(self.rom)}+{short_hash(_hash(self._bios))}"
        fps = round(self.core.fps / self.spec.frame_skip, 3)
        core = self.spec.equal_cores.get(build := _hash(self.library), build)
        return GameInfo(name=self.spec.name, fps=fps, core_hash=core, rom_hash=rom)

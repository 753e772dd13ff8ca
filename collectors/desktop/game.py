"""A libretro game whose every step is played in RetroArch's window. Starts are made in process, which is faster."""

from pathlib import Path

from numpy.typing import ArrayLike

from ...episodes.frames import Frames
from ..libretro.game import LibretroGame
from ..libretro.spec import LibretroSpec
from .stepping import Stepper


class DesktopGame(LibretroGame):
    def __init__(self, spec: LibretroSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        try:
            self._retroarch = Stepper(self._console, self.size)
        except BaseException:
            super().close()
            raise

    def step(self, keys: ArrayLike) -> Frames:
        if self._machine is not self._retroarch:
            self._retroarch.load(self._machine.save())
            self._machine = self._retroarch
        return super().step(keys)

    def power_cycle(self) -> None:
        """RetroArch goes on, and the core here must stay in step with it."""

    def close(self) -> None:
        self._retroarch.close()
        super().close()

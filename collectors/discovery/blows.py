"""Plays one blow again with other values in a counter, to learn what the game makes of that counter."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...episodes.frames import Frames
from ...episodes.game import Bookmark
from ...episodes.keys import ROW, Keys
from ...episodes.scene import Scene
from ..checks.reactions import pads_act
from .bouts import BOOKMARK_ROWS, SAMPLE_ROWS, Sampled
from .rig import Rig
from .variables import Variable

_LEAD_ROWS, _SETTLE_ROWS, _PROBES, _PROBE_SECONDS = 20, 10, 6, 0.6


@dataclass
class Blow:
    rig: Rig
    variable: Variable
    before: Bookmark
    keys: Keys

    @classmethod
    def at(cls, rig: Rig, variable: Variable, sampled: Sampled, sample: int) -> "Blow":
        """The one that moved the variable between that sample and the next."""
        last = (sample + 1) * SAMPLE_ROWS
        first = max(last - _LEAD_ROWS, 0)
        sampled.bookmarks[first // BOOKMARK_ROWS]()
        for row in sampled.bout.keys[first - first % BOOKMARK_ROWS : first]:
            rig.step(row)
        keys = np.concatenate([sampled.bout.keys[first:last], np.zeros((_SETTLE_ROWS, *ROW), dtype=bool)])
        return cls(rig, variable, rig.bookmark(), keys)

    def play(self, value: int | None = None, pressed: bool = True) -> tuple[list[int], Frames]:
        """With `value` put in the variable. Gives its values from then on, and the last frame."""
        self.before()
        if value is not None:
            self.rig.poke(self.variable, value)
        values = [self.rig.peek(self.variable)]
        for row in self.keys & pressed:
            frame = self.rig.step(row)
            values.append(self.rig.peek(self.variable))
        return values, frame

    def after(self, value: int) -> int:
        return self.play(value)[0][-1]

    def ends_round(self, value: int) -> bool:
        """Whether from `value` it stops the fight for longer than it did as it was played."""
        return self._pause(value) > self._usual_pause + 1

    @cached_property
    def _usual_pause(self) -> int:
        return self._pause(None)

    def _pause(self, value: int | None) -> int:
        self.before()
        scene, silent = Scene(self.rig.step(np.zeros(ROW, dtype=bool))), 0
        scene.see(self.play(value)[1])
        for _ in range(_PROBES):
            back = self.rig.bookmark()
            silent += bool(scene.frames_away) or not pads_act(self.rig, back)
            back()
            for _ in range(round(_PROBE_SECONDS * self.rig.info.fps)):
                scene.see(self.rig.step(np.zeros(ROW, dtype=bool)))
        return silent

"""The fighters' state through a video, from the game's telemetry or as the reader sees it.

One set of rules reads both, so what confirms a sequence in the real game also judges the generated one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Size
from ...episodes.game import FighterTelemetry, Telemetry
from ...episodes.keys import ATTACK_KEYS, KEY_NAMES, PLAYERS, Key
from ...episodes.stored import Config

CUE_ROWS = 24
STEP = 1 / 24
"""The share of the screen that a fighter must travel to have moved."""
HELD_FRAMES = 3
"""Anything that shows for fewer frames is a flicker."""
HEADINGS = {Key.JUMP: (0, -1), Key.LEFT: (-1, 0), Key.CROUCH: (0, 1), Key.RIGHT: (1, 0)}
_UNSEEN = FighterTelemetry((np.nan,) * 4, None, None)

Flags = NDArray[np.bool_]
Numbers = NDArray[np.float32]
Finding = tuple[str, str, SupportsFloat]
"""A measure, its part and its value, for one sequence."""


def runs(flags: Flags) -> NDArray[np.intp]:
    """The frames at which `flags` [T] turn true for more than a flicker."""
    starts, ends = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).T
    return np.asarray(starts[ends - starts >= HELD_FRAMES])


@dataclass(frozen=True)
class Track:
    """Every array is [frames, players, ...]. A batch of tracks has one more axis in front."""

    whole: Flags
    boxes: Numbers
    """Left, top, right and bottom, as shares of the screen."""
    health: Numbers
    """NaN where the game gives none."""
    actions: NDArray[np.str_]
    """Empty where the game gives none."""
    projectiles: Numbers
    """The middle of each one in flight, as shares of the screen, or NaN."""
    clock: Numbers
    """[frames]: the seconds that it shows, or NaN."""

    @classmethod
    def of(cls, states: Sequence[Telemetry], size: Size) -> "Track":
        rows = [state.players or (_UNSEEN,) * PLAYERS for state in states]
        thrown = np.divide([[fighter.projectile or _UNSEEN.box for fighter in row] for row in rows], size * 2)
        return cls(
            np.array([[fighter is not _UNSEEN for fighter in row] for row in rows]),
            np.divide([[fighter.box for fighter in row] for row in rows], size * 2, dtype=np.float32),
            np.array([[fighter.health for fighter in row] for row in rows], np.float32),
            np.array([[fighter.action or "" for fighter in row] for row in rows]),
            ((thrown[..., :2] + thrown[..., 2:]) / 2).astype(np.float32),
            np.array([state.clock for state in states], np.float32),
        )

    @classmethod
    def stack(cls, tracks: Sequence["Track"]) -> "Track":
        return cls(**{name: np.stack([vars(track)[name] for track in tracks]) for name in vars(tracks[0])})

    def __getitem__(self, index: int | slice) -> "Track":
        return Track(**{name: array[index] for name, array in vars(self).items()})

    @property
    def centres(self) -> Numbers:
        return (self.boxes[..., :2] + self.boxes[..., 2:]) / 2

    @property
    def flying(self) -> Flags:
        return np.isfinite(self.projectiles[..., 0])

    @property
    def overlap(self) -> Numbers:
        """[frames]: the share of the smaller box that the other one covers."""
        sides = (self.boxes[..., 2:].min(axis=-2) - self.boxes[..., :2].max(axis=-2)).clip(0)
        areas = (self.boxes[..., 2:] - self.boxes[..., :2]).prod(axis=-1)
        return np.asarray(sides.prod(axis=-1) / areas.min(axis=-1))

    @property
    def losses(self) -> Numbers:
        """[frames - 1, players]: the health lost in each next frame, or 0."""
        return np.nan_to_num(-np.diff(self.health, axis=-2)).clip(0)

    def shows(self, player: int, keys: Sequence[Key], since: int) -> Flags:
        """[frames]: whether the player does what one of `keys` asks, by the action's name or else by moving."""
        if keys[0] not in (Key.LEFT, Key.RIGHT) and self.actions[0, player]:
            return np.isin(self.actions[:, player], [KEY_NAMES[key] for key in keys])
        return np.asarray((self.centres[:, player] - self.centres[since, player]) @ HEADINGS[keys[0]] >= STEP)


class Cue(Config):
    """From `row` on, `player` holds `key`, and the other player holds `other` or nothing."""

    row: int
    player: int
    key: Key
    other: Key | None = None
    coarse: bool = False
    """Whether any attack will do for an attack key."""

    @property
    def mirrored(self) -> "Cue":
        return self.model_copy(update={"player": 1 - self.player})

    def obeyed_in(self, track: Track) -> bool:
        """Each fighter is whole for half of the time and does its own part.

        The other may seem to do the cue's action for under a third as long: a fist in front of it looks like its own.
        """
        window, rival = slice(self.row + 1, self.row + 1 + CUE_ROWS), 1 - self.player
        keys = ATTACK_KEYS if self.coarse and self.key in ATTACK_KEYS else (self.key,)

        def frames(player: int, keys: Sequence[Key]) -> int:
            return int((track.shows(player, keys, self.row) & track.whole[:, player])[window].sum())

        return bool(
            (track.whole[window].mean(axis=0) >= 0.5).all()
            and frames(self.player, keys) >= HELD_FRAMES
            and track.shows(rival, keys, self.row)[window].sum() < max(HELD_FRAMES, frames(self.player, keys) / 3)
            and (self.other is None or frames(rival, (self.other,)) >= HELD_FRAMES)
        )

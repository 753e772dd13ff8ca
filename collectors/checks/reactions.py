"""The experiment behind `verify` and `discover`: branch from one state with different keys, and compare pictures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...episodes.frames import Frames
from ...episodes.game import Bookmark, Box, Game, Telemetry
from ...episodes.keys import ATTACK_KEYS, PLAYERS, ROW, Key, Keys, chord
from ...episodes.scene import Scene
from ..bots.moves import mash

Mask = NDArray[np.bool_]
REACTION_ROWS = 12
"""How long a key is held before it is taken to do nothing."""
_MOST_PATCHES, _WIDEST, _QUICK_ROWS = 3, 0.6, 3
_HEADINGS = ((Key.LEFT, Key.LEFT), (Key.RIGHT, Key.RIGHT), (Key.LEFT, Key.RIGHT), (Key.RIGHT, Key.LEFT), ())
_LEG, _WALKING_SHARE, _JUMPING_SHARE = 10, 0.7, 0.3
TOUR_STATES = _LEG * len(_HEADINGS)
"""In so many, a tour has been everywhere once."""


@dataclass(frozen=True)
class Reaction:
    row: int
    """How many frames after the one that its row produces the key first shows."""
    changed: Mask
    """The pixels [H, W] that then differ from those with no key held."""


@dataclass(frozen=True)
class Sighting(Reaction):
    """The patch of the picture that a player's pad changes, which is that player's sprite."""

    reach: Box
    """Of the whole patch, with the places that the sprite would have moved to."""
    box: Box
    """As far as two keys agree, since each key reaches out of the sprite in its own direction."""


def holding(player: int, *keys: Key) -> Keys:
    row = np.zeros(ROW, dtype=bool)
    row[player, list(keys)] = True
    return row


def differing(one: Frames, other: Frames) -> Mask:
    channels = one != other
    return np.asarray(channels[..., 0] | channels[..., 1] | channels[..., 2])


def bounds(mask: Mask) -> Box:
    across, down = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return int(across[0]), int(down[0]), int(across[-1]) + 1, int(down[-1]) + 1


class Moment:
    """The game's present state, and what follows it while no key is held. Any experiment leaves the game elsewhere."""

    def __init__(self, game: Game, after_row: Callable[[], object] = lambda: None) -> None:
        self.game, self.back = game, game.bookmark()
        self.frames: list[Frames] = []
        self.telemetry: list[Telemetry] = []
        self._sightings: dict[int, Sighting | None] = {}
        self._reactions: dict[tuple[int, Key], Reaction | int] = {}
        """A number is the rows for which the key is known to do nothing."""
        for _ in range(REACTION_ROWS):
            self.frames.append(game.step(np.zeros(ROW, dtype=bool)))
            self.telemetry.append(game.telemetry)
            after_row()

    @cached_property
    def state(self) -> bytes:
        self.back()
        return self.game.save_state()

    def hold(self, row: Keys, rows: int) -> Iterator[Frames]:
        self.back()
        return (self.game.step(row) for _ in range(rows))

    def reaction(self, player: int, key: Key, within: int = REACTION_ROWS) -> Reaction | None:
        known = self._reactions.get((player, key), 0)
        if isinstance(known, int) and known < within:
            known = within
            for row, (frame, idle) in enumerate(
                zip(self.hold(holding(player, key), within), self.frames, strict=False)
            ):
                if not np.array_equal(frame, idle):
                    known = Reaction(row, differing(frame, idle))
                    break
            self._reactions[player, key] = known
        return known if isinstance(known, Reaction) and known.row < within else None

    def sighting(self, player: int) -> Sighting | None:
        """By the directions, or else by the attacks, which reach out of a sprite or throw something."""
        if player not in self._sightings:
            directions = [key for key in self.game.keys if key not in ATTACK_KEYS]
            attacks = [key for key in self.game.keys if key in ATTACK_KEYS]
            self._sightings[player] = self._sight(player, directions) or self._sight(player, attacks)
        return self._sightings[player]

    def _sight(self, player: int, keys: Sequence[Key]) -> Sighting | None:
        within, reactions = REACTION_ROWS, []
        for key in keys:
            if (reaction := self.reaction(player, key, within)) and not _scrolled(reaction.changed):
                reactions.append(reaction)
                # A sprite may be drifting, so only changes that are close in time show one place.
                within = min(within, reaction.row + 3)
        if not (masks := [reaction.changed for reaction in reactions if reaction.row < within]):
            return None
        changed = np.logical_or.reduce(masks)
        count, patches = _patches(changed)
        # A gauge answers to one key, and a sprite to most.
        pixels = np.array([np.bincount(patches[mask], minlength=count) for mask in masks])
        changed &= patches == np.lexsort((pixels.sum(axis=0), (pixels > 0).sum(axis=0)))[-1]
        reach = bounds(changed)
        edges = np.sort([bounds(mask & changed) for mask in masks if (mask & changed).any()], axis=0)
        (left, top), (right, bottom) = edges[:2][-1, :2].tolist(), edges[-2:][0, 2:].tolist()
        # A key may change only a small part of the sprite.
        is_whole = min((right - left) / (reach[2] - reach[0]), (bottom - top) / (reach[3] - reach[1])) > 0.4
        row = min(reaction.row for reaction in reactions)
        return Sighting(row, changed, reach, (left, top, right, bottom) if is_whole else reach)


def _patches(changed: Mask) -> tuple[int, NDArray[np.int32]]:
    """Labels that join changes across a gap, since a solid sprite that moves changes only at its edges."""
    # Here, so that playing the shipped engine needs no OpenCV.
    import cv2

    gap = max(min(changed.shape) // 16, 3) | 1
    count, labels = cv2.connectedComponents(cv2.dilate(changed.view(np.uint8), np.ones((gap, gap), np.uint8)))
    return count, np.asarray(labels, np.int32)


def _scrolled(changed: Mask) -> bool:
    left, top, right, bottom = bounds(changed)
    if right - left < _WIDEST * changed.shape[1] and bottom - top < _WIDEST * changed.shape[0]:
        return False
    count, patches = _patches(changed)
    return count - 1 > _MOST_PATCHES or any(
        (patches == label).any(axis=0).mean() > _WIDEST for label in range(1, count)
    )


def scatter(game: Game, count: int, a_round: int, seed: int = 0) -> Iterator[None]:
    """Put the game in `count` states of random play, with a new start after every `a_round` of them."""
    random, state, starts = np.random.default_rng(seed), None, 0
    for index in range(count):
        if state is not None and index % a_round:
            state()
            # Of any length, so that presses fall in and out of step with a game that seldom reads its pads.
            rows = int(random.integers(12, 44))
            for row in np.stack([mash(rows, random) for _ in range(PLAYERS)], axis=1):
                game.step(row)
                if game.telemetry.round_over:
                    state = None
                    break
        if state is None or not index % a_round:
            # Even seeds keep the saved sides, and need no `cross`.
            game.reset(2 * (seed * count + starts))
            starts += 1
        state = game.bookmark()
        yield


def tour(game: Game, count: int, seed: int) -> Iterator[None]:
    """Put the game in `count` states of play that take both fighters to each wall, apart, and past each other."""
    random = np.random.default_rng(seed)
    for index in range(count):
        if not index % _LEG:
            scene = Scene(game.reset(2 * (seed * count + index // _LEG)).frame)
        rows = int(random.integers(12, 44))
        keys = np.stack([mash(rows, random) for _ in range(PLAYERS)], axis=1)
        for player, heading in enumerate(_HEADINGS[index // _LEG % len(_HEADINGS)]):
            if random.random() < _WALKING_SHARE:
                keys[:, player] = chord(heading)
                keys[-int(random.integers(4, 12)) :, player, Key.JUMP] = random.random() < _JUMPING_SHARE
        for row in keys:
            scene.see(game.step(row))
        if scene.is_left or game.telemetry.round_over:
            scene = Scene(game.reset(2 * (seed * count + index)).frame)
        back = game.bookmark()
        yield
        back()


def pads_act(game: Game, moment: Bookmark) -> bool:
    """Whether directions soon change the picture. Buttons are not tried, since they may skip a scene."""
    for rows in (_QUICK_ROWS, REACTION_ROWS):
        moment()
        frames = [game.step([chord(Key.RIGHT)] * PLAYERS) for _ in range(rows)]
        moment()
        if any(not np.array_equal(game.step([chord(Key.LEFT, Key.JUMP)] * PLAYERS), frame) for frame in frames):
            return True
    return False


def soonest_reaction(moments: Sequence[Moment], scrolls: bool = False) -> int | None:
    """A game's lag. Keys show later than that while a fighter is busy, or the game is not reading its pads.

    A stage may scroll a frame sooner than a fighter moves, in the few states where it does. `scrolls` counts that.
    """
    within, soonest = REACTION_ROWS, None
    for moment in moments:
        for player in range(PLAYERS):
            for key in moment.game.keys:
                if (reaction := moment.reaction(player, key, within)) and (scrolls or not _scrolled(reaction.changed)):
                    within = soonest = reaction.row
    return soonest_reaction(moments, scrolls=True) if soonest is None and not scrolls else soonest


def trial_moments(game: Game) -> list[Moment]:
    """Those on which `verify` judges a game, and on which a lag is measured, so that the two agree."""
    return [Moment(game) for _ in scatter(game, 24, 8)]

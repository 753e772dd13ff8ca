"""Judges the pads by what each one moves: the sprite under that player's box, or the one in that player's portrait."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.game import Box
from ...episodes.keys import PLAYERS
from .reactions import Moment, Sighting

_TELLING_SHARE, _SAME_PICTURE, _MOST_SHARED = 0.1, 0.8, 0.75


def check_pads(moments: Sequence[Moment], portraits: Sequence[Frames]) -> str:
    """`portraits` are those of the two players of the `moments`."""
    pairs = [
        (moment, one, other) for moment in moments if (one := moment.sighting(0)) and (other := moment.sighting(1))
    ]
    if not pairs:
        raise WanToFightError("The two pads never both move something. Check that the start has two people playing.")
    if np.mean([one.reach == other.reach for _, one, other in pairs]) > _MOST_SHARED:
        raise WanToFightError("Both pads move the same thing. Check that the start has two people playing at once.")
    if moments[0].telemetry[0].players:
        evidence, fix = "box", "the order of `players`"
        verdict = _majority([_nearer(sightings, _boxes(moment, sightings)) for moment, *sightings in pairs])
    else:
        evidence, fix = "portrait", "that each start names player 1 first, and each name's picture in `portraits`"
        verdict = _by_colour(pairs, portraits) or _majority(
            [_nearer(sightings, _matches(moment.frames[0], portraits)) for moment, *sightings in pairs]
        )
    if verdict < 0:
        raise WanToFightError(
            f"Each pad moves the sprite of the other player's {evidence}, so the pads seem swapped. Unplug other "
            f"gamepads, and check {fix}."
        )
    return f"each pad moves the sprite of that player's {evidence}" if verdict else "each pad moves another sprite"


def _majority(votes: Sequence[int]) -> int:
    return int(np.sign(sum(votes)))


def _boxes(moment: Moment, sightings: Sequence[Sighting]) -> list[Box]:
    return [moment.telemetry[seen.row].players[player].box for player, seen in enumerate(sightings)]


def _nearer(sightings: Sequence[Sighting], boxes: Sequence[Box]) -> int:
    """1 if the sprites are nearer to their own boxes, -1 if to each other's, and 0 if there is no telling."""
    if len(boxes) < PLAYERS:
        return 0
    seen, expected = (
        np.reshape(corners, (PLAYERS, 2, 2)).mean(axis=1) for corners in ([s.box for s in sightings], boxes)
    )
    straight, crossed = (np.linalg.norm(seen - order, axis=1).sum() for order in (expected, expected[::-1]))
    return int(straight < 0.75 * crossed) - int(crossed < 0.75 * straight)


def _matches(frame: Frames, portraits: Sequence[Frames]) -> list[Box]:
    """Where the frame shows the portraits, for players whose colours do not tell them apart."""
    import cv2

    boxes: list[Box] = []
    for portrait in portraits:
        height, width = portrait.shape[:2]
        if height <= frame.shape[0] and width <= frame.shape[1]:
            _, best, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(frame, portrait, cv2.TM_CCOEFF_NORMED))
            boxes += [(left, top, left + width, top + height)] * (best >= _SAME_PICTURE)
    return boxes


def colours(pixels: Frames) -> NDArray[np.int64]:
    """A number for each pixel of [..., 3], the same for colours that only a lossy picture would tell apart."""
    return np.asarray((pixels.reshape(-1, 3) >> 3).astype(np.int64) @ (1 << 10, 1 << 5, 1))


def _by_colour(pairs: Sequence[tuple[Moment, Sighting, Sighting]], portraits: Sequence[Frames]) -> int:
    """As `_nearer`, by the colours that only one portrait has. Both pads must tell the same story."""
    first, second = map(colours, portraits)
    leanings = []
    for player in range(PLAYERS):
        seen = [(moment, sightings[player]) for moment, *sightings in pairs]
        moved = np.concatenate([colours(moment.frames[sprite.row][sprite.changed]) for moment, sprite in seen])
        leanings.append((np.isin(moved, first).mean() - np.isin(moved, second).mean()) * (1 - 2 * player))
    agree = min(leanings) >= 0 or max(leanings) <= 0
    return int(np.sign(sum(leanings))) if agree and abs(sum(leanings)) > _TELLING_SHARE else 0

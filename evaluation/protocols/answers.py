"""Whether both fighters are whole and obey late in a match, judged by what answers each player's keys in a probe.

An answer is the pixels in which a fork with one key differs from the fork with none. It is whole if it has the colours
of the real fighter's answers, in their amounts, and not the other fighter's.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from ...episodes.frames import Frames
from ...episodes.keys import PLAYERS
from ..stats.samples import Sample
from ..suites.endings import shows_end
from ..suites.forks import changed
from ..suites.matches import DIRECTIONS, PROBE_KEYS, PROBES
from ..suites.suite import Segment, Videos
from ..suites.tracks import HEADINGS, Flags, Numbers

_BINS, _BLUR = 16, 1.25
"""Of each colour channel, and how far in bins a colour may stray."""
_LEAST_AMOUNT, _LEAST_CONTRAST, _LEAST_LEAD, _MOST_AREA = 0.5, 0.5, 0.3, 5
"""As shares of the real fighter's: its colours, how far it stands out, its lead on the other's, and its area."""
_LEAST_PIXELS = 0.5


class _Appearance(NamedTuple):
    weights: Numbers
    """For each colour, the share of its pixels in a frame that answer this fighter's keys."""
    amounts: Numbers
    """The weighted pixels of each colour in an answer."""
    area: float
    contrast: float

    def share_in(self, colours: Numbers) -> float:
        return float(np.minimum(colours * self.weights, self.amounts).sum() / self.amounts.sum())


def read_answers(drawn: Videos) -> Iterator[Sample]:
    for segment, videos in drawn:
        assert segment.probes is not None
        appearances = _appearances(segment)
        for index, video in enumerate(videos):
            sequence, pair = segment.sequence(index), [appearances.get(name) for name in segment.names(index)]
            if pair[0] is None or pair[1] is None:
                continue
            sides = (pair[0], pair[1]), (pair[1], pair[0])
            probes, rows = _probes(video)[1:], segment.probes[index, 1:]
            judged = _before_the_end(probes, segment.signs)
            for probe, row in zip(probes[judged], rows[judged], strict=True):
                whole, obeys = np.all([_judge(probe, player, *sides[player]) for player in range(PLAYERS)], axis=0)
                yield Sample("late/whole_and_obeying", "", sequence, whole and obeys)
                yield Sample("late/whole", "", sequence, whole)
                yield Sample("late/seconds", "", sequence, row / segment.rate)


def _before_the_end(probes: Frames, signs: Frames | None) -> slice:
    """The last probes of the subject's own round. If that is over at the first probe, the first is judged."""
    over = (number for number, probe in enumerate(probes) if signs is not None and shows_end(probe[0], signs))
    end = max(next(over, len(probes)), 1)
    return slice(max(end - PROBES, 0), end)


def _probes(video: Frames) -> Frames:
    """[probes, forks, H, W, 3]."""
    return video[1:].reshape(-1, len(PROBE_KEYS), *video.shape[1:])


def _forks(probe: Frames, player: int) -> Frames:
    return probe[1 + player * len(DIRECTIONS) :][: len(DIRECTIONS)]


def _bins(pixels: Frames) -> np.ndarray:
    return np.asarray(np.ravel_multi_index(tuple(pixels.reshape(-1, 3).T // (256 // _BINS)), (_BINS,) * 3))


def _colours(pixels: Frames) -> Numbers:
    counts = np.bincount(_bins(pixels), minlength=_BINS**3).astype(np.float32)
    return np.asarray(gaussian_filter(counts.reshape((_BINS,) * 3), _BLUR).ravel())


def _contrast(frame: Frames, still: Frames, answer: Flags) -> float:
    return float(np.linalg.norm(frame[answer].astype(np.float32) - still[answer]))


def _appearances(segment: Segment) -> dict[str, _Appearance]:
    """From the real game's first probes, which are not judged. Each gives the larger answer of up and down."""
    seen: dict[str, list[tuple[Frames, Frames]]] = {}
    for index, video in enumerate(segment.truth):
        probe = _probes(video)[0]
        for player, name in enumerate(segment.names(index)):
            areas = changed(upright := _forks(probe, player)[:2], probe[0]).sum(axis=(1, 2))
            if areas.any():
                seen.setdefault(name, []).append((upright[areas.argmax()], probe[0]))
    return {name: _appearance(pairs) for name, pairs in seen.items()}


def _appearance(pairs: Sequence[tuple[Frames, Frames]]) -> _Appearance:
    frames, answers = np.array(pairs), np.array([changed(*pair) for pair in pairs])
    own = _colours(frames.swapaxes(0, 1)[:, answers])
    weights = np.square(own / np.maximum(_colours(frames), 1e-6))
    contrast = np.median([_contrast(*pair, answer) for pair, answer in zip(pairs, answers, strict=True)])
    amounts = np.asarray(weights * own / (2 * len(pairs)), np.float32)
    return _Appearance(weights, amounts, float(answers.sum() / len(pairs)), float(contrast))


def _judge(probe: Frames, player: int, own: _Appearance, other: _Appearance) -> tuple[bool, bool]:
    """Whether any answer is whole, and whether the fighter goes the way of the keys both upright and across."""
    still, whole, progress = probe[0], False, np.zeros(2)
    answers, theirs = (changed(_forks(probe, one), still) for one in (player, 1 - player))
    # One that stands behind the other shows only a part of itself.
    covered = (theirs.any(axis=0) & answers.any(axis=0)).sum() > answers.any(axis=0).sum() / 2
    usual_lead = 1 - other.share_in(np.asarray(own.amounts / np.maximum(own.weights, 1e-12), np.float32))
    for key, frame, answer in zip(DIRECTIONS, _forks(probe, player), answers, strict=True):
        # A larger answer is the camera's.
        if not 0 < answer.sum() <= _MOST_AREA * own.area:
            continue
        places, centres = np.argwhere(answer)[:, ::-1], []
        for pixels in (frame[answer], still[answer]):
            share, rival = (look.share_in(_colours(pixels)) for look in (own, other))
            whole |= (
                share >= _LEAST_AMOUNT / (1 + covered)
                and share - rival >= _LEAST_LEAD * usual_lead
                and _contrast(frame, still, answer) >= _LEAST_CONTRAST * own.contrast
            )
            centres.append(np.average(places, axis=0, weights=own.weights[_bins(pixels)] + 1e-6))
        progress += (centres[0] - centres[1]) * HEADINGS[key]
    return bool(whole), bool((progress >= _LEAST_PIXELS).all())

"""Combat from pixels: whether a video's displays follow the real fork in which a blow lands, or the one that misses."""

from collections.abc import Iterator

import numpy as np

from ..stats.samples import Sample
from ..suites.forks import changed
from ..suites.suite import Videos
from .pixels import squared_error


def read_displays(drawn: Videos) -> Iterator[Sample]:
    for segment, videos in drawn:
        assert segment.displays is not None
        for index, video in enumerate(videos):
            first, truth, other = segment.truth[index, 0], segment.truth[index, -1], segment.swapped[index, -1]
            hit, miss = (truth, other) if segment.kind == "hit" else (other, truth)
            steady = segment.displays & ~changed(miss, first)
            shown = steady & changed(hit, first)
            landed = squared_error(video[-1, shown], hit[shown]) < squared_error(video[-1, shown], miss[shown])
            if segment.kind == "hit":
                yield Sample("display/hits_land", "", segment.sequence(index), landed)
                continue
            # The wrong amount or the wrong player's display is a drop too. The video's own first drawn frame is the
            # measure for that, so that what a codec always gets wrong is none.
            moved = np.square(video[-1].astype(np.float32) - video[1]).sum(axis=-1)[
                steady & changed(video[-1], video[1])
            ]
            blow = np.square(hit[shown].astype(np.float32) - miss[shown]).sum()
            yield Sample("display/false_drops", "", segment.sequence(index), landed or moved.sum() > blow / 2)

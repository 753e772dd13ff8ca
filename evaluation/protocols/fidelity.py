"""Table 2: how like the real game's render a video is."""

from collections.abc import Callable, Iterator

import numpy as np

from ...episodes.frames import Frames
from ..metrics import passes_swap_test, ssim
from ..samples import Sample
from .sequences import Drawn
from .tracks import Numbers


def pixel_fidelity(drawn: Drawn) -> Iterator[Sample]:
    for stretch, videos in drawn:
        # Frame 0 is given, so it earns nothing.
        clips = zip(videos[:, 1:], stretch.truth[:, 1:], stretch.swapped[:, 1:], strict=True)
        for index, (video, truth, swapped) in enumerate(clips):
            yield Sample("fidelity/ssim", stretch.kind, stretch.sequence(index), ssim(video, truth))
            if (passed := passes_swap_test(video, truth, swapped)) is not None:
                yield Sample("fidelity/swap_test", stretch.kind, stretch.sequence(index), passed)


def neural_fidelity(
    measure: str, compare: Callable[[Frames, Frames], Numbers], frames: int, drawn: Drawn
) -> Iterator[Sample]:
    """On `frames` evenly spaced frames of each sequence, which end with its last."""
    for stretch, videos in drawn:
        picked = np.arange(1, frames + 1) * stretch.keys.shape[1] // frames
        values = compare(np.concatenate(videos[:, picked]), np.concatenate(stretch.truth[:, picked]))
        for index, value in enumerate(values.reshape(-1, frames).mean(axis=1)):
            yield Sample(measure, stretch.kind, stretch.sequence(index), value)

"""The fit of positions, on made-up memory that keeps them as consoles of 8 and 16 bits do."""

import numpy as np
import pytest

from wantofight.collectors.discovery.lines import Axis, best_lines
from wantofight.collectors.discovery.positions import boxes_of
from wantofight.collectors.discovery.survey import Track
from wantofight.collectors.discovery.variables import variables_in
from wantofight.collectors.libretro.ram import RamLayout
from wantofight.collectors.libretro.spec import PlayerSpec

MEGA_DRIVE = RamLayout(base=0xFF0000, swapped=True)


def play(random, count, layout, screen, size, unit, camera_unit):
    """Memory, and each player's centre on the screen. Most bytes are noise."""
    memory = random.integers(0, 256, (count, 48), np.uint8)
    centres, camera = random.uniform(16, screen - 16, (2, count)), random.integers(0, 600, count) * bool(camera_unit)
    numbers = [(8, size, (centres[0] + camera) * unit), (16, size, (centres[1] + camera) * unit)]
    for address, length, values in [*numbers, (32, min(size, 2), camera * camera_unit)]:
        for place, offset in enumerate(layout.offsets(layout.base + address, length)):
            memory[:, offset] = values.astype(int) >> 8 * place & 255
    return memory, centres


@pytest.mark.parametrize(
    "game",
    [
        pytest.param((MEGA_DRIVE, 320, 2, 1, 0), id="words on a screen wider than a byte counts"),
        pytest.param((MEGA_DRIVE, 320, 2, 4, 1), id="quarter pixels less a camera"),
        pytest.param((MEGA_DRIVE, 320, 4, 1024, -1), id="long words in fixed point plus a scroll"),
        pytest.param((RamLayout(), 256, 1, 1, 1), id="only the low bytes"),
    ],
)
def test_a_line_fitted_among_stray_sightings_holds_in_new_states_across_the_screen(game):
    random, (layout, screen, *_) = np.random.default_rng(0), game
    memory, centres = play(random, 100, *game)
    seen = centres + random.normal(0, 2, centres.shape)
    seen = np.where(random.random(seen.shape) < 0.1, random.uniform(0, screen, seen.shape), seen)
    variables, axes = variables_in(memory, memory.shape[1], layout), []
    for player, across in enumerate(seen):
        track = Track(np.arange(100), across[:, None] + (-16, 0, 16, 32), memory, np.zeros(100))
        axes.append(Axis(track, 0, variables, [one for one in variables if one.offsets[0] // 8 == player + 1]))
    memory, centres = play(random, 200, *game)
    for line, across in zip(best_lines(axes, lambda _: False, screen), centres, strict=True):
        boxes = boxes_of(PlayerSpec(left=line.fields(layout, -16), top=0, size=(32, 32)), memory, layout)
        assert (line.camera is not None) == bool(game[-1])
        assert np.abs(boxes[:, 0] + 16 - across).max() < 4

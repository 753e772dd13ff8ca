"""The size at which a game is learnt when nobody chooses one."""

import math

from ..episodes.frames import Size
from .config import GameConfig
from .game_file import ARENA, coreless_spec, load_native, read_spec

_SMALLEST_FIGHTER = 8
_USUAL: Size = (64, 48)
_ARENA_STAGES: dict[str, Size] = {"street": (128, 96)}


def default_size(config: GameConfig, units: tuple[int, int]) -> Size:
    """Half an emulated game's picture, in the shape of its `display`, or all of it if its fighters are tiny.

    The width and height are rounded up to multiples of `units`.
    """
    width: float
    height: float
    if config.name == ARENA or coreless_spec(config.name):
        width, height = _ARENA_STAGES.get(config.stage, _USUAL)
    else:
        with load_native(config) as game:
            boxes = [fighter.box[3] - fighter.box[1] for fighter in game.telemetry.players]
            fighter = min(boxes or map(len, game.portraits.values()), default=math.inf)
            width, height = (side / 2 if fighter / 2 >= _SMALLEST_FIGHTER else side for side in game.size)
        if display := read_spec(config.name).display:
            width, height = max(width, height * display[0] / display[1]), max(height, width * display[1] / display[0])
    return math.ceil(width / units[0]) * units[0], math.ceil(height / units[1]) * units[1]

"""Finds the presses that lead from power-on to a game in which two people play at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.keys import PLAYERS
from ...episodes.scene import Scene
from ..checks.reactions import Mask, differing
from ..libretro.core import Core
from ..libretro.machine import Button, Pads
from ..libretro.spec import Press
from .findings import Finding

_DIRECTIONS: tuple[Button, ...] = ("LEFT", "RIGHT", "UP", "DOWN")
_HELD_FRAMES, _TAP_FRAMES, _MOST_VARIANTS, _TITLE_FRAMES = 24, 4, 36, 600
_SLOW_FRAMES, _SLOW_VARIANTS, _MOST_MENUS = 20, 8, 3
_WAITS = (40, 80, 160, 240)
"""After the last press, while a game brings its players on."""


def find_boot(core: Core, first: Sequence[Press]) -> Finding:
    """`core` has just run `first`, which lets it settle after power-on."""
    settled = core.save()
    for presses in _sequences():
        if boot := _lead_to_play(core, settled, presses):
            # A menu with a cursor for each player passes for play, until both have chosen.
            for _ in range(_MOST_MENUS):
                state, menu = core.save(), core.frame()
                if not (more := next(filter(None, (_lead_to_play(core, state, one, menu) for one in _choices())), [])):
                    break
                boot += more
            fields = {"boot": [press.model_dump(mode="json", exclude_defaults=True) for press in [*first, *boot]]}
            evidence = "after these presses, each pad moves something of its own. See that it is not a menu"
            return Finding("boot", "likely", evidence, fields)
    raise WanToFightError(
        "No presses of Select and Start led from power-on to a game in which both pads move something. Save a state "
        "in a two-player fight, in RetroArch with the same core, and pass it as --state. Or write a game file with "
        "`core` and `rom`, and play to a fight on the set-up page of `wantofight record --game FILE`."
    )


def _lead_to_play(core: Core, state: bytes, presses: list[Press], left: Frames | None = None) -> list[Press]:
    """`presses` and a wait, if two people play after them, and in another scene than the frame `left`."""
    core.load(state)
    for press in presses:
        _run(core, press)
    for count, frames in enumerate(_WAITS, start=1):
        _run(core, Press(frames=frames))
        scene = Scene(core.frame() if left is None else left)
        scene.see(core.frame())
        if (left is None or scene.frames_away) and two_people_play(core):
            return [*presses, Press(frames=sum(_WAITS[:count]))]
    return []


def _choices() -> Iterator[list[Press]]:
    """Player 2 moves first, since a game may refuse one character twice."""
    rest, buttons = Press(frames=_SLOW_FRAMES), list[Button](["START", "B"])
    for held in (frozenset([button]) for button in buttons):
        move = Press(frames=_TAP_FRAMES, hold_p2=frozenset(["RIGHT"]))
        yield [move, rest, Press(frames=_TAP_FRAMES, hold=held), rest, Press(frames=_TAP_FRAMES, hold_p2=held)]


def _sequences() -> Iterator[list[Press]]:
    def tap(button: Button, both: bool = False, rest: int = _TAP_FRAMES) -> list[Press]:
        held = frozenset([button])
        return [Press(frames=_TAP_FRAMES, hold=held, hold_p2=held if both else frozenset()), Press(frames=rest)]

    def variant(number: int) -> list[Press]:
        return tap("SELECT") * number + tap("START")

    title = [Press(frames=_TITLE_FRAMES)]
    yield from (variant(0), [], *map(variant, range(1, 5)))
    # A title screen with a menu, and then a machine that takes coins.
    for lead in (title, title + tap("START", rest=90)):
        yield from (lead + menu + tap("START") for menu in ([], tap("SELECT"), tap("DOWN"), tap("DOWN") * 2))
    yield title + tap("SELECT", True, 30) * 2 + tap("START", True, 90) + tap("B", True, 90) * 12
    # Some games want each press held, and begin on the fire button.
    for number in range(_SLOW_VARIANTS):
        held: list[Button] = ["SELECT"] * number
        held += ["START", "B"]
        yield [Press(frames=_SLOW_FRAMES, hold=hold) for button in held for hold in (frozenset([button]), frozenset())]
    yield from map(variant, range(5, _MOST_VARIANTS))


def _run(core: Core, press: Press) -> None:
    for _ in range(press.frames):
        core.run([press.hold, press.hold_p2])


def two_people_play(core: Core) -> bool:
    """Whether each pad changes the picture, and not as the other does. The core is left where it was."""
    state, idle = core.save(), []
    for _ in range(_HELD_FRAMES):
        core.run([])
        idle.append(core.frame())

    def change(pads: Pads) -> Mask | None:
        core.load(state)
        for untouched in idle:
            core.run(pads)
            if (frame := core.frame()).shape == untouched.shape and not np.array_equal(frame, untouched):
                return differing(frame, untouched)
        return None

    changes = []
    # The second pad is the one that is usually dead.
    for pad in reversed(range(PLAYERS)):
        tried = (change([[button] * (player == pad) for player in range(PLAYERS)]) for button in _DIRECTIONS)
        if not (masks := [mask for mask in tried if mask is not None]):
            break
        changes.append(np.logical_or.reduce(masks))
    core.load(state)
    return len(changes) == PLAYERS and not np.array_equal(*changes)

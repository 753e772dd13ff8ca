"""Ends an episode with the last frame of its fight, whether or not anything is known of the game's RAM."""

from collections.abc import Iterator, Mapping

from ...episodes.episode import Step
from ...episodes.frames import Frames
from ...episodes.game import Bookmark, Game
from ...episodes.scene import Scene
from ..checks.reactions import pads_act

_LONGEST_PAUSE_SECONDS = 4
"""A knock-down, or a pause between points, is over sooner."""
_MARK_ROWS = 10

Seen = tuple[Step, bool]
"""With whether its frame shows the scene of the fight."""


def fight_only(game: Game, start: Frames, steps: Iterator[Step]) -> Iterator[Step]:
    """Those of `steps`, which play `game` on from the frame `start`, that belong to the fight.

    Steps are held back until that is known, so the game may be further on than the step in hand.
    """
    if not game.has_menus:
        return steps
    return _no_flash_at_end(_while_pads_act(game, _in_scene(start, steps)))


def without_menu_at_end(game: Game, start: Frames, steps: Iterator[Step]) -> Iterator[Step]:
    """For people's play, which is stopped once it has left the fight. If it went on for over a second, it is kept."""
    if not game.has_menus:
        yield from steps
        return
    scene, held = Scene(start), list[Step]()
    for step in steps:
        held.append(step)
        scene.see(step[1])
        if scene.frames_away > game.info.fps:
            scene = Scene(step[1])
        if not scene.frames_away:
            yield from held
            held = []


def _in_scene(start: Frames, steps: Iterator[Step]) -> Iterator[Seen]:
    scene = Scene(start)
    for step in steps:
        scene.see(step[1])
        yield step, not scene.frames_away
        if scene.is_left:
            return


def _no_flash_at_end(steps: Iterator[Seen]) -> Iterator[Step]:
    held: list[Step] = []
    for step, shows_fight in steps:
        held.append(step)
        if shows_fight:
            yield from held
            held = []


def _while_pads_act(game: Game, steps: Iterator[Seen]) -> Iterator[Seen]:
    """Up to the last moment from which keys still change the picture, or to an end that the telemetry tells.

    Only the latest moments are tried, and only once in a longest pause, so that a lively fight costs few forks.
    """
    held: list[Seen] = []
    marks: dict[int, Bookmark] = {}
    """By how many of the held steps come before it."""
    for step in steps:
        held.append(step)
        if len(held) % _MARK_ROWS or not step[1] or step[0][2].round_over:
            continue
        marks[len(held)] = game.bookmark()
        if len(held) >= _LONGEST_PAUSE_SECONDS * game.info.fps:
            if not (live := _last_live(game, marks)):
                return
            yield from held[:live]
            held, marks = held[live:], {rows - live: mark for rows, mark in marks.items() if rows > live}
    if held and held[-1][1]:
        if held[-1][0][2].round_over:
            yield from held
            return
        marks[len(held)] = game.bookmark()
    yield from held[: _last_live(game, marks)]


def _last_live(game: Game, marks: Mapping[int, Bookmark]) -> int:
    back = game.bookmark()
    live = next((rows for rows in sorted(marks, reverse=True) if pads_act(game, marks[rows])), 0)
    back()
    return live

"""Finds the variables that say where each player's sprite is, the camera, and the box that fits the sprite."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..libretro.ram import RamLayout
from ..libretro.spec import PlayerSpec
from .findings import Fields, Finding, sure_if
from .lines import IsCopy, Line, best_line, camera_lines, merit
from .rig import Bytes, Rig, Variable, as_memory, variables_in
from .survey import Boxes, Track, overlap

RIGHT_OVERLAP = 0.5
_FEWEST_SIGHTINGS, _PUSHED_BYTES, _POKE_ROWS = 12, 48, 3
_SURE_SHARE, _LEAST_SHARE, _WORTH_A_SWITCH = 0.9, 0.5, 0.03
_Body = tuple[Line, Line]
_Chosen = NDArray[np.bool_]


@dataclass(frozen=True)
class _Search:
    """For one player."""

    track: Track
    variables: list[Variable]
    is_copy: IsCopy

    @property
    def centres(self) -> NDArray[np.float64]:
        return (self.track.boxes[:, :2] + self.track.boxes[:, 2:]) / 2

    @property
    def size(self) -> NDArray[np.float64]:
        return np.asarray(np.median(self.track.boxes[:, 2:] - self.track.boxes[:, :2], axis=0))

    def problem(self, axis: int, among: _Chosen | slice = slice(None)) -> tuple[Bytes, NDArray[np.float64], float]:
        return self.track.memory[among], self.centres[among, axis], max(0.3 * self.size[axis], 3)

    def explained(self, line: Line, axis: int) -> _Chosen:
        memory, target, tolerance = self.problem(axis)
        return np.asarray(np.abs(line.predict(memory) - target) < 1.5 * tolerance)

    def body(self, among: _Chosen) -> _Body:
        """The second axis is fitted where the first one holds, so that both are of one sprite."""
        bodies = []
        for first in (0, 1):
            lines = {first: best_line(self.variables, *self.problem(first, among), self.is_copy)}
            held = among & self.explained(lines[first], first)
            held = held if held.sum() > 3 else among
            lines[1 - first] = best_line(self.variables, *self.problem(1 - first, held), self.is_copy)
            bodies.append((lines[0], lines[1]))
        return max(bodies, key=lambda body: (self.covered(body) & among).sum())

    def covered(self, body: _Body) -> _Chosen:
        return self.explained(body[0], 0) & self.explained(body[1], 1)


def find_positions(rig: Rig, tracks: Sequence[Track]) -> list[Finding]:
    ram_bytes, layout, is_copy = rig.ram_bytes, rig.spec.ram, cache(partial(_is_copy, rig, rig.reset().state))
    if min(len(track.boxes) for track in tracks) < _FEWEST_SIGHTINGS:
        return [Finding("players", "not found", "a pad seldom changed one patch of the picture")]
    searches = []
    for track in tracks:
        spaces = range(ram_bytes), range(-1, ram_bytes - track.memory.shape[1] - 1, -1)
        variables = [variable for space in spaces for variable in variables_in(track.memory, space, layout)]
        searches.append(_Search(track, variables, is_copy))
    bodies = [search.body(np.ones(len(search.centres), bool)) for search in searches]
    for axis in (0, 1):
        if lines := _with_camera(searches, [body[axis] for body in bodies], axis):
            bodies = [(body[0], line) if axis else (line, body[1]) for body, line in zip(bodies, lines, strict=True)]
    players = [_player(search, body, layout) for search, body in zip(searches, bodies, strict=True)]
    shares = [share_right(PlayerSpec(**player), track, layout) for player, track in zip(players, tracks, strict=True)]
    evidence = " and ".join(f"{share:.0%} of {len(track.boxes)}" for share, track in zip(shares, tracks, strict=True))
    evidence = f"the boxes fit the sprites that the pads move in {evidence} sightings"
    if min(shares) < _LEAST_SHARE or any(line.variable is line2.variable is None for line, line2 in bodies):
        return [Finding("players", "not found", f"at best, {evidence}")]
    cameras = [line.camera.fields(layout)["address"] for line in bodies[0] if line.camera]
    camera = Finding("camera", "not found", "no variable that both players' positions are relative to")
    if cameras:
        camera = Finding("camera", "sure", f"both players are drawn relative to {' and '.join(map(hex, cameras))}")
    return [Finding("players", sure_if(min(shares) >= _SURE_SHARE), evidence, {"players": players}), camera]


def _is_copy(rig: Rig, state: bytes, variable: Variable) -> bool:
    """Whether the game at once overwrites what is put there."""
    if variable.offset < 0:
        return False
    rig.reset(state=state)
    value = rig.value(variable)
    return rig.poke(state, variable, value, _POKE_ROWS)[0] == rig.poke(state, variable, value ^ 2, _POKE_ROWS)[0]


def boxes_of(player: PlayerSpec, memory: Bytes, layout: RamLayout) -> Boxes:
    offsets = [offset for value in player.values() for offset in value.offsets(layout)]
    return np.array([player.box(layout, as_memory(snapshot, offsets)) for snapshot in memory]).reshape(-1, 4)


def share_right(player: PlayerSpec, track: Track, layout: RamLayout) -> float:
    return float(np.mean(overlap(boxes_of(player, track.memory, layout), track.boxes) >= RIGHT_OVERLAP))


def _with_camera(searches: Sequence[_Search], plain: Sequence[Line], axis: int) -> list[Line] | None:
    """A camera is what both players' positions are relative to. It wins a tie with a copy of the screen's position."""
    options = []
    for search in searches:
        in_ram = [variable for variable in search.variables if variable.offset >= 0]
        pushed = search.track.pushed[axis]
        steadiest = {at for at in np.argsort(-pushed)[:_PUSHED_BYTES].tolist() if pushed[at] > 0}
        positions = [variable for variable in in_ram if variable.offset in steadiest]
        options.append(camera_lines(positions, in_ram, *search.problem(axis)))

    def total(lines: Sequence[Line]) -> float:
        return sum(merit(line, *search.problem(axis)) for line, search in zip(lines, searches, strict=True))

    def is_needed(line: Line, search: _Search) -> bool:
        alone = best_line([line.variable] if line.variable else [], *search.problem(axis), search.is_copy)
        return merit(line, *search.problem(axis)) > merit(alone, *search.problem(axis)) + 0.1

    shared = [[lines[camera] for lines in options] for camera in options[0] if camera in options[1]]
    shared = [lines for lines in shared if all(map(is_needed, lines, searches))]
    best = max(shared, key=lambda lines: total(lines) + 0.05 * (not lines[0].wraps), default=None)
    return best if best and total(best) > total(plain) - 0.1 else None


def _player(search: _Search, body: _Body, layout: RamLayout) -> Fields:
    memory, covered = search.track.memory, search.covered(body)
    centres, switch = _predict(body, memory), None
    if (~covered).sum() >= _FEWEST_SIGHTINGS:
        other = search.body(~covered)
        gained = search.covered(other)
        when, holds = _telling_test(memory, gained & ~covered, covered & ~gained, search.variables, layout)
        if np.where(holds, gained, covered).mean() > covered.mean() + _WORTH_A_SWITCH and all(
            one.variable for one in other
        ):
            centres, switch = np.where(holds[:, None], _predict(other, memory), centres), (when, other)
    size, shift = _fit_box(centres, np.stack([search.track.boxes, search.track.reaches]), search.size)

    def edges(lines: _Body) -> Fields:
        return {edge: line.fields(layout, at) for edge, line, at in zip(("left", "top"), lines, shift, strict=True)}

    fields = edges(body) | {"size": size}
    return fields | ({"instead": [{"when": switch[0], **edges(switch[1])}]} if switch else {})


def _predict(body: _Body, memory: Bytes) -> NDArray[np.float64]:
    return np.stack([line.predict(memory) for line in body], axis=1)


def _fit_box(centres: NDArray[np.float64], sprites: Boxes, usual: NDArray[np.float64]) -> tuple[list[int], list[float]]:
    """The size that is right most often, and its corner's place from the centre. `sprites` is [..., sightings, 4]."""

    def score(size: NDArray[np.float64]) -> float:
        overlaps = overlap(np.hstack([centres - size / 2, centres + size / 2]), sprites)
        return float(np.mean(overlaps.clip(0.4, 0.6) + 0.3 * overlaps))

    factors = (1, 0.9, 1.1, 0.8, 1.2, 0.7, 1.35, 0.6)
    size = max((np.maximum((usual * pair).round(), 1) for pair in product(factors, factors)), key=score)
    return size.astype(int).tolist(), (-size / 2).tolist()


def _telling_test(
    memory: Bytes, yes: _Chosen, no: _Chosen, variables: list[Variable], layout: RamLayout
) -> tuple[Fields, _Chosen]:
    """The condition on one byte of RAM that best tells sightings `yes` from `no`, and where it holds."""
    best: tuple[int, Fields, _Chosen] = -1, {}, np.zeros(len(memory), bool)
    for variable in variables:
        if variable.size > 1 or variable.signed or variable.offset < 0:
            continue
        values = memory[:, variable.offset]
        levels, bits = np.unique(values), 1 << np.arange(8)
        tests = [{"at_least": int(level)} for level in levels] + [{"at_most": int(level)} for level in levels]
        tests += [{"mask": int(bit), "equals": int(bit * on)} for on in (1, 0) for bit in bits]
        is_set = values & bits[:, None] > 0
        holds = np.vstack([values >= levels[:, None], values <= levels[:, None], is_set, ~is_set])
        right = (holds & yes).sum(axis=1) + (~holds & no).sum(axis=1)
        if right.max() > best[0]:
            best = int(right.max()), variable.fields(layout) | tests[right.argmax()], holds[right.argmax()]
    return best[1:]

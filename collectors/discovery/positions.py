"""Finds the variables that say where each player's sprite is, the camera, and the box that fits the sprite."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ..checks.reactions import scatter
from ..libretro.ram import RamLayout
from ..libretro.spec import PlayerSpec
from .boxes import Chosen, fit_box, telling_test
from .findings import Fields, Finding, sure_if
from .lines import IsCopy, Line, best_line, camera_lines, merit
from .rig import Bytes, Rig, Variable, as_memory, variables_in
from .survey import Boxes, Track, overlap

RIGHT_OVERLAP = 0.5
_FEWEST_SIGHTINGS, _PUSHED_BYTES, _POKE_ROWS, _POKED_STATES = 12, 48, 2, 4
_SURE_SHARE, _LEAST_SHARE, _WORTH_A_SWITCH = 0.9, 0.5, 0.03
_COPY_COSTS = (0.4, 0.06)
_Body = tuple[Line, Line]


@dataclass(frozen=True)
class _Search:
    """For one player."""

    track: Track
    variables: list[Variable]
    is_copy: IsCopy
    copy_cost: float = 0

    @property
    def centres(self) -> NDArray[np.float64]:
        return (self.track.boxes[:, :2] + self.track.boxes[:, 2:]) / 2

    @property
    def size(self) -> NDArray[np.float64]:
        return np.asarray(np.median(self.track.boxes[:, 2:] - self.track.boxes[:, :2], axis=0))

    def problem(self, axis: int, among: Chosen | slice = slice(None)) -> tuple[Bytes, NDArray[np.float64], float]:
        return self.track.memory[among], self.centres[among, axis], max(0.3 * self.size[axis], 3)

    def explained(self, line: Line, axis: int) -> Chosen:
        memory, target, tolerance = self.problem(axis)
        return np.asarray(np.abs(line.predict(memory) - target) < 1.5 * tolerance)

    def body(self, among: Chosen) -> _Body:
        """The second axis is fitted where the first one holds, so that both are of one sprite."""
        bodies = []
        for first in (0, 1):
            lines = {first: best_line(self.variables, *self.problem(first, among), self.is_copy, self.copy_cost)}
            held = among & self.explained(lines[first], first)
            held = held if held.sum() > 3 else among
            lines[1 - first] = best_line(self.variables, *self.problem(1 - first, held), self.is_copy, self.copy_cost)
            bodies.append((lines[0], lines[1]))
        return max(bodies, key=lambda body: (self.covered(body) & among).sum())

    def covered(self, body: _Body) -> Chosen:
        return self.explained(body[0], 0) & self.explained(body[1], 1)


def find_positions(rig: Rig, tracks: Sequence[Track]) -> list[Finding]:
    states = [rig.save_state() for _ in scatter(rig, _POKED_STATES, _POKED_STATES, seed=6)]
    ram_bytes, layout, is_copy = rig.ram_bytes, rig.spec.ram, cache(partial(_is_copy, rig, states))
    if min(len(track.boxes) for track in tracks) < _FEWEST_SIGHTINGS:
        return [Finding("players", "not found", "a pad seldom changed one patch of the picture")]
    searches = []
    for track in tracks:
        spaces = range(ram_bytes), range(-1, ram_bytes - track.memory.shape[1] - 1, -1)
        variables = [variable for space in spaces for variable in variables_in(track.memory, space, layout)]
        searches.append(_Search(track, variables, is_copy))
    # The strict search comes first, and so wins a tie.
    tries = [[replace(search, copy_cost=cost) for search in searches] for cost in _COPY_COSTS]
    plain = [[search.body(np.ones(len(search.centres), bool)) for search in both] for both in tries]
    across, down = (_with_camera(searches, [body[axis] for body in plain[-1]], axis) for axis in (0, 1))
    players, shares = [], []
    for index, track in enumerate(tracks):
        options = []
        for both, bodies in zip(tries, plain, strict=True):
            body = across[index] if across else bodies[index][0], down[index] if down else bodies[index][1]
            player = _player(both[index], body, layout)
            options.append((share_right(PlayerSpec(**player), track, layout), player))
        share, player = options[0] if options[0][0] > options[1][0] - _WORTH_A_SWITCH else options[1]
        players.append(player)
        shares.append(share)
    evidence = " and ".join(f"{share:.0%} of {len(track.boxes)}" for share, track in zip(shares, tracks, strict=True))
    evidence = f"the boxes fit the sprites that the pads move in {evidence} sightings"
    if min(shares) < _LEAST_SHARE or not all(any(PlayerSpec(**player).values()) for player in players):
        return [Finding("players", "not found", f"at best, {evidence}")]
    cameras = [lines[0].camera.fields(layout)["address"] for lines in (across, down) if lines and lines[0].camera]
    camera = Finding("camera", "not found", "no variable that both players' positions are relative to")
    if cameras:
        camera = Finding("camera", "sure", f"both players are drawn relative to {' and '.join(map(hex, cameras))}")
    return [Finding("players", sure_if(min(shares) >= _SURE_SHARE), evidence, {"players": players}), camera]


def _is_copy(rig: Rig, states: Sequence[bytes], variable: Variable) -> bool:
    """Whether the game at once overwrites what is put there, or it is not in RAM at all."""
    for state in states if variable.offset >= 0 else ():
        rig.reset(state=state)
        value = rig.value(variable)
        if rig.poke(state, variable, value, _POKE_ROWS)[0] != rig.poke(state, variable, value ^ 4, _POKE_ROWS)[0]:
            return False
    return True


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
        alone = best_line([line.variable] if line.variable else [], *search.problem(axis))
        return merit(line, *search.problem(axis)) > merit(alone, *search.problem(axis)) + 0.1

    shared = [[lines[camera] for lines in options] for camera in options[0] if camera in options[1]]
    shared = [lines for lines in shared if all(map(is_needed, lines, searches))]
    best = max(shared, key=lambda lines: total(lines) + 0.05 * (not lines[0].wraps), default=None)
    return best if best and total(best) > total(plain) - 0.1 else None


def _player(search: _Search, body: _Body, layout: RamLayout) -> Fields:
    memory, covered, bodies = search.track.memory, search.covered(body), [body]
    when: Fields = {}
    switched = np.zeros(len(memory), bool)
    if (~covered).sum() >= _FEWEST_SIGHTINGS:
        gained = search.covered(search.body(~covered))
        test, holds = telling_test(memory, gained & ~covered, covered & ~gained, search.variables, layout)
        if min(holds.sum(), (~holds).sum()) >= _FEWEST_SIGHTINGS // 2:
            # The first fit may have mixed the two sprites, so each is fitted again on its own side of the test.
            pair = [body if body[0].camera else search.body(~holds), search.body(holds)]
            if np.where(holds, *map(search.covered, pair[::-1])).mean() > covered.mean() + _WORTH_A_SWITCH:
                when, switched, bodies = test, holds, pair
    centres = np.array([[line.predict(memory) for line in lines] for lines in bodies])
    sprites = np.stack([search.track.boxes, search.track.reaches])
    size, shifts = fit_box(centres[switched.astype(int), :, np.arange(len(memory))], switched.astype(int), sprites)
    usual, *others = (
        {edge: line.fields(layout, at) for edge, line, at in zip(("left", "top"), lines, shift, strict=True)}
        for lines, shift in zip(bodies, shifts, strict=False)
    )
    return usual | {"size": size} | ({"instead": [{"when": when, **others[0]}]} if others else {})

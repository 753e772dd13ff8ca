"""Any libretro game behind the Game interface, as its game file describes it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames, Size, cut_out, resize, size_of
from ...episodes.game import Bookmark, FighterTelemetry, Game, Start, Telemetry, check_identities
from ...episodes.keys import MIRRORED, PLAYERS, ROW, Key, Keys, as_keys, chord
from ..bots.moves import wander
from ..checks.reactions import Moment, soonest_reaction, trial_moments
from .console import Console
from .files import locate
from .machine import Machine
from .ram import read_memory
from .spec import LibretroSpec, SavedStart
from .states import State

_SETTLE_ROWS, _WARM_UP_TRIES, _CROSS_TRIES, _APART_ROWS = 8, 24, 5, 40
_LONGEST_PORTRAIT = 4096


def read_start(start: SavedStart, console: Console, folder: Path) -> State:
    state = console.booted if start.state is None else console.read_state(locate(start.state, folder))
    return replace(console.follow(state, start.presses) if start.presses else state, names=start.players)


def _read_portrait(path: Path) -> Frames:
    try:
        with Image.open(path) as image:
            if max(image.size) > _LONGEST_PORTRAIT:
                raise WanToFightError(f"The portrait {path} is over {_LONGEST_PORTRAIT} pixels long. Shrink it.")
            return np.asarray(image.convert("RGB"))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise WanToFightError(f"The portrait {path} cannot be read: {error}.") from None


class LibretroGame(Game):
    has_menus = True

    def __init__(self, spec: LibretroSpec, folder: Path, size: Size | None = None) -> None:
        """`size` None keeps the core's own pixels."""
        self.spec, self._folder, self._console = spec, folder, Console(spec, folder)
        self._machine: Machine = self._console.core
        self.info, self.overhead, self.forbidden = self._console.info, spec.overhead, spec.forbidden
        self.keys, self.matchups = tuple(sorted(spec.buttons)), len(spec.starts)
        self._offsets = spec.offsets()
        self._pins = {offset: value for pin in spec.pins for offset, value in pin.values(spec.ram).items()}
        self._console.core.check_offsets([*self._offsets, *self._pins])
        if (end := max((span.offset + span.bytes for span in spec.junk), default=0)) > len(self._console.booted.core):
            raise WanToFightError(f"`junk` ends at byte {end} of a state that has {len(self._console.booted.core)}.")
        self._saved = [read_start(start, self._console, folder) for start in spec.starts]
        self._crossed: dict[int, State] = {}
        first = next(iter(self._saved), self._console.booted)
        self._native = self.size = size_of(first.frame)
        self._portraits = self._find_portraits()
        self.size = size or self._native
        self._load(first)

    def __reduce__(self) -> tuple[object, ...]:
        """A copy loads a core of its own, and goes on from the same frame."""
        return type(self), (self.spec, self._folder.resolve(), self.size), self.save_state()

    def __setstate__(self, state: bytes) -> None:
        self._load(State.unpack(state, self.info))

    @cached_property
    def lag(self) -> int:
        if "lag" in self.spec.model_fields_set or not self._saved:
            return self.spec.lag
        with TrialGame(self.spec, self._folder) as twin:
            return soonest_reaction(trial_moments(twin)) or 0

    @property
    def portraits(self) -> dict[str, Frames]:
        return self._portraits

    @property
    def telemetry(self) -> Telemetry:
        return Telemetry(self._fighters, self._round_over)

    def reset(self, seed: int = 0, *, state: bytes | None = None, characters: Sequence[str] | None = None) -> Start:
        self._console.check_files()
        if state is None:
            self._warm_up(self._choose(seed // 2, characters), bool(seed % 2), np.random.default_rng(seed))
        else:
            self._load(State.unpack(state, self.info))
        check_identities(self._names, list(self._portraits))
        if characters is not None and tuple(characters) != self._names:
            raise WanToFightError(f"In that state of {self.info.name} the players are {' and '.join(self._names)}.")
        return self._start(resize(self._frame.copy(), self.size), self._names)

    def step(self, keys: ArrayLike) -> Frames:
        self._hold([as_keys(keys, ROW)])
        return resize(self._frame.copy(), self.size)

    def save_state(self) -> bytes:
        return self._state().pack(self.info)

    def bookmark(self) -> Bookmark:
        return partial(self._load, self._state())

    def power_cycle(self) -> None:
        self._console.check_files()
        self._console.power_cycle()
        self._load(self._console.booted)

    def close(self) -> None:
        self._console.core.close()

    def _find_portraits(self) -> dict[str, Frames]:
        """A player with no picture in the game file is cut from the first start that has it."""
        portraits = {}
        for saved in self._saved:
            self._load(saved)
            for player, name in enumerate(saved.names):
                if name in self.spec.portraits:
                    portraits[name] = _read_portrait(locate(self.spec.portraits[name], self._folder))
                elif name not in portraits:
                    picture = cut_out(saved.frame, self._fighters[player].box if self._fighters else (0, 0, 0, 0))
                    portraits[name] = picture if picture.size else self._moved_by(player, saved)
        return portraits

    def _moved_by(self, player: int, saved: State) -> Frames:
        """The sprite that a pad moves. If there is none, `verify` will say so, and the whole frame stands in."""
        with TrialGame(self.spec, self._folder) as twin:
            twin.reset(state=saved.pack(self.info))
            moment = Moment(twin)
            sprite = moment.sighting(player)
        return saved.frame.copy() if sprite is None else cut_out(moment.frames[sprite.row], sprite.box)

    def _choose(self, number: int, characters: Sequence[str] | None) -> int:
        if not self._saved:
            raise WanToFightError(f"{self.info.name} has no start yet. Save one on the page of `wantofight record`.")
        if characters is not None:
            check_identities(characters, list(self._portraits))
        fitting = [
            index for index, saved in enumerate(self._saved) if characters is None or saved.names == tuple(characters)
        ]
        if not fitting:
            pairs = dict.fromkeys(" and ".join(saved.names) for saved in self._saved)
            raise WanToFightError(f"In {self.info.name} the players are always {', or '.join(pairs)}.")
        return fitting[number % len(fitting)]

    def _warm_up(self, index: int, cross: bool, random: np.random.Generator) -> None:
        """Scatter the fighters from a saved start, and keep the sides that it has."""
        origin = self._cross(index) if cross and self.spec.cross else self._saved[index]
        for _ in range(_WARM_UP_TRIES):
            self._load(origin)
            side, rows = self._side(), np.stack([wander(self.spec.warm_up, random) for _ in range(PLAYERS)], axis=1)
            self._hold([*rows, *np.zeros((_SETTLE_ROWS, *ROW), dtype=bool)])
            if self._side() == side and not self._round_over and self._rows_after_ko is None:
                return
        unmet = "".join(f" By `in_fight`, {reading}." for reading in self.spec.unmet(self._ram))
        raise WanToFightError(
            f"Start {index + 1} of {self.info.name} does not last through its warm-up.{unmet} Save it during a fight, "
            "and check `in_fight`, `round_over` and `players` in the game file, as `wantofight discover --check` does."
        )

    def _cross(self, index: int) -> State:
        """`cross` as written, or else mirrored. In a ring, fighters who are in each other's way first step apart."""
        if index not in self._crossed:
            # Before and after, so that an episode is the same whether or not it is the first to ask.
            self.power_cycle()
            rows = [np.array([chord(*hold.p1), chord(*hold.p2)]) for hold in self.spec.cross for _ in range(hold.rows)]
            apart = np.array([chord(Key.JUMP), chord(Key.CROUCH)])
            is_main = [[], [apart] * _APART_ROWS, [apart[::-1]] * _APART_ROWS] if self.overhead else [[]]
            ways = product(is_main, (rows, [row[:, MIRRORED] for row in rows]))
            if not any(self._changes_sides(self._saved[index], lead, way) for lead, way in ways):
                raise WanToFightError(
                    f"The fighters of start {index + 1} of {self.info.name} did not change sides. Correct `cross`, "
                    "or `left` under `players`, in the game file."
                )
            self._crossed[index] = self._state()
            self.power_cycle()
        return self._crossed[index]

    def _changes_sides(self, origin: State, lead: Sequence[Keys], rows: Sequence[Keys]) -> bool:
        self._load(origin)
        side = self._side()
        for attempt in ([*lead, *rows], *[rows] * (_CROSS_TRIES - 1)):
            self._hold(attempt)
            if side is None or self._side() != side:
                return True
        return False

    def _side(self) -> bool | None:
        return self._fighters[0].centre[0] < self._fighters[1].centre[0] if self._fighters else None

    def _state(self) -> State:
        core = self._machine.save()
        for span in self.spec.junk:
            core = core[: span.offset] + bytes(span.bytes) + core[span.offset + span.bytes :]
        return State(core, self._frame, self._names, self._rows_after_ko, self._pads)

    def _load(self, state: State) -> None:
        self._machine, self._pads = self._console.core, state.pads
        self._console.core.load(state.core, state.pads)
        self._frame, self._names, self._rows_after_ko = state.frame, state.names, state.rows_after_ko
        self._read_ram()

    def _hold(self, rows: Iterable[Keys]) -> None:
        for row in rows:
            self._pads = self._console.pads(row)
            self._console.run_row(self._pads, self._machine)
            self._machine.write(self._pins)
            self._end_row()
        self._frame = self._machine.frame()

    def _end_row(self) -> None:
        self._read_ram()
        if self._rows_after_ko is not None:
            self._rows_after_ko += 1
        elif self._knocked_out:
            self._rows_after_ko = 0

    @property
    def _knocked_out(self) -> bool:
        return any(all(test.holds(self.spec.ram, self._ram) for test in group) for group in self.spec.round_over)

    def _read_ram(self) -> None:
        self._ram = read_memory(self._machine, self._offsets)
        vars(self).pop("_fighters", None)

    @property
    def _round_over(self) -> bool:
        """The fall after a KO belongs to its round, although the game may have left the fight by then."""
        if self._rows_after_ko is not None:
            return self._rows_after_ko >= self.spec.ko_rows
        return not all(condition.holds(self.spec.ram, self._ram) for condition in self.spec.in_fight)

    @cached_property
    def _fighters(self) -> tuple[FighterTelemetry, ...]:
        layout, across, down = self.spec.ram, self.size[0] / self._native[0], self.size[1] / self._native[1]
        fighters = []
        for player in self.spec.players or ():
            left, top, right, bottom = player.box(layout, self._ram)
            health = None if player.health is None else min(max(player.health.read(layout, self._ram), 0), 1)
            fighters.append(FighterTelemetry((left * across, top * down, right * across, bottom * down), health, None))
        return tuple(fighters)


class TrialGame(LibretroGame):
    """A console of its own for experiments, which leave the game that asked for them where it is."""

    def _find_portraits(self) -> dict[str, Frames]:
        return {name: saved.frame for saved in self._saved for name in saved.names}

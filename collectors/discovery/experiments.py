"""Runs the experiments in order, each on the game file that the earlier ones have filled in."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...episodes.checks import Check
from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ..checks.reactions import TOUR_STATES
from ..checks.rounds import Rounds
from ..checks.verification import verify
from ..libretro.console import Console
from ..libretro.game import LibretroGame, read_start
from ..libretro.ram import RamValue
from ..libretro.spec import LibretroSpec
from .booting import find_boot
from .bouts import Sampled, play_bouts
from .controls import find_buttons, find_frame_skip, find_lag, find_overhead
from .counters import find_health
from .endings import find_endings
from .findings import Fields, Finding
from .junk import find_junk
from .positions import find_positions
from .rig import Rig
from .sheet import contact_sheet, portraits
from .survey import Track, survey

TELEMETRY = ("players", "in_fight", "round_over", "ko_rows")
_TOURS, _PORTRAIT_SIGHTINGS = 3, 8
_WORDS_SWAPPED = {"base": 0xFF0000, "swapped": True}
"""The RAM of a Mega Drive, as its cores keep it."""
_SURVEY_CPU_SECONDS, _BOUTS_CPU_SECONDS = 60, 80
"""A slow core gets fewer trials, and not a longer wait."""
_CROSSINGS: tuple[list[Fields], ...] = (
    [{"rows": 30, "p1": ["right"], "p2": ["left"]}],
    [
        {"rows": 20, "p1": ["right"], "p2": ["left"]},
        {"rows": 14, "p1": ["jump", "right"], "p2": ["left"]},
        {"rows": 20},
    ],
)
Progress = Callable[[str, float], object]
"""Is told in a phrase what is being done, and what share of it is done."""


@dataclass
class Discovery:
    document: Fields
    """A game file whose paths hold from any folder."""
    findings: list[Finding] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    bouts: list[Sampled] = field(default_factory=list)
    states: dict[str, bytes] = field(default_factory=dict)
    """What the starts' files held, by the paths that they had while the experiments ran."""
    portraits: list[Frames] = field(default_factory=list)
    sheet: Frames | None = None
    checks: list[Check] = field(default_factory=list)

    @property
    def spec(self) -> LibretroSpec:
        return LibretroSpec.parse(self.document, Path("game.yaml"))

    def add(self, *findings: Finding) -> None:
        """A later finding takes the place of an earlier one of its name, and of that one's fields."""
        for finding in findings:
            for earlier in [one for one in self.findings if one.name == finding.name]:
                self.findings.remove(earlier)
                self.document = {name: value for name, value in self.document.items() if name not in earlier.fields}
            self.findings.append(finding)
            self.document |= finding.fields


def discover(
    given: Mapping[str, Any], effort: float = 1, progress: Progress = lambda *_: None, known: Sequence[Finding] = ()
) -> Discovery:
    """`given` names the core, the ROM and any starts by full paths. What else it says is kept, but for telemetry.

    The `known` findings are from elsewhere: `health` is taken if it passes `verify`, and `round_over` if none is found.
    """
    found = Discovery({name: value for name, value in deepcopy(dict(given)).items() if name not in TELEMETRY})
    with TemporaryDirectory(prefix="wantofight-") as scratch:
        is_new = given.keys().isdisjoint(("ram", "pins", *TELEMETRY))
        experiments = _Experiments(found, Path(scratch), effort, progress, {one.name: one for one in known}, is_new)
        experiments.controls()
        experiments.boxes()
        experiments.fight()
    return found


@dataclass(frozen=True)
class _Experiments:
    found: Discovery
    folder: Path
    effort: float
    progress: Progress
    known: Mapping[str, Finding]
    is_new: bool
    """Whether no address has been given, whose meaning a layout of the RAM would change."""

    @contextmanager
    def rig(self, doing: str, **changes: object) -> Iterator[Rig]:
        self.progress(doing, 0)
        with Rig(self.found.document | changes, self.folder) as rig:
            yield rig

    def paced(self, doing: str, cpu_seconds: float, in_parts: bool = False) -> Callable[[float], bool]:
        """Says whether there is time to go on. `in_parts` keeps each part's share of the time for it."""
        began = time.thread_time()

        def keep_going(share: float) -> bool:
            self.progress(doing, share)
            return time.thread_time() - began < cpu_seconds * max(self.effort, 1) * (share + 0.1 if in_parts else 1)

        return keep_going

    def controls(self) -> None:
        found = self.found
        if not found.document.get("starts"):
            self.progress("Looking for a fight of two players", 0)
            with Console(found.spec, self.folder) as console:
                found.add(find_boot(console.core, found.spec.boot))
            found.document["starts"] = [{"players": ["p1", "p2"]}]
        with Console(found.spec, self.folder) as console:
            # A state that does not load is reported from here, and not from another process.
            read_start(found.spec.starts[0], console, self.folder)
            if self.is_new and console.core.is_mega_drive:
                found.document["ram"] = dict(_WORDS_SWAPPED)
        self.progress("Comparing saved states", 0)
        junk, is_repeatable = find_junk(found.document, self.folder)
        if "junk" not in found.document:
            found.add(junk)
        with Console(found.spec, self.folder) as console:
            for index, start in enumerate(found.spec.starts):
                if start.state or not is_repeatable:
                    path = found.document["starts"][index]["state"] = str(self.folder / f"{index}.state")
                    found.states[path] = read_start(start, console, self.folder).pack(console.info)
                    Path(path).write_bytes(found.states[path])
                    found.document["starts"][index].pop("presses", None)
        if "frame_skip" not in found.document:
            with self.rig("Timing the pads", frame_skip=1) as rig:
                found.add(find_frame_skip(rig))
        if "buttons" not in found.document:
            with self.rig("Trying each button") as rig:
                found.add(find_buttons(rig))

    def boxes(self) -> None:
        found = self.found
        with self.rig(doing := "Walking from wall to wall") as rig:
            count = round(TOUR_STATES * max(_TOURS * self.effort, 1))
            found.tracks, pushes = survey(rig, count, self.paced(doing, _SURVEY_CPU_SECONDS))
            self.progress("Looking for the fighters' positions", 0)
            found.add(*find_positions(rig, found.tracks, pushes))
        found.portraits = portraits(found.spec, found.tracks, _PORTRAIT_SIGHTINGS)
        if found.spec.players:
            with self.rig("Seeing where Up leads") as rig:
                found.add(find_overhead(rig))
            if "cross" not in found.document:
                found.add(self._crossing())

    def _crossing(self) -> Finding:
        for cross in _CROSSINGS:
            with self.rig("Making the fighters change sides", cross=cross) as rig:
                try:
                    for seed in range(1, 8 * rig.matchups, 2):
                        rig.reset(seed)
                except WanToFightError:
                    continue
            return Finding("cross", "sure", "these keys make the players change sides", {"cross": cross})
        return Finding("cross", "not found", "walking and jumping at each other did not make the players change sides")

    def fight(self) -> None:
        found, known = self.found, self.known.get("health")
        nothing = Finding("health", "not found", "it needs `players`")
        with self.rig(doing := "Sparring to the end of a round") as rig:
            found.bouts = play_bouts(rig, self.effort, self.paced(doing, _BOUTS_CPU_SECONDS, in_parts=True))
            if not found.spec.players:
                self._try(nothing)
            elif not (known and _in_ram(known, rig)) or self._try(known):
                self.progress("Looking for health", 0)
                health = find_health(rig, found.bouts)
                if (fault := self._try(health)) and health.fields:
                    self._try(Finding("health", "not found", f"`verify` refused the best guess. {fault}"))
        found.sheet = contact_sheet(found.spec, found.tracks)
        if fault := self._fault("positions", "walls"):
            found.add(Finding("players", "not found", f"`verify` refused the best guess. {fault}"))
            found.add(*(Finding(name, "not found", nothing.evidence) for name in ("camera", "overhead", "cross")))
            self._try(nothing)
        if fault := self._fault("rounds"):
            refused = f"`verify` refused the best guess. {fault}"
            found.add(*(Finding(name, "not found", refused) for name in ("in_fight", "round_over")))
            self._verify()

    def _try(self, health: Finding) -> str | None:
        """Put this health in the game file, with the endings that follow from it. Gives any fault that it has."""
        found, values = self.found, health.fields.get("health", [])
        found.add(replace(health, fields={}))
        for index, player in enumerate(found.document.get("players", ())):
            player.pop("health", None)
            player.update({"health": values[index]} if values else {})
        endings = find_endings(found.bouts, values, health.fields.get("ends_round", False), found.spec.ram)
        found.add(*endings)
        if "round_over" in self.known and "round_over" not in found.document:
            found.add(self.known["round_over"])
        rounds = self._verify()
        # The rounds of `verify` are other ones than those that the endings were fitted on.
        if rounds.marked > 1 and not rounds.unmarked and not self._fault("rounds"):
            held = f". It marked all {rounds.marked} ends in other rounds"
            found.add(*(replace(one, confidence="sure", evidence=one.evidence + held) for one in endings if one.fields))
        return self._fault("health", "rounds")

    def _verify(self) -> Rounds:
        # Last, since the starts on which `verify` measures it depend on the telemetry.
        with self.rig("Measuring the lag") as rig:
            self.found.add(find_lag(rig))
        self.progress("Verifying the game file on new rounds", 0)
        with LibretroGame(self.found.spec, self.folder) as game:
            self.found.checks = verify(game, rounds=(rounds := Rounds(game)))
        return rounds

    def _fault(self, *names: str) -> str | None:
        return next((check.finding for check in self.found.checks if check.name in names and not check.passed), None)


def _in_ram(health: Finding, rig: Rig) -> bool:
    values = [RamValue(**fields) for fields in health.fields["health"]]
    return all(0 <= value.address - rig.spec.ram.base <= rig.ram_bytes - value.bytes for value in values)

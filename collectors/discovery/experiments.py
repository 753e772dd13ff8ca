"""Runs the experiments in order, each on the game file that the earlier ones have filled in."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ...episodes.checks import Check
from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ..checks.verification import verify
from ..libretro.console import Console
from ..libretro.game import LibretroGame, read_start
from ..libretro.ram import RamValue
from ..libretro.spec import LibretroSpec
from .booting import find_boot
from .bouts import Bout, play_bouts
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
_SIGHTINGS, _BOUT_SECONDS, _PORTRAIT_SIGHTINGS = 260, 200, 8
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
"""Is told the experiment in hand, and what share of it is done."""


@dataclass
class Discovery:
    document: Fields
    """A game file whose paths hold from any folder."""
    findings: list[Finding] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    bouts: list[Bout] = field(default_factory=list)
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
    given: Mapping[str, Any], effort: float = 1, progress: Progress = lambda *_: None, offers: Sequence[Finding] = ()
) -> Discovery:
    """`given` names the core, the ROM and any starts by full paths. What else it says is kept, but for telemetry.

    `offers` come from elsewhere: `health` is taken if it passes `verify`, and `round_over` if none is found.
    """
    found = Discovery({name: value for name, value in deepcopy(dict(given)).items() if name not in TELEMETRY})
    with TemporaryDirectory(prefix="wantofight-") as scratch:
        experiments = _Experiments(found, Path(scratch), effort, progress, {offer.name: offer for offer in offers})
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
    offers: Mapping[str, Finding]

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
            self.progress("booting", 0)
            with Console(found.spec, self.folder) as console:
                found.add(find_boot(console.core, found.spec.boot))
            found.document["starts"] = [{"players": ["p1", "p2"]}]
        with Console(found.spec, self.folder) as console:
            # A state that does not load is reported from here, and not from another process.
            read_start(found.spec.starts[0], console, self.folder)
        self.progress("junk", 0)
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
        for name, find, changes in (("frame_skip", find_frame_skip, {"frame_skip": 1}), ("buttons", find_buttons, {})):
            if name not in found.document:
                with self.rig(name, **changes) as rig:
                    found.add(find(rig))

    def boxes(self) -> None:
        found = self.found
        with self.rig("sprites") as rig:
            count = max(round(_SIGHTINGS * self.effort), 30)
            found.tracks = survey(rig, count, self.paced("sprites", _SURVEY_CPU_SECONDS))
            self.progress("positions", 0)
            found.add(*find_positions(rig, found.tracks))
        found.portraits = portraits(found.spec, found.tracks, _PORTRAIT_SIGHTINGS)
        if found.spec.players:
            with self.rig("overhead") as rig:
                found.add(find_overhead(rig))
            if "cross" not in found.document:
                found.add(self._crossing())

    def _crossing(self) -> Finding:
        for cross in _CROSSINGS:
            with self.rig("cross", cross=cross) as rig:
                try:
                    for seed in range(1, 8 * rig.matchups, 2):
                        rig.reset(seed)
                except WanToFightError:
                    continue
            return Finding("cross", "sure", "these keys make the players change sides", {"cross": cross})
        return Finding("cross", "not found", "walking and jumping at each other did not make the players change sides")

    def fight(self) -> None:
        found, offered = self.found, self.offers.get("health")
        with self.rig("sparring") as rig:
            found.bouts = play_bouts(
                rig, _BOUT_SECONDS * self.effort, self.paced("sparring", _BOUTS_CPU_SECONDS, in_parts=True)
            )
            searched = find_health(rig, found.bouts) if found.spec.players else None
        nothing = Finding("health", "not found", "it needs `players`")
        is_usable = offered and searched and _in_ram(offered, found)
        for health in (*([offered] if offered and is_usable else []), searched or nothing):
            self._try(health)
            if not (failed := [check for check in found.checks if check.name == "health" and not check.passed]):
                break
        else:
            self._try(Finding("health", "not found", f"`verify` refused the best guess. {failed[0].finding}"))
        found.sheet = contact_sheet(found.spec, found.tracks)
        if failed := [check for check in found.checks if check.name == "positions" and not check.passed]:
            found.add(Finding("players", "not found", f"`verify` refused the best guess. {failed[0].finding}"))
            found.add(*(Finding(name, "not found", nothing.evidence) for name in ("camera", "overhead", "cross")))
            self._try(nothing)

    def _try(self, health: Finding) -> None:
        """Put this health in the game file, with the endings that follow from it, and verify the whole."""
        found, values = self.found, health.fields.get("health", [])
        found.add(Finding(health.name, health.confidence, health.evidence))
        for index, player in enumerate(found.document.get("players", ())):
            player.pop("health", None)
            player.update({"health": values[index]} if values else {})
        found.add(*find_endings(found.bouts, values, found.spec.ram))
        if "round_over" in self.offers and "round_over" not in found.document:
            found.add(self.offers["round_over"])
        # Last, since the starts on which `verify` measures it depend on the telemetry.
        with self.rig("lag") as rig:
            found.add(find_lag(rig))
        self.progress("verify", 0)
        with LibretroGame(found.spec, self.folder) as game:
            found.checks = verify(game)


def _in_ram(health: Finding, found: Discovery) -> bool:
    layout, values = found.spec.ram, [RamValue(**fields) for fields in health.fields["health"]]
    return all(0 <= value.address - layout.base <= found.bouts[0].ram.shape[1] - value.bytes for value in values)

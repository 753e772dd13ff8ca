"""Holds a game file against what the experiments find, and proposes corrections."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.comments import CommentedMap

from ...episodes.checks import Check
from ...episodes.errors import WanToFightError
from ...episodes.yaml_file import read_yaml
from ..libretro.files import is_core_name, locate, locate_core
from ..libretro.ram import Memory, RamValue
from ..libretro.spec import LibretroSpec
from .experiments import TELEMETRY, Discovery, Progress, discover
from .findings import Fields, Finding
from .positions import LEAST_SHARE, judge_boxes
from .variables import Bytes, memories
from .writing import styled

_OPENING_SAMPLES, _FALL_SAMPLES, _WORSE_BY = 12, 8, 0.15
_ADDED = ("ram", "junk", "frame_skip", "buttons", "cross", "overhead", "lag", *TELEMETRY)


@dataclass(frozen=True)
class Audit:
    checks: list[Check]
    corrections: Fields
    """Fields that the file has wrong, or lacks. None takes a field out."""
    found: Discovery

    def corrected(self, document: CommentedMap) -> CommentedMap:
        """With its comments, but for those within a field that is replaced."""
        for name, value in self.corrections.items():
            document.pop(name, None) if value is None else document.update({name: styled(name, value)})
        return document


def audit(path: Path, state: Path | None = None, effort: float = 1, progress: Progress = lambda *_: None) -> Audit:
    """From the file's starts, or from `state`."""
    spec = LibretroSpec.parse(document := read_yaml(path), path)
    given = with_full_paths({"name": spec.name, **_plain(document)}, path.parent)
    if state is not None:
        given["starts"] = [{"state": str(state.resolve())}]
    if not given.get("starts"):
        raise WanToFightError(f"{path} has no start yet. Save one on the page of `wantofight record`, or pass --state.")
    health = [player.get("health") for player in given.get("players") or ()]
    offered = Finding("health", "sure", "the file's passes `verify`", {"health": health})
    found = discover(given, effort, progress, [offered] if health and all(health) else [])
    corrections = {name: found.document[name] for name in _ADDED if name in found.document and name not in document}
    checks = [*_check_players(spec, given, found, corrections), *_check_conditions(spec, found, corrections)]
    for name in ("lag", "overhead"):
        if name in document and name in found.document:
            stated, measured = getattr(spec, name), getattr(found.spec, name)
            checks.append(
                Check(name, stated == measured, f"the file says {stated}, and {measured} was measured".lower())
            )
            corrections |= {} if stated == measured else {name: measured}
    return Audit(checks, corrections, found)


def with_full_paths(document: Mapping[str, Any], folder: Path) -> Fields:
    def full(reference: str) -> str:
        return reference if reference.startswith("package:") else str(locate(reference, folder))

    fields = {**document, **{name: full(document[name]) for name in ("rom", "bios") if document.get(name)}}
    core = locate_core(document["core"], folder)
    if not document["core"].startswith("package:") and (
        not is_core_name(document["core"]) or core.parent == folder.resolve()
    ):
        fields["core"] = str(core)
    if document.get("starts"):
        fields["starts"] = [
            {**one, "state": full(one["state"])} if one.get("state") else one for one in document["starts"]
        ]
    if document.get("portraits"):
        fields["portraits"] = {name: full(picture) for name, picture in document["portraits"].items()}
    return fields


def _plain(node: Any) -> Any:
    if isinstance(node, Mapping):
        return {key: _plain(item) for key, item in node.items()}
    return [_plain(item) for item in node] if isinstance(node, list) else node


def _check_players(spec: LibretroSpec, given: Fields, found: Discovery, corrections: Fields) -> list[Check]:
    checks, players, proposed = [], [], found.document.get("players")
    for index, stated in enumerate(spec.players or ()):
        track, player = found.tracks[index], dict(given["players"][index])
        can_judge = _exist(spec, stated.values(), found) and len(track.boxes)
        on, close, _ = judge_boxes(stated, track, spec.ram) if can_judge else (0, 0, 0)
        best = judge_boxes(found.spec.players[index], track, spec.ram)[1] if found.spec.players else 0
        finding = f"of {len(track.boxes)} sightings, the box holds the sprite's middle in {on:.0%} and fits {close:.0%}"
        is_right = on >= LEAST_SHARE and close >= best - _WORSE_BY
        checks.append(Check(f"box {index + 1}", is_right, finding + f". The best found fits {best:.0%}" * bool(best)))
        if proposed:
            player = player if is_right else dict(proposed[index])
            player.pop("health", None)
            player |= {"health": proposed[index]["health"]} if "health" in proposed[index] else {}
        players.append(player)
    if any(player.health for player in spec.players or ()):
        evidence = next(finding.evidence for finding in found.findings if finding.name == "health")
        is_kept = [one.get("health") for one in players] == [one.get("health") for one in given["players"]]
        verdict = evidence if is_kept else f"the file's does not behave as health. A search found: {evidence}"
        checks.append(Check("health", is_kept, verdict if proposed else "not checked: no boxes were found to spar by"))
    corrections |= {"players": players} if players and players != given["players"] else {}
    return checks


def _check_conditions(spec: LibretroSpec, found: Discovery, corrections: Fields) -> list[Check]:
    tests = [*spec.in_fight, *(test for group in spec.round_over for test in group)]
    if not _exist(spec, tests, found, in_ram=True):
        corrections |= {name: found.document.get(name) for name in ("in_fight", "round_over")}
        return [Check("in_fight", False, "`in_fight` or `round_over` names a byte that the RAM does not have")]

    def read(samples: list[Bytes]) -> list[Memory]:
        return list(memories(np.concatenate(samples), tests, spec.ram))

    def ended(memory: Memory) -> list[str]:
        groups = (group for group in spec.round_over if all(test.holds(spec.ram, memory) for test in group))
        return [
            " and ".join(f"0x{test.address:X} reads {test.read(spec.ram, memory):g}" for test in group)
            for group in groups
        ]

    opening = read([bout.ram[: min(bout.live, _OPENING_SAMPLES)] for bout in found.bouts])
    faults = {
        "in_fight": next((f"while both can move, {text}" for one in opening for text in spec.unmet(one)), None),
        "round_over": next((f"it holds as a fight opens: {text}" for one in opening for text in ended(one)), None),
    }
    # Any sample will do, since a KO may be over by the time that the pads are known to be dead.
    overs = [read([one.ram[max(one.live - _FALL_SAMPLES, 0) :]]) for one in found.bouts if one.bout.ended]
    if (missed := sum(not any(ended(one) or spec.unmet(one) for one in over) for over in overs)) and tests:
        faults["round_over"] = faults["round_over"] or f"{missed} of {len(overs)} fights ended, and nothing marked it"
    corrections |= {name: found.document.get(name) for name, fault in faults.items() if fault}
    right = f"right as a fight opens, and at the {len(overs)} endings that were seen"
    return [Check(name, not fault, fault or right) for name, fault in faults.items() if fault or getattr(spec, name)]


def _exist(spec: LibretroSpec, values: Iterable[RamValue], found: Discovery, in_ram: bool = False) -> bool:
    """Whether the bytes that `values` name were recorded."""
    ram_bytes, recorded = found.bouts[0].ram.shape[1], found.tracks[0].memory.shape[1]
    lowest = 0 if in_ram else ram_bytes - recorded
    try:
        return all(lowest <= offset < ram_bytes for value in values for offset in value.offsets(spec.ram))
    except WanToFightError:
        return False

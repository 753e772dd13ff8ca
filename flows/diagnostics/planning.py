"""`run --dry-run`: which stages would run, and why. It changes nothing but the workspace's copy of the ledger."""

from collections.abc import Iterator, Mapping
from hashlib import md5
from pathlib import Path
from typing import Any

from ...collectors.game_file import stored_name
from ...episodes.dataset import Manifest, finished_batches
from ...episodes.yaml_file import read_yaml
from ..data.batches import gathered, read_ledger
from ..data.ledger import COLLECTED, Ledger
from ..data.remote import Remote
from ..data.versioning import stages_until, status
from ..stages.fingerprints import stage_fingerprints
from ..stages.table import RENDERED
from ..workspace import paths
from ..workspace.params import TEMPLATES, Params, leaves, lookup, parse_params
from ..workspace.workspace import Workspace

_CODE_CAUSES = {
    **dict.fromkeys(RENDERED, "the game or the code that it uses changed"),
    **dict.fromkeys(("recordings", "playback"), "the game or its players play differently"),
}


def plan(root: Path, document: Mapping[str, Any], until: str | None) -> dict[str, str]:
    """The reason for each stage that would run, in order. `document` holds the parameters."""
    params = parse_params(document)
    workspace = Workspace(root if (root / paths.GRAPH).exists() else TEMPLATES)
    if until is not None:
        workspace.stage(until)
    wanted, stages = [until] if until else workspace.default_stages(), workspace.stages()
    if not (root / ".dvc").is_dir():
        return dict.fromkeys(_needed(stages, wanted), "It has not run.")
    if (remote := Remote.of(root)) is not None:
        read_ledger(remote)
    names = stages_until(root, *wanted)
    records = read_yaml(root / paths.LOCK).get("stages", {}) if (root / paths.LOCK).exists() else {}
    changes, code, reasons = status(root, names), stage_fingerprints(root, params), dict[str, str]()
    stored = {**document, "game": {**document["game"], "name": stored_name(root, params.game.name)}}
    for name in names:
        if name not in records:
            reasons[name] = "It has not run."
            continue
        causes = [*_changed_values(records[name], stored), *_changed_code(records[name], code)]
        causes += [*_changed_files(changes.get(name, [])), *_changed_data(root, params, name)]
        if name == "bidirectional" and any((root / paths.WARM_START).glob("*")):
            causes.append("it was last taken from a champion")
        deps = set(stages.get(name, {}).get("deps", ()))
        if causes:
            reasons[name] = "; ".join(causes) + "."
        elif upstream := [other for other in reasons if deps & _outputs(stages.get(other, {}))]:
            reasons[name] = f"Only if what {' or '.join(upstream)} makes changes."
    return reasons


def _outputs(stage: dict[str, Any]) -> set[str]:
    return {out if isinstance(out, str) else next(iter(out)) for out in stage.get("outs", ())}


def _needed(stages: dict[str, Any], wanted: list[str]) -> list[str]:
    """With no repository to ask. The template lists a stage after those that it needs."""
    needed = set(wanted)
    for name, stage in reversed(stages.items()):
        deps = [Path(dep) for other in needed for dep in stages[other].get("deps", ())]
        if any(dep.is_relative_to(out) for dep in deps for out in _outputs(stage)):
            needed.add(name)
    return [name for name in stages if name in needed]


def _changed_values(record: Any, values: Mapping[str, Any]) -> Iterator[str]:
    """DVC records what the file holds, and no default."""
    for section, recorded in record.get("params", {}).get(str(paths.PARAMS), {}).items():
        old, new = (dict(leaves({section: side})) for side in (recorded, lookup(values, section)))
        yield from (f"{name} changed from {old.get(name)} to {new[name]}" for name in new if old.get(name) != new[name])


def _changed_code(record: Any, code: dict[str, str]) -> Iterator[str]:
    for dep in record.get("deps", ()):
        path = Path(dep["path"])
        fingerprint = code.get(path.name, "").encode()
        if path.parent == paths.CODE and md5(fingerprint, usedforsecurity=False).hexdigest() != dep["md5"]:
            yield _CODE_CAUSES.get(path.name, "the code that it uses changed")


def _changed_files(changes: list[Any]) -> Iterator[str]:
    for change in changes:
        if change == "changed command":
            yield "its command changed"
        for files in change.values() if isinstance(change, dict) else ():
            for path, state in files.items():
                if isinstance(state, str) and Path(path).parent.name != paths.CODE.name:
                    yield f"{Path(path).name} is {state}"


def _changed_data(root: Path, params: Params, name: str) -> Iterator[str]:
    """These two stages always list the batches, and count as running only if that list would change."""
    manifest = {"recordings": paths.RECORDINGS, "playback": paths.DATASET}.get(name)
    if manifest is None or params.dataset.version or not (root / manifest).exists():
        return
    listed, retired = {entry.name for entry in Manifest.read(root / manifest).batches}, set(Ledger(root).retired())
    known = {*gathered(root, params), *(batch.name for batch in finished_batches(root, "recorded"))} - retired
    if new := {batch for batch in known - listed if batch.startswith(COLLECTED) == (name == "playback")}:
        yield f"new batches: {len(new)}"
    if listed & retired:
        yield f"retired batches: {len(listed & retired)}"

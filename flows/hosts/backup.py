"""Keeps a trainer's outputs, latents and checkpoints on the remote, so that a blank trainer can carry on."""

import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from ...episodes.stored import Document, atomic, remove
from ..data.batches import fetch
from ..data.remote import Remote
from ..data.versioning import repository
from ..workspace import paths
from ..workspace.params import Params
from ..workspace.workspace import Workspace

_ADOPTING, _LIST_FILE, _TRAINERS = paths.WORK / "adopting", "files.json", "trainers"
_CHECKPOINTS = ("checkpoint.safetensors", "step-*/*", "step-*/.metadata")


class TrainerState(Document):
    """The text of the files that git would otherwise carry."""

    format: int = 2
    params: str
    lock: str
    pinned: str | None
    time: datetime = datetime.min.replace(tzinfo=UTC)
    folders: tuple[str, ...] = ()
    """Those under work/ that this trainer needs, which another's `clean` must leave."""


class _Listing(Document):
    """Written last, since a sharded checkpoint is of use only whole."""

    files: tuple[str, ...]


def state_file(workspace: Workspace) -> str:
    """Each workspace writes its own, so none overwrites another's."""
    return f"{workspace.params().operations.name}.{workspace.identity()}.json"


def trainer_states(remote: Remote) -> dict[str, TrainerState]:
    states = {name: remote.read(TrainerState, f"{_TRAINERS}/{name}") for name in remote.names(_TRAINERS)}
    return {name: state for name, state in states.items() if state is not None}


def latest_state(remote: Remote, name: str) -> TrainerState | None:
    states = (state for file, state in trainer_states(remote).items() if file.partition(".")[0] == name)
    return max(states, key=lambda state: state.time, default=None)


def _write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _stamps(folder: Path) -> dict[str, int]:
    files = (path for pattern in (*_CHECKPOINTS, "metrics.jsonl") for path in folder.glob(pattern))
    return {path.relative_to(folder).as_posix(): path.stat().st_mtime_ns for path in files}


@dataclass
class Backup:
    workspace: Workspace
    params: Params
    remote: Remote
    _sent: dict[Path, dict[str, int]] = field(default_factory=dict)
    _state: TrainerState | None = None
    _sent_at: float = field(default_factory=time.monotonic)

    def restore(self) -> bool:
        """Take up where the last trainer left off, unless this workspace has training of its own to lose."""
        root = self.workspace.root
        if (root / paths.CODEC).exists() and not (root / _ADOPTING).exists():
            return False
        if (state := latest_state(self.remote, self.params.operations.name)) is None:
            return False
        _write_text(root / _ADOPTING, "")
        _write_text(root / paths.LOCK, state.lock)
        if state.pinned is not None:
            _write_text(root / paths.PINNED, state.pinned)
        self.remote.pull([str(root / paths.GRAPH)], allow_missing=True)
        if (root / paths.LATENTS).exists():
            folder = self._latents()
            names = self.remote.names(folder.as_posix())
            self.remote.get(
                folder.as_posix(), (name for name in names if not (root / folder / name).exists()), root / folder
            )
        (root / _ADOPTING).unlink()
        return True

    def before(self, stage: str) -> None:
        root, folder = self.workspace.root, self.workspace.work_folder(stage)
        if stage in ("codec", "decoder"):
            pinned = json.loads((root / paths.PINNED).read_bytes())
            fetch(self.remote, (entry["name"] for entry in pinned["manifest"]["batches"]))
        key = folder.relative_to(root).as_posix()
        if not _stamps(folder) and (listing := self.remote.read(_Listing, f"{key}/{_LIST_FILE}")):
            remove(arriving := folder.with_name(f".arriving-{folder.name}"))
            self.remote.get(key, listing.files, arriving)
            remove(folder)
            arriving.rename(folder)
            self._sent[folder] = _stamps(folder)

    def meanwhile(self, folder: Path) -> None:
        if time.monotonic() - self._sent_at >= 60 * self.params.cluster.checkpoint_minutes:
            self._send_checkpoint(folder)

    def after(self, stage: str, folder: Path, ran: bool) -> None:
        root = self.workspace.root
        if ran:
            self._send_checkpoint(folder)
        if stage == "latents":
            latents = self._latents()
            names = {path.name for path in (root / latents).glob("[!.]*")}
            self.remote.put(root / latents, names - self.remote.names(latents.as_posix()), latents.as_posix())
        state = TrainerState(
            params=(root / paths.PARAMS).read_text("utf-8-sig"),
            lock=(root / paths.LOCK).read_text("utf-8"),
            pinned=(root / paths.PINNED).read_text("utf-8") if (root / paths.PINNED).exists() else None,
            folders=tuple(folder.as_posix() for folder in self.workspace.folders_in_use().values()),
        )
        if state != self._state:
            with repository(root) as opened:
                stages = (step for step in opened.index.stages if not step.is_data_source)
                made = [
                    out.fs_path
                    for step in stages
                    for out in step.outs
                    if out.use_cache and out.hash_info and out.exists
                ]
            if made:
                self.remote.push(made)
            stamped = state.model_copy(update={"time": datetime.now(UTC)})
            self.remote.write(stamped, f"{_TRAINERS}/{state_file(self.workspace)}")
            self._state = state

    def _latents(self) -> Path:
        return paths.ENCODED / Path(json.loads((self.workspace.root / paths.LATENTS).read_bytes())["folder"]).name

    def _send_checkpoint(self, folder: Path) -> None:
        stamps, key = _stamps(folder), folder.relative_to(self.workspace.root).as_posix()
        if stamps and stamps != (sent := self._sent.get(folder, {})):
            self.remote.put(folder, (name for name, stamp in stamps.items() if sent.get(name) != stamp), key)
            self.remote.write(_Listing(files=tuple(stamps)), f"{key}/{_LIST_FILE}")
            self.remote.delete(key, self.remote.names(key) - {*stamps, _LIST_FILE})
            self._sent[folder], self._sent_at = stamps, time.monotonic()

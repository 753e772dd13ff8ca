"""A retraining's searches: the champion's faults join the dataset, and the next engine must not bring old ones back."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities.model_registry import ModelVersion

from ..collectors.rollouts.mending import Trace
from ..episodes.stored import Document, short_hash
from ..evaluation.promotion import Scores
from ..models.bundle import Bundle
from ..models.config import bundle_id
from .data.batches import publish
from .data.remote import Remote
from .hosts.searching import SearchOrder, find_faults
from .tracking.registry import CHAMPION, Registry
from .tracking.runs import Run
from .workspace import paths
from .workspace.workspace import Workspace

_KEPT, _KEPT_FILE, _KEPT_TAG = Path("faults"), "kept.json", "kept_faults"


class _Kept(Document):
    """Stored with an engine: the cut faults of all the champions that came before it."""

    traces: tuple[Trace, ...]


@dataclass(frozen=True)
class Mending:
    workspace: Workspace
    old: tuple[Trace, ...] = ()
    """What the champion was to mend."""
    new: tuple[Trace, ...] = ()
    """The champion's own."""

    @classmethod
    def begin(cls, workspace: Workspace, registry: Registry) -> "Mending":
        """Search the champion, and collect its faults unless the dataset is held at a version."""
        root, params = workspace.root, workspace.params()
        if (champion := registry.find(CHAMPION)) is None:
            return cls(workspace)
        with TemporaryDirectory(prefix=".champion-", dir=root / paths.WORK) as scratch:
            old = _kept_with(registry, champion, Path(scratch))
            if not (params.mending.minutes and params.mending.hours) or params.dataset.version:
                return cls(workspace, old)
            name = bundle_id(engine := registry.download(champion, paths.ENGINE, Path(scratch)))
            order = SearchOrder(engine=name, seed=_seed("mending", name), **params.mending.model_dump())
            found = find_faults(workspace, order, engine)
        publish(root, Remote.of(root))
        return cls(workspace, old, found.traces(cut_only=True))

    def scores(self, bundle: Bundle) -> Scores:
        """On a search that no engine has learnt from, and that is the same for the candidate and its rivals."""
        if not (minutes := self.workspace.params().mending.minutes):
            return {}
        seed = _seed("promotion", bundle_id(self.workspace.root / paths.ENGINE))
        order = SearchOrder(engine=bundle_id(bundle.folder), seed=seed, minutes=minutes, old=self.old)
        return find_faults(self.workspace, order, bundle.folder).scores()

    def keep(self, run: Run, scratch: Path) -> dict[str, str]:
        """Gives the tags for the engine of that run."""
        if not (traces := self.old + self.new):
            return {}
        _Kept(traces=traces).write(scratch / _KEPT / _KEPT_FILE)
        run.log_folder(scratch / _KEPT, _KEPT.name)
        return {_KEPT_TAG: str(len(traces))}


def _kept_with(registry: Registry, version: ModelVersion, scratch: Path) -> tuple[Trace, ...]:
    if _KEPT_TAG not in version.tags:
        return ()
    return _Kept.read(registry.download(version, _KEPT, scratch) / _KEPT_FILE).traces


def _seed(purpose: str, engine: str) -> int:
    return int(short_hash(purpose, engine), 16)

"""Sets scored runs side by side: the parameters that differ, and each paired difference from the first run."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ...evaluation.stats.results import (
    RESULTS_FILE,
    SAMPLES_FILE,
    STUDENT,
    Figures,
    Results,
    check_comparable,
    differences,
)
from ...evaluation.stats.samples import Series, read_samples
from ...evaluation.stats.verdicts import failed_controls, verdicts, whole_measures
from ..workspace import paths
from ..workspace.environment import configure
from ..workspace.workspace import params_for

_VERSION_DIGITS = 6


@dataclass(frozen=True)
class Scored:
    results: Results
    samples: dict[str, Series]
    """The student's."""

    @classmethod
    def read(cls, folder: Path) -> "Scored":
        return cls(Results.of(folder), read_samples(folder / SAMPLES_FILE)[STUDENT])

    @classmethod
    def find(cls, root: Path, name: str) -> "Scored":
        """`name` is a folder of results, an engine's version or name, or an MLflow run's name or id."""
        for folder in (Path(name), root / paths.KEPT / name / paths.REPORT):
            if (folder / RESULTS_FILE).is_file():
                return cls.read(folder)
        configure(root)
        from .registry import Registry, find_version
        from .runs import download_files, has_store

        if name.startswith("models:"):
            name = str(find_version(root, name)[1].run_id)
        elif name.isdecimal() and len(name) <= _VERSION_DIGITS and has_store(root):
            version = Registry(root, params_for(root, None).operations.name).find(name)
            name = name if version is None else str(version.run_id)
        with TemporaryDirectory() as scratch:
            download_files(root, name, (RESULTS_FILE, SAMPLES_FILE), Path(scratch))
            return cls.read(Path(scratch))


def changes(runs: Sequence[Scored]) -> list[Figures]:
    """Each later run's student less the first's."""
    check_comparable([run.results for run in runs])
    return [differences(run.samples, runs[0].samples) for run in runs[1:]]


def judged(runs: Sequence[Scored], differences: Sequence[Figures]) -> list[dict[str, str]]:
    """A verdict on each of those differences. A measure's parts are many more comparisons, and need more evidence."""
    failed = {name for run in runs for name in failed_controls(run.results.figures)}
    whole = [whole_measures(changed) for changed in differences]
    return [
        verdicts(changed, failed, sum(map(len, differences))) | verdicts(measures, failed, sum(map(len, whole)))
        for changed, measures in zip(differences, whole, strict=True)
    ]

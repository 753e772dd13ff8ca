"""A scored run as it is stored and compared: results.json and samples.parquet in one folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import Field, JsonValue

from ...episodes.errors import WanToFightError
from ...episodes.stored import Config, Document
from .intervals import Figure, difference, figure
from .measures import MEASURES, base_of, measure_of, range_of, seconds_of
from .samples import Samples, Series
from .verdicts import failed_controls

RESULTS_FILE, SAMPLES_FILE, PAGE_FILE = "results.json", "samples.parquet", "report.html"
STUDENT = "student"
Figures = dict[str, Figure]


class Provenance(Config):
    """These are the run's tags in MLflow."""

    game: str
    profile: str
    dataset_version: str
    suite: str = ""
    suite_version: str
    code_version: str


class Results(Document):
    provenance: Provenance
    parameters: dict[str, JsonValue]
    figures: dict[str, Figures]
    """By subject, and then by name."""
    gains: dict[str, Figures]
    """The student's figures less each rival's, paired."""
    speed: dict[str, float]
    unavailable: dict[str, str]
    """What was not scored, and why."""
    judges: dict[str, str] = Field(default_factory=dict)
    """The version of each."""

    @classmethod
    def of(cls, folder: Path) -> "Results":
        return cls.read(folder / RESULTS_FILE)

    def doubts(self) -> list[str]:
        """A warning for each judge or measure that fails its control."""
        return list(dict.fromkeys(failed_controls(self.figures).values()))

    def points(self) -> dict[tuple[str, int], float]:
        """By metric name and step. Figures against time are one curve, whose step is the second."""
        points = {(f"speed/{name}", 0): value for name, value in self.speed.items()}
        for subject, row in self.figures.items():
            for name, result in row.items():
                seconds = seconds_of(name)
                label = name if seconds is None else f"{base_of(name)}/by_second"
                points[f"{subject}/{label}", seconds or 0] = result.value
        return points


def check_comparable(runs: Sequence[Results]) -> None:
    advice = "so they cannot be ranked. Score each in one workspace, with the same options of `wantofight evaluate`."
    if len(suites := {run.provenance.suite_version: run.provenance.suite for run in runs}) > 1:
        named = ", ".join(f"{name} {version}".strip() for version, name in suites.items())
        raise WanToFightError(f"These runs were scored on different suites ({named}), {advice}")
    for judge in {judge for run in runs for judge in run.judges}:
        if len({run.judges[judge] for run in runs if judge in run.judges}) > 1:
            raise WanToFightError(f"These runs were scored by different judges ({judge}), {advice}")


def differing(runs: Sequence[Results]) -> dict[str, list[JsonValue]]:
    """Each tag and parameter that is not the same in all runs. None stands for one that a run lacks."""
    settings = [run.provenance.model_dump() | run.parameters for run in runs]
    values = {name: [flat.get(name) for flat in settings] for one in settings for name in one}
    return {name: column for name, column in values.items() if column.count(column[0]) < len(column)}


def _ordered(series: Mapping[str, Series]) -> list[str]:
    """The names in the order of `MEASURES`, each followed by its parts."""
    order = list(MEASURES)
    return sorted(series, key=lambda name: order.index(base_of(name)))


def figures_of(series: Mapping[str, Series]) -> Figures:
    return {name: figure(series[name], measure_of(name).statistic).within(*range_of(name)) for name in _ordered(series)}


def differences(series: Mapping[str, Series], baseline: Mapping[str, Series]) -> Figures:
    changes = {}
    for name in filter(baseline.__contains__, _ordered(series)):
        (least, most), change = range_of(name), difference(series[name], baseline[name], measure_of(name).statistic)
        changes[name] = change.within(least - most, most - least)
    return changes


def gains_of(samples: Samples) -> dict[str, Figures]:
    return {rival: differences(samples[STUDENT], samples[rival]) for rival in ("floor", "teacher") if rival in samples}


class Report(Document):
    """The short suite's figures with no intervals, as stored in scores.json for `dvc metrics`."""

    scores: dict[str, dict[str, float]]
    """For each subject, each measure. A measure that no trace can give is absent."""
    speed: dict[str, float]

    @classmethod
    def of(cls, results: Results) -> "Report":
        scores = {
            subject: {name: figure.value for name, figure in row.items() if name in MEASURES}
            for subject, row in results.figures.items()
        }
        return cls(scores=scores, speed=results.speed)

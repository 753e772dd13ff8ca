"""Reports as single HTML files, with their charts and videos inside and no script."""

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure as Canvas

from ...episodes.stored import atomic
from ..stats.measures import MEASURES, base_of, pass_mark, seconds_of
from ..stats.results import STUDENT, Figures, Results
from ..stats.verdicts import failed_controls, verdicts, whole_measures
from .side_by_side import Video
from .summary import chance_of, summary, verdict

_SECTIONS = {
    "": "Keys and likeness",
    "display": "Hits, by the game's displays",
    "late": "Late in a match",
    "fidelity": "Table 2: fidelity",
    "binding": "Table 3: identity binding",
    "control": "Control",
    "combat": "Combat",
    "projectile": "Projectiles",
    "clock": "The round clock",
    "drift": "Drift",
    "reader": "The reader's own test",
}
_SUBJECTS = {
    "floor": "The first frame, repeated.",
    "teacher": "The model before distillation, sampled in many steps.",
    STUDENT: "The model that is scored. For an engine, it is the one that people play.",
    "codec": "The real video through the engine's codec, which is the best that the engine could score.",
    "real": "The real game, which shows the measure's own error.",
    "swapped": "The real game with the players' keys exchanged, which a judge must fail.",
}
_FEW_STEPS = "The model before distillation, sampled in the engine's few steps."
_DIRECTIONS = ("Nearer to real", "Higher", "Lower")


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class _Section(NamedTuple):
    title: str
    tables: list[Table]
    charts: list[tuple[str, bytes]]


def table_of(caption: str, figures: Mapping[str, Figures], columns: Mapping[str, str]) -> Table:
    """A row for each subject that has any of the `columns`, which map names to headings."""
    rows = [
        [subject, *(row[name].text() if name in row else "" for name in columns)]
        for subject, row in figures.items()
        if not row.keys().isdisjoint(columns)
    ]
    return Table(caption, ["", *columns.values()], rows)


def write_page(path: Path, title: str, results: Results, firsts: Sequence[Video], worst: Sequence[Video]) -> None:
    failed, gains = failed_controls(results.figures), []
    for rival, changes in results.gains.items():
        whole = whole_measures(changes)
        said = verdicts(whole, failed, len(whole) * len(results.gains))
        rows = [[name, gain.text(signed=True), said[name]] for name, gain in whole.items()]
        gains.append(Table(f"The student less the {rival}, on the same clips", ["", "Difference", ""], rows))
    render(
        path,
        "report.html",
        name=title,
        results=results,
        verdict=verdict(results),
        summary=summary(results),
        subjects={subject: _SUBJECTS.get(subject, _FEW_STEPS) for subject in results.figures},
        sections=[section for group in _SECTIONS if (section := _section(group, results)).tables],
        gains=gains,
        firsts=firsts,
        worst=worst,
    )


def render(path: Path, template: str, **values: object) -> None:
    environment = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    with atomic(path) as partial:
        partial.write_text(environment.get_template(template).render(values), encoding="utf-8")


def _section(group: str, results: Results) -> _Section:
    figures = results.figures
    names = list(dict.fromkeys(name for row in figures.values() for name in row))
    measures = [name for name in MEASURES if name in names and name.rpartition("/")[0] == group]
    tables = [table_of("", figures, {name: name for name in measures})] if measures else []
    if shares := [name for name in measures if pass_mark(name) is not None]:
        cells = {
            "chance": {name: chance_of(name, results) for name in shares},
            "pass mark": {name: pass_mark(name) for name in shares},
        }
        marks = [[label, *(_number(row.get(name)) for name in measures)] for label, row in cells.items()]
        tables[0] = tables[0]._replace(rows=[*tables[0].rows, *marks])
    clips = {name: max(row[name].sequences for row in figures.values() if name in row) for name in measures}
    rows = [[name, MEASURES[name].meaning, _DIRECTIONS[MEASURES[name].better], str(clips[name])] for name in measures]
    tables += [Table("", ["Measure", "What it is", "Better", "Clips"], rows)] if measures else []
    charts = []
    for measure in measures:
        parts = [name for name in names if name != measure and base_of(name) == measure]
        if parts and seconds_of(parts[0]) is not None:
            charts.append((MEASURES[measure].meaning, _chart(parts, figures)))
        elif parts:
            headings = {name: name.removeprefix(f"{measure}/") for name in parts}
            tables.append(table_of(MEASURES[measure].meaning, figures, headings))
    return _Section(_SECTIONS[group], tables, charts)


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _chart(names: Sequence[str], figures: Mapping[str, Figures]) -> bytes:
    canvas, file = Canvas((5.2, 3), layout="constrained"), io.BytesIO()
    axes = canvas.add_subplot(xlabel="Seconds")
    for subject, row in figures.items():
        if points := list(_points(names, row)):
            seconds, values, lows, highs = zip(*points, strict=True)
            axes.plot(seconds, values, ".-", label=subject)
            axes.fill_between(seconds, lows, highs, alpha=0.2)
    axes.set_ylim(bottom=0)
    axes.legend()
    canvas.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()


def _points(names: Sequence[str], figures: Figures) -> Iterator[tuple[int | None, float, float, float]]:
    for name in filter(figures.__contains__, names):
        value, low, high = figures[name].value, figures[name].low, figures[name].high
        yield seconds_of(name), value, value if low is None else low, value if high is None else high

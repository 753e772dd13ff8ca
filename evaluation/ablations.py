"""Variants that were each trained from several seeds, in one table. The paper's ablations are the default ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..episodes.stored import Document
from .config import SCENARIOS
from .reports.page import Table, render, table_of
from .stats.intervals import difference, figure
from .stats.measures import MEASURES, range_of
from .stats.results import (
    PAGE_FILE,
    SAMPLES_FILE,
    STUDENT,
    Figures,
    Provenance,
    Results,
    check_comparable,
    differences,
    differing,
    figures_of,
)
from .stats.samples import Series, read_samples
from .stats.verdicts import UNCLEAR, WITHHELD, failed_controls, verdicts

ABLATIONS_FILE, FULL = "ablations.json", "full"
PAPERS_VARIANTS = {
    "no_association": "transformer.association=none",
    "no_gate": "transformer.gate=false",
    "no_curriculum": "bidirectional.curriculum=false",
    "paper_association": "transformer.association=paper",
    "routed_association": "transformer.association=routed",
}
_HEADLINES = (
    "swap_test", "attack_swap_test", "display/hits_land", "display/false_drops", "late/whole_and_obeying", "psnr",
    "fidelity/lpips", "fidelity/ssim", "fidelity/dino", "binding/reader", "control/action", "drift/whole",
)  # fmt: skip
_TABLE_2 = {"fidelity/lpips": "LPIPS", "fidelity/ssim": "SSIM", "fidelity/dino": "DINOv2"}
_TABLE_3 = {f"binding/reader/{name}": name for name in (*SCENARIOS, "long")} | {"binding/reader": "overall"}
# From arXiv 2607.12592.
_PAPERS_TABLE_2 = (
    (FULL, "0.17", "0.71", "0.82"),
    ("no_association", "0.29", "0.57", "0.69"),
    ("no_gate", "0.19", "0.69", "0.80"),
    ("no_curriculum", "0.22", "0.66", "0.78"),
)
_PAPERS_TABLE_3 = (
    (FULL, "1.00", "1.00", "0.99", "0.97", "0.91", "0.97"),
    ("no_association", "0.84", "0.21", "0.09", "0.03", "0.00", "0.23"),
)


class Ablations(Document):
    format: int = 2
    provenance: Provenance
    seeds: tuple[int, ...]
    figures: dict[str, Figures]
    """By variant, over all seeds."""
    changes: dict[str, Figures]
    """Each variant's figures less the full model's, paired."""
    by_seed: dict[str, dict[str, tuple[float, ...]]]
    notes: tuple[str, ...]
    """What is unavailable or in doubt."""
    distrusted: tuple[str, ...] = ()
    """The measures that failed their controls."""

    @classmethod
    def of(cls, folders: Mapping[str, Sequence[Path]], seeds: Sequence[int]) -> "Ablations":
        """`folders` holds each variant's results, one for each seed."""
        pooled = {
            name: read_samples(*(path / SAMPLES_FILE for path in seeded))[STUDENT] for name, seeded in folders.items()
        }
        each = {name: [Results.of(path).figures[STUDENT] for path in seeded] for name, seeded in folders.items()}
        firsts = {name: Results.of(seeded[0]) for name, seeded in folders.items()}
        check_comparable([Results.of(path) for seeded in folders.values() for path in seeded])
        full = firsts[FULL]
        apart = [
            f"{name} has {', '.join(f'{key}={values[1]}' for key, values in found.items())}."
            for name, results in firsts.items()
            if (found := differing([full, results]))
        ]
        missing = [f"Unavailable: {name}. {why}" for name, why in full.unavailable.items() if name != "teacher"]
        alone = ["One seed cannot tell a variant from luck in training. Use --seeds 3 for verdicts."] * (len(seeds) < 2)
        return cls(
            provenance=full.provenance,
            notes=(*apart, *alone, *missing, *full.doubts()),
            distrusted=tuple(failed_controls(full.figures)),
            seeds=tuple(seeds),
            figures={name: figures_of(series) for name, series in pooled.items()},
            changes={name: differences(series, pooled[FULL]) for name, series in pooled.items() if name != FULL},
            by_seed={
                name: {
                    key: tuple(run[key].value for run in runs) for key in MEASURES if all(key in run for run in runs)
                }
                for name, runs in each.items()
            },
        )

    def tables(self) -> Iterator[Table]:
        names = [name for name in _HEADLINES if name in self.by_seed[FULL]]
        rows = [self._row(one, name, len(names)) for name in names for one in self.by_seed if name in self.by_seed[one]]
        header = ["Variant", "Measure", "Mean [95%]", f"Less {FULL} [95%]", "Verdict", "By seed"]
        yield Table("With intervals over training seeds", header, rows)
        if self.figures.keys() & PAPERS_VARIANTS.keys() and "fidelity/ssim" in names:
            yield table_of("Table 2, with intervals over sequences", self.figures, _TABLE_2)
            yield Table("The paper's Table 2, on KOF '97", ["", *_TABLE_2.values()], _PAPERS_TABLE_2)
            yield table_of("Table 3, by the state reader, with intervals over sequences", self.figures, _TABLE_3)
            yield Table("The paper's Table 3, on KOF '97", ["", *_TABLE_3.values()], _PAPERS_TABLE_3)

    def _row(self, variant: str, name: str, measures: int) -> list[str]:
        """Two trainings of one recipe differ too, so a verdict must hold over seeds as well as over sequences."""
        ours, full = (Series(np.array(self.seeds, str), np.array(self.by_seed[one][name])) for one in (variant, FULL))
        (least, most), compared = range_of(name), ["", ""]
        if variant != FULL:
            change = difference(ours, full, "mean").within(least - most, most - least)
            verdict = verdicts(self.changes[variant], self.distrusted, measures * len(self.changes))[name]
            if verdict != WITHHELD and verdict != verdicts({name: change}, (), 1)[name]:
                verdict = UNCLEAR
            compared = [change.text(signed=True), verdict if len(self.seeds) > 1 else WITHHELD]
        mean = figure(ours, "mean").within(least, most).text()
        return [variant, name, mean, *compared, ", ".join(f"{value:.3f}" for value in ours.values)]

    def save(self, folder: Path) -> None:
        render(folder / PAGE_FILE, "ablations.html", ablations=self, tables=list(self.tables()))
        self.write(folder / ABLATIONS_FILE)

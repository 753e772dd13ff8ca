"""The variants of the paper's ablations, and their table beside the paper's."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ..episodes.stored import Document
from .config import SCENARIOS
from .reports.page import Table, render, table_of
from .stats.intervals import difference
from .stats.measures import MEASURES
from .stats.results import PAGE_FILE, SAMPLES_FILE, STUDENT, Figures, Provenance, Results, differences, figures_of
from .stats.samples import Series, read_samples
from .stats.verdicts import UNCLEAR, WITHHELD, failed_controls, verdicts

ABLATIONS_FILE, FULL = "ablations.json", "full"
VARIANTS: dict[str, dict[str, object]] = {
    "no_association": {"transformer.association": "none"},
    "no_gate": {"transformer.gate": False},
    "no_curriculum": {"bidirectional.curriculum": False},
    "paper_association": {"transformer.association": "paper"},
    "routed_association": {"transformer.association": "routed"},
}
_TABLE_2 = {"fidelity/lpips": "LPIPS", "fidelity/ssim": "SSIM", "fidelity/dino": "DINOv2"}
_TABLE_3 = {f"binding/reader/{name}": name for name in (*SCENARIOS, "long")} | {"binding/reader": "overall"}
_OURS = {"swap_test": "Swap test", "control/action": "Keys obeyed", "drift/whole": "Both whole, long sessions"}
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
        full = Results.of(folders[FULL][0])
        missing = [f"Unavailable: {name}. {why}" for name, why in full.unavailable.items() if name != "teacher"]
        alone = ["One seed cannot tell a variant from luck in training. Use --seeds 3 for verdicts."] * (len(seeds) < 2)
        return cls(
            provenance=full.provenance,
            notes=(*alone, *missing, *full.doubts()),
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
        yield table_of("Table 2", self.figures, _TABLE_2 | _OURS)
        yield Table("The paper's Table 2, on KOF '97", ["", *_TABLE_2.values()], _PAPERS_TABLE_2)
        yield table_of("Table 3, by the state reader", self.figures, _TABLE_3)
        yield Table("The paper's Table 3, on KOF '97", ["", *_TABLE_3.values()], _PAPERS_TABLE_3)
        names = [name for name in (*_TABLE_2, "binding/reader", *_OURS) if name in self.figures[FULL]]
        rows = []
        for variant, changes in self.changes.items():
            said = verdicts(changes, self.distrusted, len(names) * len(self.changes))
            said = {name: self._over_seeds(variant, name, said[name]) for name in names}
            rows.append([variant, *(f"{changes[name].text(signed=True)} {said[name]}" for name in names)])
        yield Table("Each variant less the full model, on the same sequences", ["", *names], rows)
        if len(self.seeds) > 1:
            rows = [
                [variant, *(", ".join(f"{value:.3f}" for value in values[name]) for name in names)]
                for variant, values in self.by_seed.items()
            ]
            yield Table("By seed", ["", *names], rows)

    def _over_seeds(self, variant: str, name: str, verdict: str) -> str:
        """Two trainings of one recipe differ too, so a verdict must also hold with the seed as the unit of chance."""
        ours, full = (self.by_seed[one].get(name, ()) for one in (variant, FULL))
        if min(len(ours), len(full)) < 2:
            return WITHHELD
        seeds = np.array(self.seeds).astype(str)
        change = difference(Series(seeds, np.array(ours)), Series(seeds, np.array(full)), "mean")
        return verdict if verdict in (WITHHELD, verdicts({name: change}, (), 1)[name]) else UNCLEAR

    def save(self, folder: Path) -> None:
        render(folder / PAGE_FILE, "ablations.html", ablations=self, tables=self.tables())
        self.write(folder / ABLATIONS_FILE)

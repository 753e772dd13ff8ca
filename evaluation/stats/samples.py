"""What each sequence scored. Figures, intervals and paired comparisons all come from these rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, SupportsFloat

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ...episodes.errors import WanToFightError
from ...episodes.stored import atomic
from .measures import MEASURES

_SCHEMA = pa.schema({"measure": pa.string(), "part": pa.string(), "sequence": pa.string(), "value": pa.float64()})


class Sample(NamedTuple):
    measure: str
    part: str
    """A category, scenario, key or time, or empty."""
    sequence: str
    value: SupportsFloat


class Series(NamedTuple):
    """One measure's samples. A sequence may have several, or none."""

    sequences: NDArray[np.str_]
    values: NDArray[np.float64]


Samples = dict[str, dict[str, Series]]
"""By subject and then by name: a measure, or `measure/part`."""


def save_part(path: Path, samples: Iterable[Sample]) -> None:
    rows = [sample._replace(value=float(sample.value))._asdict() for sample in samples]
    with atomic(path) as partial:
        pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), partial)


def join_parts(path: Path, parts: Mapping[str, Sequence[Path]]) -> None:
    """One file from each subject's parts."""
    with atomic(path) as partial, pq.ParquetWriter(partial, _SCHEMA.append(pa.field("subject", pa.string()))) as writer:
        for subject, files in parts.items():
            table = pa.concat_tables([_SCHEMA.empty_table(), *(pq.read_table(file) for file in files)])
            writer.write_table(table.append_column("subject", pa.array([subject] * len(table), pa.string())))


def read_parts(files: Sequence[Path]) -> dict[str, Series]:
    """One subject's samples."""
    with TemporaryDirectory() as scratch:
        join_parts(path := Path(scratch) / "samples.parquet", {"": files})
        return read_samples(path)[""]


def read_samples(*paths: Path) -> Samples:
    """Several files of one suite are pooled."""
    rows: dict[str, dict[str, list[tuple[str, float]]]] = defaultdict(lambda: defaultdict(list))
    for path in paths:
        try:
            columns = pq.read_table(path, columns=[*_SCHEMA.names, "subject"]).to_pydict()
        except (OSError, pa.ArrowInvalid) as error:
            raise WanToFightError(f"{path} is missing or damaged: {error}. Score that run again.") from None
        for measure, part, sequence, value, subject in zip(*columns.values(), strict=True):
            if measure not in MEASURES:
                raise WanToFightError(f"{path} has the measure {measure!r}, which this release lacks. Upgrade.")
            for name in (measure, f"{measure}/{part}") if part else (measure,):
                rows[subject][name].append((sequence, value))
    return {
        subject: {name: Series(*map(np.array, zip(*pairs, strict=True))) for name, pairs in names.items()}
        for subject, names in rows.items()
    }

import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wantofight import WanToFightError
from wantofight.episodes.keys import COLUMNS
from wantofight.episodes.trace import MAX_ROWS, read_trace

HEADER = ",".join(COLUMNS)
IDLE = ",".join("0" * 16)


def as_csv(keys):
    return "\n".join([HEADER, *(",".join(map(str, row)) for row in keys.reshape(-1, 16).astype(int))]) + "\n"


def each_line(change):
    return lambda text: "\n".join(change(number, line) for number, line in enumerate(text.splitlines()))


@pytest.mark.parametrize(
    "save",
    [
        str,
        str.upper,
        str.rstrip,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("_", " ").title(),
        each_line(lambda number, line: re.sub(r"\d", r"\g<0>.000000000000000000e+00", line) if number else line),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", " , "),
        lambda text: f"My best round\n\n{text}\n,,,\n",
        each_line(lambda _, line: ",".join(f'"{cell}"' for cell in line.split(","))),
        each_line(lambda _, line: ",".join(reversed(line.split(",")))),
        each_line(lambda number, line: f"{number or ''},{line},note"),
        each_line(lambda number, line: line.replace("0", "FALSE").replace("1", "TRUE") if number else line),
    ],
)
def test_a_trace_as_people_save_it_reads_like_a_clean_one(tmp_path, random_keys, save):
    (tmp_path / "keys.csv").write_bytes(save(as_csv(random_keys(20))).encode())
    assert np.array_equal(read_trace(tmp_path / "keys.csv"), random_keys(20))


@pytest.mark.parametrize("kind", [bool, np.int8, float])
def test_a_parquet_trace_equals_the_csv(tmp_path, random_keys, kind):
    columns = random_keys(20).reshape(-1, 16).T.astype(kind)
    pq.write_table(pa.table(dict(zip(COLUMNS, columns, strict=True))), tmp_path / "keys.parquet")
    assert np.array_equal(read_trace(tmp_path / "keys.parquet"), random_keys(20))


def test_an_episodes_steps_are_a_trace(tmp_path, record):
    episode = record(tmp_path / "one")
    assert np.array_equal(read_trace(episode.folder / "steps.parquet"), episode.keys())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs one column p1_jump"),
        (HEADER, "must have 1 to"),
        (f"{HEADER},p2_left\n{IDLE},0", "p2_left and has 2"),
        (f"{HEADER}\n{IDLE}\n2{IDLE[1:]}", "row 3: p1_jump is '2'"),
        (f"{HEADER}\n{IDLE[:-2]}", "row 2: p2_heavy_kick is ''"),
        (f"frame,{HEADER}\n0\n1,{IDLE}", "row 2: the keys are empty"),
        (HEADER + f"\n{IDLE}" * (MAX_ROWS + 1), "which is an hour"),
        ("\udcff\udcfe", "neither UTF-8 CSV nor Parquet"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_a_bad_trace_says_where_it_is_bad(tmp_path, text, cause):
    (tmp_path / "keys.csv").write_text(text, errors="surrogateescape")
    with pytest.raises(WanToFightError, match=cause):
        read_trace(tmp_path / "keys.csv")

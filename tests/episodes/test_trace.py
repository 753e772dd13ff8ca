import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wantofight import WanToFightError
from wantofight.episodes.keys import COLUMNS
from wantofight.episodes.trace import MAX_ROWS, read_timed_trace, read_trace

HEADER = ",".join(COLUMNS)
IDLE = ",".join("0" * 16)


def as_csv(keys):
    return "\n".join([HEADER, *(",".join(map(str, row)) for row in keys.reshape(-1, 16).astype(int))]) + "\n"


def each_line(change):
    return lambda text: "\n".join(change(number, line) for number, line in enumerate(text.splitlines()))


def without_zeros(text):
    return re.sub(r"(?<![^,\n])0(?![^,\n])", "", text)


def with_notes(notes, other=","):
    return each_line(lambda number, line: line + {0: ",note", **notes}.get(number, other))


def on_row(row, change):
    return each_line(lambda number, line: change(line) if number == row else line)


@pytest.fixture
def read(tmp_path):
    def read_text(text, reader=read_trace):
        (tmp_path / "keys.csv").write_bytes(text.encode(errors="surrogateescape"))
        return reader(tmp_path / "keys.csv")

    return read_text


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
        lambda text: f"Round 1: P1 cinder against P2 moss\n{text}",
        lambda text: f'"P1 jump; P1 left; P1 right, all swapped\nsep=,\n{text}',
        lambda text: f"Zo\udceb against P1\n{text}",
        lambda text: f"# Made by NumPy\n# {text}# The end\n",
        lambda text: "# " + text.replace(",", " "),
        lambda text: "# " + text.replace(",", "\t"),
        lambda text: text.replace("\n", "\r\r\n"),
        lambda text: text.replace("\n", "\n\n", 1),
        lambda text: text.replace("\n", ",,\n"),
        each_line(lambda number, line: f"{line}," if number else line),
        each_line(lambda number, line: f"{number or '#'},{line}"),
        each_line(lambda number, line: f"{'soon' if number else 'time'},{line}"),
        with_notes({3: ',"two\nlines, and a ""quote"""', 5: ',5" away', 7: ',"big" hit', 9: ",a\x0cb\u2028c"}),
        with_notes({0: ',"my\nnote"', 4: ",1"}),
        with_notes({3: ",hit"}, other=""),
        on_row(4, without_zeros),
        without_zeros,
        lambda text: without_zeros(text).replace("\n", "\r\r\n"),
        lambda text: re.sub(r",+\n", "\n", without_zeros(text)),
    ],
)
def test_a_trace_as_people_save_it_reads_like_a_clean_one(read, random_keys, save):
    assert np.array_equal(read(save(as_csv(random_keys(20)))), random_keys(20))


@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda text: text + "\n\n",
        lambda text: text.replace(",", ";"),
        on_row(6, lambda _: ""),
        each_line(lambda number, line: f"{number or 'frame'},{line}"),
    ],
)
def test_an_empty_row_is_an_idle_frame_in_a_file_that_writes_no_zero(read, random_keys, save):
    keys = random_keys(20)
    keys[[0, 5, 6, 19]] = False
    assert np.array_equal(read(save(without_zeros(as_csv(keys)))), keys)


def padded_by_a_spreadsheet(text):
    return each_line(lambda number, line: f"0,{line}" if number == 6 else f"{line},")(text)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (with_notes({6: ',"big hit'}), "row 7: a quote"),
        (with_notes({20: ',"big hit'}), "row 21: a quote"),
        (with_notes({6: ',"big hit', 7: ',"another'}), "row 7: a quote"),
        (with_notes({6: ',"big hit', 15: ',from 5"'}), "row 7: a quote"),
        (with_notes({6: ',"big hit', 7: "," + "long " * 30_000}), "row 7: a quote"),
        (lambda text: "Title\n" + with_notes({2: ',"two\nlines"', 6: ',"hit'})(text), "row 9: a quote"),
        (on_row(6, lambda line: f"0,{line}"), "row 7: it has more cells"),
        (each_line(lambda number, line: f"0,{line}" if number else line), "row 2: it has more cells"),
        (lambda text: on_row(6, lambda line: f"0,{line}")(with_notes({})(text)), "row 7: it has more cells"),
        (lambda text: on_row(6, lambda line: f"0,{line}")(with_notes({}, "")(text)), "row 7: it has 17 cells"),
        (lambda text: on_row(6, lambda line: f",{line}")(without_zeros(text)), "row 7: it has more cells"),
        (padded_by_a_spreadsheet, "row 7: it has more cells"),
        (on_row(6, lambda line: line[2:]), "row 7: it has 15 cells"),
        (lambda text: on_row(6, lambda line: line[2:])(with_notes({})(text)), "row 7: it has 16 cells"),
        (lambda text: on_row(6, lambda line: line[2:])(with_notes({}, ",1")(text)), "row 7: it has 16 cells"),
        (lambda text: on_row(6, lambda line: line.replace(",", "", 1))(without_zeros(text)), "row 7: it has 15 cells"),
        (lambda text: without_zeros(text).replace(",", " "), "row 2: cells split by spaces"),
        (on_row(6, lambda _: "," * 15), "row 7: the keys are empty"),
        (on_row(1, lambda _: "," * 15), "row 2: the keys are empty"),
        (on_row(6, lambda _: ""), "row 7: the keys are empty"),
    ],
)
def test_damage_that_would_move_or_drop_keys_is_refused_by_its_row(read, random_keys, damage, cause):
    with pytest.raises(WanToFightError, match=f"keys.csv, {cause}"):
        read(damage(as_csv(random_keys(20))))


def timed(name, cells):
    return "\n".join([f"{name},{HEADER}", *(f'"{cell}",{IDLE}' for cell in cells)])


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("time", ["0", "0.033", "0.1"]),
        ("Time (s)", ["7,5", "7,533", "7,6"]),
        ("time_ms", ["1000", "1033", "1100"]),
        ("t", ["0", "33000", "100000"]),
        ("timestamp", ["1798526400000", "1798526400033", "1798526400100"]),
        ("Elapsed", ["00:59.950", "00:59.983", "01:00.050"]),
        ("timestamp", ["2026-12-29 23:59:59.950", "2026-12-29 23:59:59.983", "2026-12-30T00:00:00.050Z"]),
    ],
)
def test_a_time_column_is_read_as_seconds(read, name, cells):
    assert np.diff(read(timed(name, cells), read_timed_trace)[1]) == pytest.approx([0.033, 0.067], abs=1e-5)


@pytest.mark.parametrize("kind", [pa.duration("ns"), pa.timestamp("ms"), pa.int64()])
def test_parquet_may_have_times_and_blanks(tmp_path, kind):
    times = pa.array(np.array([0, 33, 100]) * (10**6 if kind == pa.duration("ns") else 1), kind)
    pq.write_table(
        pa.table({"time": times, **dict.fromkeys(COLUMNS, pa.array([None, np.nan, 1.0]))}), tmp_path / "keys.parquet"
    )
    keys, seconds = read_timed_trace(tmp_path / "keys.parquet")
    assert (keys[:, 0, 4].tolist(), seconds) == ([False, False, True], pytest.approx([0, 0.033, 0.1]))


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["0", "", "0.1"], "row 3: time is '', which is not a time"),
        (["0", "0.1", "0.05"], "row 4: time goes back"),
        (["7", "7", "7", "8"], "mostly grows by 0"),
        (["0", "1", "2"], "mostly grows by 1"),
    ],
)
def test_a_time_column_that_cannot_time_frames_is_refused(read, cells, cause):
    with pytest.raises(WanToFightError, match=cause):
        read(timed("time", cells), read_timed_trace)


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
        (f"{HEADER}\n{IDLE[:-2]}", "row 2: it has 15 cells"),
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

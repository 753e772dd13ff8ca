import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from threading import Event

import av
import numpy as np
import pytest

from wantofight.collectors.video import importing
from wantofight.collectors.video.pairing import Timing
from wantofight.episodes.dataset import BATCHES, batch_episodes, finished_batches
from wantofight.episodes.stored import file_hash, short_hash
from wantofight.episodes.trace import write_trace
from wantofight.flows.data.current import current_dataset
from wantofight.flows.data.ledger import Ledger, Retirement
from wantofight.flows.data.orders import recorded_batches
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace.workspace import Workspace


def write_lossless(path, frames, rate, times=None):
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", rate=rate)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "bgr0"
        for number, picture in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


@pytest.fixture
def match(tmp_path, arena, random_keys):
    write_trace(tmp_path / "keys.csv", random_keys(700))
    return arena.render(arena.reset(0).state, random_keys(700))


@pytest.fixture
def take_in(tmp_path, cli):
    root = Workspace.prepare(tmp_path / "workspace", "smoke").root

    def run(*others, video="match.mkv", players=("moss", "reed"), fails=False):
        files = tmp_path / video, "--keys", tmp_path / "keys.csv", "--workspace", root
        text = cli("import", *files, "--players", *players, *others, fails=fails)
        if fails:
            assert not list((root / BATCHES).glob("*"))
        return text if fails else batch_episodes(*finished_batches(root, "recorded"))

    return run


@pytest.mark.parametrize(("rate", "offset"), [(30, 0), (30, 7), (30, -5), (Fraction(60000, 1001), 3), (60, -3)])
def test_frames_and_keys_line_up_at_any_rate_and_offset(tmp_path, match, take_in, random_keys, rate, offset):
    frames = match.repeat(2, axis=0) if rate > 30 else match
    frames = [*[np.zeros_like(match[0])] * offset, *frames[max(-offset, 0) :].repeat(2, axis=1).repeat(2, axis=2)]
    write_lossless(tmp_path / "match.mkv", [np.resize(frame, frames[-1].shape) for frame in frames], rate)
    first, second = take_in("--offset", offset, *["--frames-per-row", 2] * (rate % 30 > 0))
    skipped = {-5: 5, -3: 2}.get(offset, 0)
    assert np.array_equal(np.concatenate([first.frames(), second.frames()[1:]]), match[skipped:])
    assert np.array_equal(np.concatenate([first.keys(), second.keys()]), random_keys(700)[skipped:])
    assert (first.header.sources, first.header.identities) == (("import", "import"), ("moss", "reed"))


def test_an_import_is_made_once_can_be_watched_and_joins_the_recordings(tmp_path, match, take_in, cli):
    write_lossless(tmp_path / "match.mkv", match, 30)
    episodes, workspace = take_in(), Workspace.open(tmp_path / "workspace")
    assert take_in() == episodes
    cli("data", "show", episodes[1].header.id, "--out", tmp_path / "shown.npy", "--workspace", workspace.root)
    for stage in ("code", "recordings"):
        run_stage(workspace, stage)
    stats = json.loads(cli("data", "stats", "--json", "--workspace", workspace.root))
    assert {row["source"]: row["hits"] is None for row in stats["play"]} == {"bot": False, "import": True}


def test_what_cannot_be_lined_up_is_refused_and_leaves_nothing(tmp_path, match, take_in):
    write_lossless(tmp_path / "match.mkv", match, 25)
    assert "has 25.00 frames a second" in take_in(fails=True)
    write_lossless(tmp_path / "match.mkv", match, 30, [*range(650), *range(653, 704)])
    assert "not at a constant rate: frame 650" in take_in(fails=True)
    write_lossless(tmp_path / "match.mkv", match, 60)
    assert "has 700 rows, and" in take_in(fails=True)
    assert "ends before the video starts" in take_in("--offset", -2000, fails=True)
    assert "Unknown character 'kyo'" in take_in(players=("kyo", "moss"), fails=True)
    assert "cannot be read as" in take_in(video="keys.csv", fails=True)
    (tmp_path / "list.ffconcat").write_text("ffconcat version 1.0\nfile match.mkv\n")
    assert "cannot be read as" in take_in(video="list.ffconcat", fails=True)
    write_lossless(tmp_path / "match.mkv", np.zeros((2, 16, 4100, 3), np.uint8), 30)
    assert "limit is 4096" in take_in(fails=True)


@pytest.fixture
def short(tmp_path, arena, random_keys):
    """A workspace, with a short match beside it."""
    write_trace(tmp_path / "keys.csv", random_keys(20))
    write_lossless(tmp_path / "match.mkv", arena.render(arena.reset(0).state, random_keys(30)), 30)
    return Workspace.prepare(tmp_path / "workspace", "smoke")


@pytest.fixture
def again(tmp_path, short, cli):
    """Imports that match. Gives what was printed, and the names of the batches that a run would take."""

    def run(*others, keys="keys.csv", players=("moss", "reed")):
        files = tmp_path / "match.mkv", "--keys", tmp_path / keys, "--workspace", short.root
        text = cli("import", *files, "--players", *players, *others)
        return text, [batch.name for batch in recorded_batches(short.root, short.params())]

    return run


def test_a_corrected_import_retires_the_copy_before_it(tmp_path, short, again, random_keys):
    _, (wrong,) = again("--offset", 3)
    text, (right,) = again("--offset", 5)
    assert f"Retired {wrong}" in text
    assert [entry.name for entry in current_dataset(short).batches] == [right] != [wrong]
    assert batch_episodes(short.root / BATCHES / wrong)
    assert again("--offset", 3)[1] == [wrong]

    (tmp_path / "saved.csv").write_text("Title\n" + (tmp_path / "keys.csv").read_text())
    _, (swapped,) = again("--offset", 3, keys="saved.csv", players=("reed", "moss"))
    assert swapped not in (wrong, right)
    write_trace(tmp_path / "other.csv", random_keys(8, seed=1))
    assert len(again("--offset", 22, keys="other.csv")[1]) == 2


def test_an_import_that_the_user_retired_stays_retired(short, again):
    _, (name,) = again()
    Ledger(short.root).add(Retirement(batch=name, retired=True, reason="A key was stuck."), name)
    text, in_service = again()
    assert (in_service, "--undo" in text) == ([], True)


def test_a_copy_whose_name_is_one_hash_is_retired_too(tmp_path, short, again):
    _, (name,) = again("--offset", -4)
    files = file_hash(tmp_path / "match.mkv"), file_hash(tmp_path / "keys.csv")
    older = f"import-{short_hash(*files, -4, ('moss', 'reed'))}"
    (short.root / BATCHES / name).rename(short.root / BATCHES / older)
    assert older not in again("--offset", 2)[1]


def test_a_second_import_at_once_waits_for_the_first(tmp_path, short, monkeypatch):
    writing, second_arrived, writes, write, lock = Event(), Event(), [], importing._write, importing.FileLock

    def slow_write(*arguments):
        writes.append(arguments[0])
        writing.set()
        assert second_arrived.wait(60)
        write(*arguments)

    def watched_lock(path):
        if writing.is_set():
            second_arrived.set()
        return lock(path)

    monkeypatch.setattr(importing, "_write", slow_write)
    monkeypatch.setattr(importing, "FileLock", watched_lock)
    files = tmp_path / "match.mkv", tmp_path / "keys.csv"
    arguments = short.root, short.params().game, *files, ("moss", "reed"), Timing(), None
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(importing.import_video, *arguments)
        assert writing.wait(60)
        second = importing.import_video(*arguments)
    assert writes == [first.result().batch] == [second.batch]
    assert len(batch_episodes(second.batch)[0].frames()) == 21


def test_a_pillarboxed_video_is_stored_without_its_bars(tmp_path, short, again, arena, random_keys):
    frames = arena.render(arena.reset(0).state, random_keys(20))
    write_lossless(tmp_path / "match.mkv", np.pad(frames, [(0, 0), (0, 0), (11, 11), (0, 0)]), 30)
    assert "Cropped the picture to 64:48:11:0" in again()[0]
    assert np.array_equal(current_dataset(short).episodes(short.root)[0].frames(), frames)
    write_lossless(tmp_path / "match.mkv", np.pad(frames, [(0, 0), (2, 0), (30, 0), (0, 0)], constant_values=99), 30)
    again("--crop", "64:48:30:2")
    assert all(np.array_equal(episode.frames(), frames) for episode in current_dataset(short).episodes(short.root))

import json
from fractions import Fraction

import av
import numpy as np
import pytest

from wantofight.episodes.dataset import BATCHES, batch_episodes, finished_batches
from wantofight.episodes.trace import write_trace
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import Workspace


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
    write_lossless(tmp_path / "match.mkv", [np.resize(own, frames[-1].shape) for own in frames], rate)
    first, second = take_in("--offset", offset)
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

import subprocess
import sys

import numpy as np
import pytest

from wantofight import Engine
from wantofight.episodes.keys import COLUMNS
from wantofight.flows.workspace.workspace import Workspace


@pytest.fixture
def trace(tmp_path, random_keys):
    np.savetxt(tmp_path / "keys.csv", random_keys(19).reshape(-1, 16), "%d", ",", header=",".join(COLUMNS), comments="")
    return tmp_path / "keys.csv"


def test_help_imports_no_heavy_library():
    heavy = {"torch", "prefect", "dvc", "mlflow", "transformers", "duckdb", "cv2", "pyarrow"}
    script = f"import sys, wantofight.cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-I", "-c", script], text=True) == "set()\n"


def test_render_equals_the_game(tmp_path, cli, trace, arena, random_keys):
    cli("render", "--keys", trace, "--out", tmp_path / "real.npy", "--start", 2, "--size", 64, 48)
    assert np.array_equal(np.load(tmp_path / "real.npy"), arena.render(arena.reset(2).state, random_keys(19)))


def test_generate_equals_the_engine_and_starts_where_render_does(tmp_path, cli, trace, bundle, arena, random_keys):
    cli("generate", "--keys", trace, "--out", tmp_path / "made.npy", "--engine", bundle, "--start", 2, "--seed", 5)
    video, match = np.load(tmp_path / "made.npy"), Engine.load(bundle).start(arena.reset(2), 5)
    assert len(video) == 20
    assert np.array_equal(video[0], arena.reset(2).frame)
    assert np.array_equal(video[1:17], np.concatenate([match.step(keys) for keys in np.split(random_keys(16), 2)]))


def test_mistakes_get_one_line(tmp_path, cli, trace, bundle):
    out = ("--keys", trace, "--out", tmp_path / "out.mp4")
    assert "has starts 0 to 2" in cli("generate", *out, "--engine", bundle, "--start", 3, fails=True)
    assert "holds no engine" in cli("generate", *out, "--workspace", tmp_path, fails=True)
    assert "Unknown game" in cli("render", *out, "--game", "tekken", fails=True)
    assert "Cannot open arena with size" in cli("render", *out, "--size", 9000, 9000, fails=True)
    assert "is not a workspace" in cli("data", "stats", "--workspace", tmp_path, fails=True)
    assert "is not a workspace" in cli("render", *out, "--workspace", tmp_path, fails=True)
    assert "Unknown stage 'train'" in cli("run", "--until", "train", "--workspace", tmp_path / "new", fails=True)


def test_a_full_disk_gets_one_line_and_spares_the_older_file(tmp_path, cli, trace, fill_disk):
    (tmp_path / "out.npy").write_text("older")
    fill_disk()
    assert "the disk is full" in cli("render", "--keys", trace, "--out", tmp_path / "out.npy", fails=True)
    assert (tmp_path / "out.npy").read_text() == "older"


def test_render_draws_the_workspace_s_game(tmp_path, cli, trace):
    root = Workspace.prepare(tmp_path / "boxing", game="boxing").root
    for name, options in {"own": ["--workspace", root], "named": ["--game", "boxing"]}.items():
        cli("render", "--keys", trace, "--out", tmp_path / f"{name}.npy", *options)
    assert np.array_equal(np.load(tmp_path / "own.npy"), np.load(tmp_path / "named.npy"))


@pytest.mark.parametrize(
    "words",
    [
        "collect --detach",
        "retrain --detach",
        "run --dry-run --rom any",
        "record --keyboard laptop",
        "record --window any --port 1",
        "bench --chunks 3",
        "bench --collection --fp8",
        "bench --profile smoke --seconds 3",
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tmp_path, cli, monkeypatch, words):
    monkeypatch.chdir(tmp_path)
    assert "has no use with" in cli(*words.split(), fails=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["evaluate", "bench"])
def test_only_playing_falls_back_on_the_shipped_engine(tmp_path, cli, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    assert "holds no engine" in cli(name, fails=True)
    assert not list(tmp_path.iterdir())

"""Files written by each format version. They are never rewritten: a new version adds a folder."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from wantofight import Engine, open_game
from wantofight.collectors.recording import JOURNALS, recover
from wantofight.episodes.catalog import Catalog
from wantofight.episodes.dataset import Manifest, finished_batches
from wantofight.episodes.keys import cancel_opposites
from wantofight.evaluation.report import Report
from wantofight.flows.workspace import Workspace

pytestmark = pytest.mark.parametrize("version", sorted(Path(__file__).parent.glob("format-*")), ids=lambda p: p.name)


def test_a_stored_dataset_opens_and_replays(version):
    (episode,) = Manifest.read(version / "dataset.json").episodes(version)
    with open_game("arena", episode.header.size) as game:
        assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())
    assert Catalog([episode]).query("select count(*) as frames from steps") == [{"frames": 33}]


def test_a_stored_engine_draws_what_it_drew(version):
    engine, drawn = Engine.load(version, "cpu"), np.load(version / "drawn.npz")
    match = engine.start(engine.starts[0], seed=5)
    frames = np.stack([match.step(keys) for keys in drawn["keys"]])
    assert np.abs(frames.astype(int) - drawn["frames"]).max() <= 1


def test_stored_parameters_and_scores_open(version, tmp_path):
    shutil.copy(version / "params.yaml", tmp_path)
    assert Workspace.prepare(tmp_path).params().causal.steps == 6
    assert Report.read(version / "scores.json").scores["real"]["swap_test"] == 1


def test_a_stored_journal_becomes_its_round(version, tmp_path):
    shutil.copytree(version / JOURNALS, tmp_path / JOURNALS)
    recover(tmp_path)
    (episode,) = Manifest.of(finished_batches(tmp_path)).episodes(tmp_path)
    assert np.array_equal(episode.keys(), cancel_opposites(np.load(version / "drawn.npz")["keys"]).reshape(32, 2, 8))

import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wantofight.episodes.dataset import BATCH_FILE, Batch, Manifest, batch_episodes, finished_batches, seal_batch
from wantofight.episodes.episode import HEADER_FILE, STEPS_FILE
from wantofight.episodes.keys import COLUMNS
from wantofight.episodes.stored import file_hash
from wantofight.episodes.tally import Counts
from wantofight.evaluation.stats.results import Report
from wantofight.flows.data.current import current_dataset
from wantofight.flows.stages.candidate import Candidate
from wantofight.flows.stages.evaluating import Scorecard
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.weights import load_tensors

SHORT_SUITE = ["engine.backend=torch", "suite.traces=4", "evaluation.teacher_steps=2", "evaluation.speed_frames=8"]


@pytest.mark.slow
def test_a_game_with_no_telemetry_collects_trains_and_gets_the_pixel_measures(tmp_path, blind_boxing, cli):
    workspace = Workspace.prepare(tmp_path / "workspace", "smoke", blind_boxing, SHORT_SUITE)
    for stage in workspace.stages():
        run_stage(workspace, stage)
    assert "has no health" in (workspace.root / "agents/duels.json").read_text()
    assert not list(workspace.root.glob("engines/*/engine/rewards"))
    scores = Report.read(workspace.root / paths.SCORES).scores
    assert set(scores["student"]) >= {"swap_test", "attack_swap_test", "display/hits_land", "late/whole_and_obeying"}
    assert (scores["real"]["display/hits_land"], scores["floor"]["display/hits_land"]) == (1, 0)
    scorecard = Scorecard(workspace.root, workspace.params(), Candidate.of(workspace.root / "engine", 2), full=True)
    results = scorecard.save(tmp_path / "full")
    assert results.figures["real"]["fidelity/ssim/basic"].value == 1
    assert "no telemetry" in results.unavailable["reader"] and "no telemetry" in results.unavailable["contact"]
    stats = json.loads(cli("data", "stats", "--json", "--workspace", workspace.root))
    assert {(row["contact_share"], row["hits"], row["side_swaps"], row["kos"]) for row in stats["play"]} == {
        (None,) * 4
    }
    assert any("no telemetry" in warning for warning in stats["warnings"])


def blank(workspace):
    """Takes the telemetry, and all that was counted from it, out of the dataset."""
    batches = finished_batches(workspace.root)
    for batch in batches:
        for episode in batch_episodes(batch):
            path, header = episode.folder / STEPS_FILE, episode.header
            steps = pq.read_table(path)
            for number, field in enumerate(steps.schema):
                if field.name not in ("episode", "frame", *COLUMNS):
                    steps = steps.set_column(number, field, pa.nulls(len(steps), field.type))
            pq.write_table(steps, path)
            counts = Counts(held=header.counts.held, contact=None, side_swaps=None, hits=None, kos=None)
            hashes = header.hashes | {STEPS_FILE: file_hash(path)}
            header.model_copy(update={"counts": counts, "hashes": hashes}).write(episode.folder / HEADER_FILE)
        seal_batch(batch, Batch.read(batch / BATCH_FILE).kind)
    Manifest.of(batches).write(workspace.root / paths.DATASET)


@pytest.mark.release
def test_the_weights_are_the_same_without_the_dataset_s_telemetry(tmp_path):
    long_enough_to_learn = [
        "recordings.minutes=3",
        "recordings.episode_frames=600",
        "codec.steps=150",
        "codec.batch=32",
    ]
    told = Workspace.prepare(tmp_path / "told", "smoke", settings=long_enough_to_learn)
    for stage in ("code", "cast", "identities", "backbone", "recordings", "policy", "playback"):
        run_stage(told, stage)
    blanked = Workspace(shutil.copytree(told.root, tmp_path / "blanked"))
    blank(blanked)
    hits = [
        [episode.header.counts.hits for episode in current_dataset(workspace).episodes(workspace.root)]
        for workspace in (told, blanked)
    ]
    assert sum(hits[0]) > 20 and set(hits[1]) == {None}
    assert np.isnan(current_dataset(blanked).episodes(blanked.root)[0].fighters()[0]).all()
    for workspace in (told, blanked):
        for stage in ("pin", "codec", "latents", "bidirectional", "causal", "distill", "decoder"):
            run_stage(workspace, stage)
    learnt = load_tensors(told.root / paths.CODEC)
    assert len(learnt["displays.pictures"]) > 2 and learnt["fighters.colours"].any()
    for weights in (paths.CODEC, paths.TEACHER, paths.STUDENT, paths.PRUNED_CODEC):
        assert (told.root / weights).read_bytes() == (blanked.root / weights).read_bytes(), weights


SELF_FORCING = ["distill.rollout_frames=57", *SHORT_SUITE]


@pytest.mark.slow
def test_self_forcing_trains_and_a_pack_carries_on_elsewhere(tmp_path, cli, monkeypatch):
    here, there = Workspace.prepare(tmp_path / "here", "smoke", settings=SELF_FORCING), Workspace(tmp_path / "there")
    for stage in here.default_stages():
        run_stage(here, stage)
    assert (here.root / paths.STUDENT).read_bytes() != (here.root / paths.TEACHER).read_bytes()
    monkeypatch.setattr("wantofight.flows.hosts.moving.MOST_BYTES", 1_000_000)
    cli("pack", tmp_path / "pack", "--workspace", here.root)
    parts = sorted((tmp_path / "pack").glob("part-*"))
    assert len(parts) > 2 and max(part.stat().st_size for part in parts) == 1_000_000
    cli("unpack", tmp_path / "pack", "--workspace", there.root)
    (there.root / paths.TEACHER).unlink()
    # With no way left to take a step, the teacher can only come from the checkpoint.
    monkeypatch.delattr("wantofight.training.strategy.Strategy.update")
    for stage in ("recordings", "playback", "latents", "causal"):
        run_stage(there, stage)
    assert current_dataset(there) == current_dataset(here)
    assert (there.root / paths.TEACHER).read_bytes() == (here.root / paths.TEACHER).read_bytes()
    parts[1].write_bytes(b"cut")
    assert "part-00001 is missing or has changed" in cli(
        "unpack", tmp_path / "pack", "--workspace", tmp_path / "no", fails=True
    )
    assert not (tmp_path / "no").exists()

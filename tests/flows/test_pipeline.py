"""The whole graph under Prefect, DVC and MLflow."""

import json
import sqlite3
import subprocess
import sys

import av
import numpy as np
import psutil
import pytest
from filelock import FileLock

from wantofight import Engine
from wantofight.episodes.dataset import BATCHES, seal_batch
from wantofight.episodes.stored import remove, tree_hash
from wantofight.flows.data.current import current_dataset
from wantofight.flows.data.versioning import status
from wantofight.flows.stages.warm_start import save_warm_start
from wantofight.flows.tracking.runs import open_client
from wantofight.flows.workspace.workspace import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def copy(smoke_copy):
    return smoke_copy()


def runs(root, run_id):
    client = open_client(root)
    parent = client.get_run(run_id)
    nested = client.search_runs([parent.info.experiment_id], f"tags.mlflow.parentRunId = '{run_id}'")
    return client, parent, {run.data.tags["stage"]: run for run in nested}


def written(root, *names):
    return [(root / name).stat().st_mtime_ns for name in names]


def test_smoke_leaves_an_engine_scores_and_a_video(smoke, random_keys):
    root, report = smoke
    engine = Engine.load(root)
    assert engine.backend == "onnx" and (root / "engine/onnx/chunk.onnx").exists()
    assert all(
        {"display/hits_land", "display/false_drops", "late/whole_and_obeying"} <= set(report["scores"][subject])
        for subject in ("floor", "student", "codec", "real")
    )
    assert engine.start(engine.starts[0]).step(random_keys(8)).shape == (8, 48, 64, 3)
    measures = {"swap_test", "attack_swap_test", "psnr", "psnr_over_floor", "ssim"}
    for subject in ("floor", "teacher", "teacher_1_steps", "student"):
        assert set(report["scores"][subject]) >= measures
    with av.open(root / "report/side_by_side.mp4") as video:
        assert sum(1 for _ in video.decode(video=0)) == 2 * 33


def test_a_first_run_shows_its_stages_and_warns_of_nothing(smoke):
    errors = smoke[0].with_name("errors").read_text()
    assert "bidirectional" in errors and "WARNING" not in errors


def test_mlflow_has_parameters_curves_versions_and_the_video(smoke, cli):
    root, report = smoke
    client, parent, nested = runs(root, report["mlflow_run"])
    assert set(nested) == set(Workspace.open(root).default_stages())
    assert {run.info.status for run in [parent, *nested.values()]} == {"FINISHED"}
    assert parent.data.params["causal.steps"] == nested["causal"].data.params["causal.steps"] == "6"
    assert parent.data.metrics["student/psnr"] == report["scores"]["student"]["psnr"]
    for run, name in ((nested["causal"], "loss"), (parent, "causal/loss")):
        assert [point.step for point in client.get_metric_history(run.info.run_id, name)] == [*range(1, 7)]
    stats = json.loads(cli("data", "stats", "--json", "--workspace", root))
    assert parent.data.tags["dataset_version"] == stats["version"] == parent.inputs.dataset_inputs[0].dataset.digest
    assert {"game", "profile", "suite_version", "code_version"} < set(parent.data.tags)
    files = {file.path for file in client.list_artifacts(parent.info.run_id)}
    assert files == {"scores.json", "side_by_side.mp4", "report.html", "results.json", "samples.parquet", "codec.png"}


def test_prefect_has_the_run_under_its_name_with_dvc_s_edges_and_links(smoke):
    with sqlite3.connect(smoke[0] / ".prefect/prefect.db") as database:
        assert ("arena-smoke", "COMPLETED") in database.execute("select name, state_type from flow_run").fetchall()
        tasks = {
            name: (task, inputs)
            for task, name, inputs in database.execute("select id, name, task_inputs from task_run")
        }
        artifacts = " ".join(data for (data,) in database.execute("select data from artifact"))
    assert {name for name, (task, _) in tasks.items() if task in tasks["distill"][1]} == {
        "code",
        "latents",
        "identities",
        "causal",
    }
    assert smoke[1]["mlflow_run"] in artifacts and current_dataset(Workspace(smoke[0])).version in artifacts


def test_dvc_restores_a_deleted_batch(smoke):
    root = smoke[0]
    (batch,) = (path for path in (root / BATCHES).glob("playback-*") if path.is_dir())
    before = tree_hash(batch)
    remove(batch)
    subprocess.run([sys.executable, "-m", "dvc", "checkout", f"{batch}.dvc"], cwd=root, check=True)
    assert tree_hash(batch) == before


def test_the_data_commands_show_the_dataset(smoke, cli, tmp_path):
    root = smoke[0]
    query = "select id, frames from episodes where p1_source = 'policy' order by id limit 1"
    (row,) = json.loads(cli("data", "sql", query, "--json", "--workspace", root))
    cli("data", "show", row["id"], "--out", tmp_path / "episode.npy", "--workspace", root)
    assert len(np.load(tmp_path / "episode.npy")) == row["frames"]
    assert "[/bold]" in cli("data", "sql", "select '[/bold]' as text", "--workspace", root)
    assert "No episode 'nothing'" in cli("data", "show", "nothing", "--workspace", root, fails=True)


def test_a_second_run_in_one_workspace_is_refused(smoke, spawn):
    with FileLock(smoke[0] / "work/run.lock"):
        assert "Another run is using" in spawn("run", "--workspace", smoke[0]).communicate()[1]


def test_a_dry_run_says_what_would_run_and_why_and_changes_nothing(smoke, cli, tmp_path):
    root, before = smoke[0], (smoke[0] / "params.yaml").read_text()
    assert cli("run", "--dry-run", "--workspace", root) == "Every stage is up to date.\n"
    plan = json.loads(cli("run", "--dry-run", "--json", "--set", "causal.steps=7", "--workspace", root))
    assert list(plan) == ["causal", "distill", "engine", "evaluate"]
    assert plan["causal"] == "causal.steps changed from 6 to 7."
    assert (root / "params.yaml").read_text() == before
    fresh = json.loads(cli("run", "--dry-run", "--json", "--until", "policy", "--workspace", tmp_path / "new"))
    assert list(fresh) == ["code", "recordings", "policy"]
    assert not (tmp_path / "new").exists()


def test_an_unpacked_workspace_keeps_what_was_trained(smoke, cli, tmp_path):
    cli("pack", tmp_path / "pack", "--workspace", smoke[0])
    cli("unpack", tmp_path / "pack", "--workspace", there := tmp_path / "there")
    for stage in ("backbone", "recordings", "playback", "latents"):
        cli("stage", stage, "--workspace", there)
    assert status(there, ["policy", "codec", "bidirectional", "causal", "distill", "decoder"]) == {}


def test_a_changed_parameter_reruns_only_what_it_affects_and_clean_removes_the_old(copy, flow, cli):
    root, names = copy, ["artifacts/codec.safetensors", "artifacts/bidirectional.safetensors"]
    before, teacher = written(root, *names), tree_hash(root / "artifacts/teacher.safetensors")
    # As a retraining that was killed leaves it.
    save_warm_start(root, Workspace(root).params(), root / "warm_start")
    report = json.loads(flow("run", "--workspace", root, "--set", "causal.steps=7", "--until", "causal", "--json"))
    assert written(root, *names) == before
    assert tree_hash(root / "artifacts/teacher.safetensors") != teacher
    _, _, nested = runs(root, report["mlflow_run"])
    assert "distill" not in nested
    assert "loss" in nested["codec"].data.metrics

    kept = ["data", "engine", "engines", "artifacts", "mlartifacts"]
    before, current = [tree_hash(root / name) for name in kept], Workspace(root).work_folder("causal")
    listed = json.loads(cli("clean", "--dry-run", "--json", "--workspace", root))
    assert len(list(root.glob("work/causal-*"))) == 2
    assert json.loads(cli("clean", "--json", "--workspace", root)) == listed and listed[-1]["megabytes"] > 0
    assert list(root.glob("work/causal-*")) == [current]
    assert [tree_hash(root / name) for name in kept] == before
    assert cli("run", "--dry-run", "--until", "causal", "--workspace", root) == "Every stage is up to date.\n"


def test_a_new_recording_changes_the_dataset_leaves_the_codec_and_stays_out_once_deleted(copy, flow, record):
    root = copy
    before, codec = current_dataset(Workspace.open(root)).version, written(root, "artifacts/codec.safetensors")
    record(root / BATCHES / "added" / "added-0", rows=40)
    seal_batch(root / BATCHES / "added", "recorded")
    flow("run", "--workspace", root, "--until", "latents")
    assert current_dataset(Workspace.open(root)).version != before
    assert (root / BATCHES / "added.dvc").exists()
    assert "added-0" in (root / "artifacts/latents.json").read_text()
    assert written(root, "artifacts/codec.safetensors") == codec

    remove(root / BATCHES / "added")
    flow("run", "--workspace", root, "--until", "recordings")
    assert "added" not in (root / "artifacts/recordings.json").read_text()


def test_collecting_by_the_hour_adds_a_version_and_encodes_only_what_is_new(copy, flow, cli):
    root = copy
    encoded, old = (
        {path: path.stat().st_mtime_ns for path in root.glob("work/encoded/*/*")},
        current_dataset(Workspace(root)),
    )
    new = json.loads(flow("collect", "--hours", "0.005", "--json", "--workspace", root))["dataset_version"]
    (added,) = json.loads(cli("data", "diff", old.version, new, "--json", "--workspace", root))
    assert (added["change"], added["batch"].split("-")[0]) == ("added", "collected")
    cli("stage", "latents", "--workspace", root)
    assert len(list(root.glob("work/encoded/*/*"))) == len(encoded) + added["episodes"]
    assert {path: path.stat().st_mtime_ns for path in encoded} == encoded


def test_a_killed_run_leaves_no_process(copy, spawn):
    run, family = spawn("run", "--workspace", copy, "--until", "cast"), []
    for line in run.stderr:
        if line.startswith("[1/"):
            family = psutil.Process(run.pid).children(recursive=True)
            break
    assert any("prefect.server.api.server:create_app" in member.cmdline() for member in family)
    run.kill()
    # Each of them holds this pipe, so it closes when the last has ended.
    run.communicate(timeout=300)


def test_a_failed_stage_fails_the_run_in_mlflow(smoke, copy, spawn):
    root = copy
    process = spawn("run", "--workspace", root, "--until", "identities", "--set", f"identity.encoder={root}/work")
    errors = process.communicate()[1]
    assert process.returncode == 1
    assert "could not be downloaded or read" in errors
    assert "Traceback" not in errors
    client, parent, _ = runs(root, smoke[1]["mlflow_run"])
    failed = client.search_runs([parent.info.experiment_id], "status = 'FAILED'")
    assert {run.data.tags.get("stage", "") for run in failed} == {"", "identities"}

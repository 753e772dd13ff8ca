import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient

from wantofight import Engine, WanToFightError
from wantofight.evaluation.stats.results import Results
from wantofight.flows.tracking.engines import SHIPPED, find_engine
from wantofight.flows.tracking.registry import CHAMPION, Registry
from wantofight.flows.tracking.runs import close_stale_runs, experiment_id, pipeline_run
from wantofight.flows.workspace.paths import ENGINE
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.bundle import Bundle
from wantofight.models.config import bundle_id


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    """Making MLflow's tables takes longer than most of these tests do."""
    MlflowClient(f"sqlite:///{(path := tmp_path_factory.mktemp('store') / 'mlflow.db')}").search_experiments()
    return path


@pytest.fixture
def registry(tmp_path, bundle, monkeypatch, empty_store):
    """Version 1 was champion, 2 was refused, and 3 replaced 1."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    root = Workspace.prepare(tmp_path / "workspace").root
    shutil.copy(empty_store, root)
    registry = Registry(root, "wantofight")
    for tags in ({"decision": "promoted"}, {"decision": "refused"}, {"decision": "promoted", "replaced": "1"}):
        with pipeline_run(root, "run", {}, "owner").open() as run:
            registry.register(run.log_folder(bundle, "engine"), run.id, tags | {"reason": "Because."})
    return registry


def champions(cli):
    return [row["version"] for row in json.loads(cli("engines", "--json")) if row["champion"]]


def test_one_command_rolls_back_and_the_next_retraining_leaves_it_so(registry, cli):
    assert champions(cli) == [3]
    assert "now version 1" in cli("rollback", "--reason", "It flickers.")
    registry.settle()
    assert champions(cli) == [1]
    assert "in place of version 3. It flickers." in registry.find(CHAMPION).tags["restored"]
    assert "replaced no champion" in cli("rollback", fails=True)
    assert "has no version 9" in cli("rollback", "--to", 9, fails=True)
    cli("rollback", "--to", 2)
    assert champions(cli) == [2]


def test_the_champion_loads_by_its_alias(registry, bundle, random_keys, cli, tmp_path):
    sources = "models:/wantofight@champion", "models:/wantofight/2", bundle
    engines = [Engine.load(source, backend="torch") for source in sources]
    first, *others = (engine.start(engine.starts[0]).step(random_keys(8)) for engine in engines)
    assert all(np.array_equal(first, other) for other in others)
    for address, cause in [("models:/other@champion", "The registry has no"), ("models:/wantofight", "Write models:/")]:
        assert cause in cli("play", "--engine", address, fails=True)


def test_a_promotion_that_a_crash_cut_short_is_carried_out(registry, monkeypatch):
    first = registry.find("1")
    with monkeypatch.context() as patch:
        patch.setattr(Registry, "settle", lambda _: None)
        registry.register(first.source, first.run_id, {"decision": "promoted", "reason": "Because."})
    assert int(registry.find(CHAMPION).version) == 3
    registry.settle()
    assert int(registry.find(CHAMPION).version) == 4


def test_another_workspace_s_open_runs_are_closed_as_killed_only_once_their_flow_has_ended(registry, tmp_path):
    root = tmp_path / "workspace"
    runs = [pipeline_run(root, "run", {"prefect_run": owner}, owner) for owner in ("own", "live", "lost")]
    runs += [run.nested("stage") for run in runs]
    close_stale_runs(root, "own", has_ended="lost".__eq__)
    assert [registry._client.get_run(run.id).info.status for run in runs] == ["KILLED", "RUNNING", "KILLED"] * 2


def test_a_deleted_experiment_gives_way_to_a_new_one_and_can_be_brought_back(registry, tmp_path, capsys):
    client, old = registry._client, experiment_id(root := tmp_path / "workspace")
    client.delete_experiment(old)
    with pipeline_run(root, "run", {}, "owner").open() as run:
        assert [found.info.run_id for found in client.search_runs([experiment_id(root)])] == [run.id]
    assert f"mlflow experiments restore --experiment-id {old}" in capsys.readouterr().err
    assert (registry.download(registry.find(CHAMPION), ENGINE, tmp_path) / "engine.json").exists()
    client.restore_experiment(old)
    assert len(client.search_runs([old])) == 3


def test_plain_play_gets_the_champion_in_place_of_a_refused_or_rolled_back_engine(registry, tmp_path, cli):
    root, tags = tmp_path / "workspace", {"engine": bundle_id(SHIPPED), "reason": "Because."}
    shutil.copytree(SHIPPED, root / "engine")

    def size(source=None):
        return Bundle.open(find_engine(source, or_shipped=True)).header.size

    def size_after(models, decision):
        with pipeline_run(root, "run", {}, "owner").open() as run:
            models.register(run.log_folder(SHIPPED, "engine"), run.id, tags | {"decision": decision})
        models.serve_champion(root)
        return size()

    with pytest.raises(WanToFightError, match=r"version 1, was refused\. There is no champion"):
        size_after(Registry(root, "new"), "refused")
    assert (size_after(registry, "refused"), size(root / "engine")) == ((64, 48), (128, 96))
    assert size_after(registry, "promoted") == (128, 96)
    cli("rollback", "--to", 1)
    assert Engine.load(backend="torch").size == (64, 48)


def test_a_moved_workspace_keeps_its_champion_and_writes_where_it_now_lies(registry, tmp_path):
    root = (tmp_path / "workspace").rename(tmp_path / "100% moved?")
    with pipeline_run(root, "run", {}, "owner").open() as run:
        assert run.log_folder(SHIPPED, "engine").startswith(root.as_uri())
    assert Registry(root, "wantofight").download(Registry(root, "wantofight").find(CHAMPION), ENGINE, tmp_path).is_dir()
    assert not (tmp_path / "workspace").exists()


def test_compare_takes_versions_ahead_of_run_ids_and_registered_names(registry, tmp_path, cli):
    stored = Path(__file__).parents[1] / "stored/format-1"
    for version in registry.versions():
        results = Results.of(stored)
        results.model_copy(update={"parameters": {"which": int(version.version)}}).write(tmp_path / "results.json")
        for path in (tmp_path / "results.json", stored / "samples.parquet"):
            registry._client.log_artifact(version.run_id, str(path))
        registry._client.log_metric(version.run_id, "student/psnr", 20)
    compared = json.loads(cli("compare", 1, 2, "models:/wantofight@champion", "--json"))
    assert compared["parameters"] == {"which": [1, 2, 3]}

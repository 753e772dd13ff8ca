"""The searches of a retraining."""

import json
import os
from contextlib import nullcontext

import pytest

from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.flows.data.batches import fetch, publish
from wantofight.flows.data.hosted_game import report_game
from wantofight.flows.data.ledger import Ledger
from wantofight.flows.data.remote import Remote
from wantofight.flows.tracking.engines import SHIPPED_ENGINES
from wantofight.flows.workspace.environment import configure
from wantofight.flows.workspace.workspace import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def searching(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    configure(tmp_path)
    from wantofight.flows.hosts import searching

    monkeypatch.setattr(searching, "MOST_CUT", 1)
    monkeypatch.setattr("wantofight.evaluation.search.searching._MOST_TRIES", 4)
    return searching


def test_a_host_searches_a_trainer_s_engine_once_and_publishes_the_faults(searching, cli, tmp_path, monkeypatch):
    from wantofight.flows.hosts.emulator import check_game_code

    def machine(role):
        options = (
            "--role",
            role,
            "--profile",
            "smoke",
            "--set",
            "game.stage=tournament",
            "--remote",
            tmp_path / "remote",
        )
        cli("init", *options, "--workspace", tmp_path / role)
        return Workspace.open(tmp_path / role)

    host, trainer, asked = machine("emulator"), machine("trainer"), []

    report_game(host.root, host.params())
    publish(host.root, Remote.of(host.root))
    publish(trainer.root, Remote.of(trainer.root))

    def submit(_, job, parameters, label):
        asked.append(job)
        check_game_code(host, parameters["code"])
        searching.search_for_trainer(host, parameters["name"])

    monkeypatch.setattr(searching, "submit", submit)
    for name in ("server", "require_hosts", "follow"):
        monkeypatch.setattr(searching, name, lambda *_: nullcontext())
    order = searching.SearchOrder(engine="tournament", seed=0, minutes=0.2, hours=0.003)
    found, again = (searching.find_faults(trainer, order, SHIPPED_ENGINES["tournament"]) for _ in range(2))
    assert asked == ["search"] and found == again and len(found.traces(cut_only=True)) == 1
    assert Remote.of(trainer.root).names("searches") == {f"{order.name}/faults.json"}
    publish(trainer.root, remote := Remote.of(trainer.root))
    fetch(remote, Ledger(trainer.root).batches())
    (batch,) = finished_batches(trainer.root)
    assert batch_episodes(batch)[0].start_state == found.faults[0].state


@pytest.mark.release
def test_each_turn_mends_the_champion_and_tries_the_faults_before_it(smoke_copy, flow, searching):
    from wantofight.flows.tracking.registry import Registry
    from wantofight.flows.tracking.runs import open_client

    root = smoke_copy()
    registry = Registry(root, "wantofight")
    settings = "mending.minutes=0.1", "mending.hours=0.003", "promotion.floors={}"

    def turn():
        said = json.loads(flow("retrain", "--workspace", root, *(f"--set={one}" for one in settings), "--json"))
        metrics = open_client(root).get_run(said["mlflow_run"]).data.metrics if said["version"] else {}
        batches = sum("faults" in name for name in Ledger(root).batches())
        return said["version"], batches, {name.rpartition("/")[2] for name in metrics if "/search/" in name}

    assert turn() == (1, 0, set())
    assert turn() == (2, 1, {"faults"})
    registry.roll_back(1, "")
    assert turn() == (None, 1, set())
    registry.roll_back(2, "")
    assert turn() == (3, 2, {"faults", "old_faults"})
    assert [version.tags.get("kept_faults") for version in registry.versions()] == [None, "1", "2"]

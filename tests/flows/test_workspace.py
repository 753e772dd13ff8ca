"""With no option changed, nothing is lost and nothing is trained on unseen."""

import json
import os
import pickle
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock

from wantofight import WanToFightError, open_game
from wantofight.collectors.game_file import game_file
from wantofight.episodes.dataset import BATCHES, batch_episodes, seal_batch
from wantofight.episodes.stored import tree_hash
from wantofight.episodes.yaml_file import read_yaml, write_yaml
from wantofight.flows.data.current import current_dataset
from wantofight.flows.data.ledger import Ledger, Retirement
from wantofight.flows.data.pinned import Pinned
from wantofight.flows.data.stale_batches import retire_stale
from wantofight.flows.hosts.opening import initialised
from wantofight.flows.launch import launch_ablation
from wantofight.flows.stages.runner import RENDER_FILE, run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.environment import configure, password_for
from wantofight.flows.workspace.kept import find_kept, keep
from wantofight.flows.workspace.naming import run_name
from wantofight.flows.workspace.params import profile_params
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.config import bundle_id
from wantofight.training.latents import LatentIndex
from wantofight.training.shards import load_shards

TINY = ["recordings.minutes=0.05", "policy.steps=2"]


@pytest.fixture
def recorded(record):
    def make(root, name="recorded-1", **options):
        record(root / BATCHES / name / name, **options)
        seal_batch(root / BATCHES / name, "recorded")
        return root / BATCHES / name

    return make


@pytest.mark.parametrize("command", ["init", "run", "record", "collect", "retrain", "ablate"])
def test_a_folder_with_other_things_in_it_is_refused_and_left_alone(tmp_path, cli, command):
    (tmp_path / "engine").mkdir()
    (tmp_path / "engine/main.c").write_text("int main;")
    assert "neither empty nor a workspace" in cli(command, "--workspace", tmp_path, fails=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["engine", "main.c"]


def test_an_init_that_was_stopped_is_completed_and_dvc_sends_no_analytics(tmp_path, cli):
    whole, stopped = tmp_path / "whole", Workspace.prepare(tmp_path / "stopped").root
    (stopped / ".dvc").mkdir()
    for root in (whole, stopped):
        cli("init", "--workspace", root)
    assert "analytics = false" in (config := (whole / ".dvc/config").read_text()).lower()
    assert (stopped / ".dvc/config").read_text() == config
    assert "/work/" in (stopped / ".dvcignore").read_text()


def test_a_workspace_with_data_keeps_its_game(tmp_path, cli, recorded):
    recorded(root := Workspace.prepare(tmp_path, "smoke").root)
    before = tree_hash(root / paths.PARAMS)
    for options in (["--game", "boxing"], ["--set", "game.name=boxing"]):
        assert "holds data of arena" in cli("init", *options, "--workspace", root, fails=True)
    assert tree_hash(root / paths.PARAMS) == before


def test_another_profile_keeps_the_user_s_values_and_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    Workspace.prepare(tmp_path, "smoke", settings=["causal.steps=77", "playback.minutes.full=9"])
    with initialised(tmp_path, "quick", None, (), {}) as workspace:
        params = workspace.params()
    assert params == profile_params("quick", ["causal.steps=77", "playback.minutes.full=9"])
    assert "Kept your causal.steps=77" in capsys.readouterr().err


def test_a_stage_takes_the_lock_and_an_endpoint_is_not_stored(tmp_path, cli, monkeypatch):
    root = Workspace.prepare(tmp_path, "smoke").root
    with FileLock(root / "work/run.lock"):
        assert "Another run is using" in cli("stage", "code", "--workspace", root, fails=True)
    judge = "--set", "judge.model=any", "--set", "judge.endpoint=http://127.0.0.1:9/v1"
    assert "not stored" in cli("init", *judge, "--workspace", root, fails=True)
    flows = SimpleNamespace(in_flow=lambda _, work: work(), ablate_once=lambda *given: given[3])
    monkeypatch.setitem(sys.modules, "wantofight.flows.evaluation", flows)
    assert launch_ablation(root, 1, [*judge[1::2], "seed=4"])[0] == list(judge[1::2])
    assert Workspace(root).params() == profile_params("smoke", ["seed=4"])


def test_a_kept_engine_is_found_by_its_name_its_run_s_and_the_id_that_commands_print(tmp_path, bundle):
    kept = keep(tmp_path, bundle, "arena-quick")
    names = kept.name, "arena-quick", kept.name[-8:], bundle_id(bundle), "arena"
    assert [find_kept(tmp_path, name) for name in names] == [kept] * 4 + [None]


def test_runs_are_named_by_what_differs():
    settings = [], ["causal.rate=0.004", "suite.name=test"], ["identity.encoder=../a b", "seed=3"]
    assert [run_name(profile_params("quick", changes).flat()) for changes in settings] == [
        "arena-quick",
        "arena-quick-causal.rate=0.004",
        "arena-quick-seed=3+identity.encoder=.._a_b",
    ]


def test_the_codec_trains_on_the_present_recipe_s_episodes_and_never_on_captured_ones(tmp_path, recorded):
    workspace = Workspace.prepare(tmp_path, "smoke", settings=[*TINY, "codec.steps=1"])

    def pinned(*settings):
        Workspace.prepare(tmp_path, settings=settings)
        for stage in ("recordings", "policy", "playback", "pin"):
            run_stage(workspace, stage)
        return set(Pinned.read(tmp_path / paths.PINNED).ids)

    def dataset():
        return {episode.header.id for episode in current_dataset(workspace).episodes(tmp_path)}

    (captured,) = batch_episodes(recorded(tmp_path, "import-1"))
    captured.header.model_copy(update={"start_state": ""}).write(captured.folder / "episode.json")
    seal_batch(captured.folder.parent, "recorded")
    recorded(tmp_path)
    for stage in ("code", "cast", "identities"):
        run_stage(workspace, stage)
    first = pinned()
    assert (second := pinned("playback.minutes.both=0.05")) != first and second == dataset() - {"import-1"}
    Ledger(tmp_path).add(Retirement(batch="recorded-1", retired=True, reason=""), "recorded-1")
    assert "recorded-1" in second - pinned()
    for stage in ("codec", "latents"):
        run_stage(workspace, stage)
    assert len(LatentIndex.read(tmp_path / paths.LATENTS).episodes) == len(dataset() - {"import-1"}) < len(dataset())


def test_rounds_played_with_wrong_buttons_leave_when_the_game_file_is_corrected(tmp_path, boxing_file, recorded):
    right = read_yaml(game_file("boxing"))["buttons"]
    wrong = {**right, "left": right["right"], "right": right["left"]}
    workspace = Workspace.prepare(tmp_path / "workspace", "smoke", boxing_file(buttons=wrong))
    with open_game(boxing_file(buttons=wrong)) as game:
        recorded(workspace.root, game=game)

    def retired(buttons):
        boxing_file(buttons=buttons)
        retire_stale(workspace.root, workspace.params())
        return list(Ledger(workspace.root).retired())

    assert [retired(buttons) for buttons in (wrong, right, wrong)] == [[], ["recorded-1"], []]


def test_listing_changes_nothing_and_a_batch_that_is_taken_back_stays_out(tmp_path, cli, recorded):
    cli("init", "--profile", "smoke", "--set", TINY[0], "--workspace", tmp_path)
    recorded(tmp_path, "import-1")
    before = sorted((tmp_path / "data").rglob("*"))
    assert [row["batch"] for row in json.loads(cli("data", "batches", "--json", "--workspace", tmp_path))] == [
        "import-1"
    ]
    cli("data", "versions", "--workspace", tmp_path)
    assert sorted((tmp_path / "data").rglob("*")) == before
    cli("data", "retire", "import-1", "--workspace", tmp_path)
    for stage in ("code", "recordings"):
        run_stage(Workspace(tmp_path), stage)
    assert [entry.name[:4] for entry in current_dataset(Workspace(tmp_path)).batches] == ["bots"]


def test_a_pack_carries_recordings_retirements_and_the_game_file(tmp_path, cli, blind_boxing, recorded):
    here, there = Workspace.prepare(tmp_path / "here", "smoke", blind_boxing, TINY), Workspace(tmp_path / "there")
    with open_game(blind_boxing) as game:
        for seed in (1, 2):
            recorded(here.root, f"recorded-{seed}", game=game, seed=seed)
    cli("data", "retire", "recorded-2", "--workspace", here.root)
    for stage in ("code", "recordings"):
        run_stage(here, stage)
    cli("pack", tmp_path / "pack", "--workspace", here.root)
    for path in (Path(blind_boxing), *tmp_path.glob("*.png")):
        path.unlink()
    cli("unpack", tmp_path / "pack", "--workspace", there.root)
    for stage in ("code", "recordings"):
        run_stage(there, stage)
    assert current_dataset(there) == current_dataset(here) and current_dataset(there).batches[0].name == "recorded-1"
    assert len(current_dataset(there).batches) == 2


def test_a_render_from_a_host_can_replace_nothing_but_its_stage_s_outputs(tmp_path):
    workspace = Workspace.prepare(tmp_path, "smoke")
    run_stage(workspace, "code")
    document = read_yaml(tmp_path / paths.PARAMS)
    document["operations"]["role"] = "trainer"
    write_yaml(tmp_path / paths.PARAMS, document)
    (folder := workspace.work_folder("cast")).mkdir(parents=True)
    for name in ("dvc.yaml", "artifacts/cast/../../dvc.yaml"):
        with zipfile.ZipFile(folder / RENDER_FILE, "w") as archive:
            archive.writestr(name, "stages: {}")
        with pytest.raises(WanToFightError, match="which that stage does not make"):
            run_stage(workspace, "cast")
    with zipfile.ZipFile(folder / RENDER_FILE, "w") as archive:
        archive.mkdir("artifacts")
        archive.writestr("artifacts/cast/cast.json", "{}")
    run_stage(workspace, "cast")
    assert (tmp_path / paths.CAST / "cast.json").read_text() == "{}"


def test_a_checkpoint_s_index_cannot_run_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / ".metadata").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(WanToFightError, match=r"is no checkpoint: it names posix\.mkdir"):
        load_shards({"weights": torch.zeros(1)}, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_each_prefect_server_has_a_password_that_only_its_own_address_is_sent(tmp_path, monkeypatch):
    def variables(**given):
        monkeypatch.setattr(os, "environ", {"XDG_STATE_HOME": str(tmp_path), **given})
        configure(tmp_path)
        return os.environ

    temporary = variables()
    assert len(temporary["PREFECT_API_AUTH_STRING"]) > 32
    assert temporary["PREFECT_API_AUTH_STRING"] == temporary["PREFECT_SERVER_API_AUTH_STRING"]
    assert (file := password_for("prefect", 4200)).stat().st_mode & 0o077 == 0
    assert variables(PREFECT_API_URL="http://localhost:4200/api")["PREFECT_API_AUTH_STRING"] == file.read_text()
    for other in ("http://127.0.0.1:4201/api", "https://prefect.example.org:4200/api"):
        assert "PREFECT_API_AUTH_STRING" not in variables(PREFECT_API_URL=other)

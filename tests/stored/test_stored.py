"""Files written by each format version. They are never rewritten: a new version adds a folder."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from wantofight import Engine, open_game
from wantofight.collectors.rollouts.recording import JOURNALS, recover
from wantofight.episodes.catalog import Catalog
from wantofight.episodes.dataset import Manifest, finished_batches
from wantofight.episodes.keys import cancel_opposites
from wantofight.evaluation.ablations import Ablations
from wantofight.evaluation.stats.results import Report, figures_of
from wantofight.flows.data.current import current_dataset
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.tracking.comparison import Scored
from wantofight.flows.workspace.params import profile_params
from wantofight.flows.workspace.workspace import Workspace

AS_BEFORE_8 = ["playback.exploring=0", "playback.lunging=0", "mending.minutes=0", "causal.motion=0"]
"""An upgrade collects nothing that the workspace did not collect before."""
AFTER_BLOCKS = [setting for setting in AS_BEFORE_8 if "lunging" not in setting]
"""No lunging is that profile's own value, so another profile replaces it."""
STATE_2 = {"format": 2, "time": "2026-12-29T09:00:00Z", "folders": ["work/causal-0123456789ab"]}


def versions_of(name, pattern="format-*"):
    folders = [path.parent for path in sorted(Path(__file__).parent.glob(f"{pattern}/{name}"))]
    return pytest.mark.parametrize("version", folders, ids=lambda path: path.name)


@versions_of("dataset.json")
def test_a_stored_dataset_opens_and_replays(version):
    (episode,) = Manifest.read(version / "dataset.json").episodes(version)
    with open_game("arena", episode.header.size) as game:
        assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())
    assert Catalog([episode]).query("select count(*) as frames from steps") == [{"frames": 33}]


@versions_of("engine", "format-[!6]")
def test_a_stored_engine_draws_what_it_drew(version):
    engine, drawn = Engine.load(version, "cpu", backend="torch"), np.load(version / "drawn.npz")
    match = engine.start(engine.starts[0], seed=5)
    frames = np.stack([match.step(keys) for keys in drawn["keys"]])
    assert np.abs(frames.astype(int) - drawn["frames"]).max() <= 1


@pytest.mark.parametrize(
    "graphs", sorted(Path(__file__).parent.glob("format-*/engine/onnx")), ids=lambda p: p.parts[-3]
)
def test_stored_graphs_draw_what_the_engine_drew(graphs, monkeypatch):
    # With no PyTorch they cannot be exported again.
    monkeypatch.setitem(sys.modules, "wantofight.models.backends.export", None)
    engine, drawn = Engine.load(graphs.parent, backend="onnx"), np.load(graphs.parents[1] / "drawn.npz")
    match = engine.start(engine.starts[0], seed=5)
    frames = np.stack([match.step(keys) for keys in drawn["keys"]])
    assert np.abs(frames.astype(int) - drawn["frames"]).max() <= 1


@versions_of("params.yaml")
def test_a_stored_workspace_gains_what_is_new_and_keeps_its_own(version, tmp_path):
    old, new = Workspace(tmp_path / "old"), Workspace.prepare(tmp_path / "new", "smoke")
    old.root.mkdir()
    text = (version / "params.yaml").read_text().replace("seed: 0", "seed: 7  # mine")
    (old.root / "params.yaml").write_text(text)
    (old.root / "dvc.yaml").write_text((version / "dvc.yaml").read_text() + "\n  mine:\n    cmd: echo\n")
    before = old.params()
    assert (old.root / "params.yaml").read_text() == text
    Workspace.prepare(old.root)
    assert old.params() == before
    assert (before.seed, before.causal.steps, before.reader) == (7, 6, new.params().reader)
    assert before.promotion == new.params().promotion
    assert "# mine" in (old.root / "params.yaml").read_text()
    assert old.stages() == new.stages() | {"mine": {"cmd": "echo"}}


@versions_of("scores.json")
def test_stored_scores_open(version):
    assert Report.read(version / "scores.json").scores["real"]["swap_test"] == 1


@versions_of("results.json")
def test_stored_results_open_and_their_samples_give_their_figures(version):
    run = Scored.read(version)
    figures = {name: figure.value for name, figure in figures_of(run.samples).items()}
    assert figures == pytest.approx({name: figure.value for name, figure in run.results.figures["student"].items()})


@versions_of("ablations.json")
def test_stored_ablations_open(version):
    table = next(Ablations.read(version / "ablations.json").tables())
    assert [row[0] for row in table.rows][:2] == ["full", "no_association"]


@versions_of("data")
def test_a_stored_journal_becomes_its_round(version, tmp_path):
    shutil.copytree(version / JOURNALS, tmp_path / JOURNALS)
    recover(tmp_path)
    (episode,) = Manifest.of(finished_batches(tmp_path)).episodes(tmp_path)
    assert np.array_equal(episode.keys(), cancel_opposites(np.load(version / "drawn.npz")["keys"]).reshape(32, 2, 8))


@versions_of("remote")
def test_a_stored_remote_gives_its_version(version, tmp_path, cli):
    here = ["--workspace", tmp_path / "new"]
    cli("init", "--profile", "smoke", "--remote", shutil.copytree(version / "remote", tmp_path / "remote"), *here)
    (listed,) = json.loads(cli("data", "versions", "--json", *here))
    cli("data", "fetch", listed["version"], *here)
    episodes = current_dataset(Workspace(tmp_path / "new")).episodes(tmp_path / "new")
    assert [len(episode.frames()) for episode in episodes] == [33] * listed["episodes"] != []


@versions_of("pack")
def test_a_stored_pack_unpacks(version, tmp_path, cli):
    cli("unpack", version / "pack", "--workspace", tmp_path / "new")
    assert Workspace.open(tmp_path / "new").params().profile == "smoke"


@versions_of("dvc.yaml", "format-[1-3]")
def test_a_user_s_stage_that_watched_the_code_still_does(version, tmp_path):
    shutil.copy(version / "params.yaml", tmp_path)
    mine = "\n  mine:\n    cmd: echo\n    deps: [artifacts/code/games, notes.txt, artifacts/code/training]\n"
    (tmp_path / "dvc.yaml").write_text((version / "dvc.yaml").read_text() + mine)
    assert Workspace.prepare(tmp_path).stage("mine")["deps"] == ["artifacts/code", "notes.txt"]


@pytest.mark.parametrize("same", [True, False], ids=["same", "changed"])
def test_an_upgraded_workspace_keeps_the_batches_that_it_would_collect_again(same, tmp_path, monkeypatch):
    workspace = Workspace.prepare(tmp_path, "smoke", settings=["recordings.minutes=0.05", "policy.steps=2"])

    def collect():
        for stage in ("code", "recordings", "policy", "playback"):
            run_stage(workspace, stage)
        return {entry.name for entry in current_dataset(workspace).batches}

    with monkeypatch.context() as earlier:
        earlier.setattr("wantofight.flows.stages.fingerprints.arena_digest", lambda _: "a hash of source files")
        if not same:
            earlier.setattr("wantofight.collectors.arena.rules.JUMP_HEIGHT", 10)
        old = collect()
    values = workspace.params().model_dump(mode="json")
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(Path(__file__).parent / "format-3" / name, tmp_path)
    sections = ("game", "recordings", "policy", "playback")
    Workspace.prepare(tmp_path, settings=[f"{name}={json.dumps(values[name])}" for name in sections])
    new = collect()
    assert new & old == (old if same else set())
    assert collect() == new
    assert {batch.name for batch in finished_batches(tmp_path)} == old | new


def test_an_older_quick_workspace_keeps_its_recipe_and_can_switch_to_today_s(tmp_path):
    Workspace.prepare(tmp_path, "blocks")
    text = (tmp_path / "params.yaml").read_text()
    (tmp_path / "params.yaml").write_text(
        text.replace("format: 8", "format: 3").replace("profile: blocks", "profile: quick")
    )
    assert Workspace.prepare(tmp_path).params() == profile_params("blocks", AS_BEFORE_8)
    assert Workspace.prepare(tmp_path, "quick").params() == profile_params("quick", AFTER_BLOCKS)


@pytest.mark.parametrize(("file", "more"), [("wantofight.json", {"format": 1}), ("wantofight.0a1b.json", STATE_2)])
def test_a_new_workspace_takes_a_stored_trainer_s_parameters(file, more, tmp_path, cli):
    remote = shutil.copytree(Path(__file__).parent / "format-3/remote", tmp_path / "remote")
    params = (Path(__file__).parent / "format-3/params.yaml").read_text().replace("seed: 0", "seed: 7")
    (remote / "wantofight/trainers").mkdir()
    (remote / "wantofight/trainers" / file).write_text(
        json.dumps({"params": params, "lock": "", "pinned": None} | more)
    )
    cli("init", "--remote", remote, "--workspace", tmp_path / "new")
    assert Workspace(tmp_path / "new").params().seed == 7


def test_a_layered_workspace_of_format_6_gets_today_s_codec_and_keeps_the_rest(tmp_path):
    text = (Path(__file__).parent / "format-6/params.yaml").read_text().replace("profile: smoke", "profile: tournament")
    (tmp_path / "params.yaml").write_text(text)
    params, today = Workspace.prepare(tmp_path).params(), profile_params("quick")
    assert (params.codec_model, params.codec.steps) == (today.codec_model, today.codec.steps)
    assert (params.causal.changes, params.causal.steps) == (today.causal.changes, 6)
    assert (params.distill.lost, params.distill.rate) == (today.distill.lost, today.distill.rate)


def test_a_workspace_with_the_sprite_codec_trains_a_layered_one_on_the_same_data(tmp_path):
    text = (Path(__file__).parent / "format-3/params.yaml").read_text().replace("profile: smoke", "profile: small")
    (tmp_path / "params.yaml").write_text(
        text.replace("kind: small", "kind: sprites").replace("patch: [1, 6]", "patch: [1, 1]")
    )
    params, today = Workspace.prepare(tmp_path).params(), profile_params("small")
    assert (params.codec_model, params.sampler, params.causal) == (today.codec_model, today.sampler, today.causal)
    assert params.playback.minutes == profile_params("smoke").playback.minutes


@pytest.mark.parametrize("profile", ["blocks", "small", "tournament"])
def test_a_workspace_of_format_7_keeps_its_values_under_today_s_names(tmp_path, profile):
    path, settings = tmp_path / "params.yaml", ["codec.steps=7"]
    Workspace.prepare(tmp_path, profile, settings=settings)
    text = path.read_text().replace("format: 8", "format: 7").replace("kind: blocks", "kind: small")
    assert "backbone: scratch" in text
    path.write_text(text.replace("backbone: scratch", "backbone: small"))
    # An older `small` was another model, so what is new to it has the default value.
    defaults = ["distill.lost=0.3"] if profile == "small" else []
    assert Workspace.prepare(tmp_path).params() == profile_params(profile, [*settings, *AS_BEFORE_8, *defaults])
    kept = AFTER_BLOCKS if profile == "blocks" else AS_BEFORE_8
    assert Workspace.prepare(tmp_path, "quick").params() == profile_params("quick", [*settings, *kept])

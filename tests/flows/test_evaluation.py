"""`evaluate`, `ablate`, `compare` and `ui`. The example takes the whole way, through Prefect and DVC."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from functools import partial
from inspect import getsource
from pathlib import Path
from unittest.mock import patch
from urllib.parse import quote, urlsplit

import httpx
import numpy as np
import psutil
import pytest
from mlflow import MlflowClient
from PIL import Image
from playwright.sync_api import expect

import wantofight
from wantofight import Engine, Start, open_game
from wantofight.episodes.stored import remove, tree_hash
from wantofight.episodes.trace import read_trace
from wantofight.evaluation.ablations import PAPERS_VARIANTS, Ablations
from wantofight.evaluation.reports.page import write_page
from wantofight.evaluation.stats.results import Results
from wantofight.evaluation.suites.suite import Suite
from wantofight.flows.launch import launch_ablation, launch_evaluation
from wantofight.flows.outsiders import named_outsider
from wantofight.flows.stages import evaluating
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.stages.variants import read_variants
from wantofight.flows.tracking.engines import find_engine
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.environment import configure, password_for
from wantofight.flows.workspace.workspace import Workspace

pytestmark = pytest.mark.slow

EXAMPLE = Path(wantofight.__file__).with_name("docs") / "tiny_model.py"
FEW = "sessions.count=0", "protocols.basic=3", "protocols.assault=0", "protocols.knockout=1", "examples.frames=100"
FILMS = {name: getattr(evaluating, name) for name in ("first_videos", "worst_videos")}
VARIANTS = "no_gate", "gentle:distill.rate=0.001", "gentle:distill.steps=3"
NAMES = "arena-smoke", "arena-smoke-causal.rate=0.004"
IS_WHOLE = """name => {
    const text = document.createRange();
    text.selectNodeContents(name);
    return text.getBoundingClientRect().right <= name.closest(".ag-cell").getBoundingClientRect().right;
}"""
PLAYS = (
    "async v => { await v.play(); await new Promise(done => v.ontimeupdate = done); v.pause(); return v.videoWidth }"
)


@pytest.fixture(scope="module")
def root(smoke_copy):
    return Workspace.prepare(smoke_copy(), settings=FEW).root


@pytest.fixture(scope="module", autouse=True)
def flows(root):
    """The flows in this process, with no Prefect and one video a report. A stage runs if an output is missing."""

    def run_stages(workspace, names, run):
        for name in names:
            outputs = [out if isinstance(out, str) else next(iter(out)) for out in workspace.stage(name)["outs"]]
            if not all((workspace.root / output).exists() for output in outputs):
                run_stage(workspace, name)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(os, "environ", {name: value for name, value in os.environ.items() if "MLFLOW_" not in name})
        configure(root)
        from wantofight.flows import evaluation

        monkeypatch.setattr("wantofight.flows.pipeline.announce", lambda *_: None)
        monkeypatch.setattr(evaluation, "in_flow", lambda _, work: work())
        monkeypatch.setattr(evaluation, "run_stages", run_stages)
        for task in ("score", "retrain"):
            monkeypatch.setattr(evaluation, task, getattr(evaluation, task).fn)
        for films in FILMS:
            monkeypatch.setattr(evaluating, films, lambda *_: [])
        yield evaluation


@pytest.fixture(scope="module")
def ablated(root):
    return Ablations.read(launch_ablation(root, 2, (), VARIANTS, short=True)[1] / "ablations.json")


@pytest.fixture(scope="module")
def evaluated(root, ablated):
    # The edit must not be taken for the engine's own value.
    Workspace.prepare(root, settings=["causal.steps=99"])
    with patch.multiple(evaluating, **FILMS):
        scored = launch_evaluation(root, root / "engine", None, ())
    Workspace.prepare(root, settings=["causal.steps=6"])
    return scored


@pytest.fixture(scope="module")
def example(root):
    local = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    ended = subprocess.run([sys.executable, EXAMPLE, root, "3"], env=local, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def runs_of(root):
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("wantofight").experiment_id])
    return {run.info.run_name.removeprefix("arena-smoke-"): run for run in runs}


def test_the_example_is_trained_and_scored_beside_the_workspace_s_engine(root, example, cli):
    assert len(EXAMPLE.read_text().splitlines()) < 100
    assert "frozen first frame" in example and Path(example.splitlines()[1]) == root / "report/models/tiny/report.html"
    compared = json.loads(cli("compare", "arena-smoke", "tiny", "--workspace", root, "--json"))
    assert compared["parameters"]["steps"] == [None, 3] and "dataset_version" in runs_of(root)["tiny"].data.params
    assert {"swap_test", "display/hits_land", "late/whole_and_obeying"} <= compared["differences"]["tiny"].keys()
    assert "causal.steps" not in cli("compare", "arena-smoke", "tiny", "--workspace", root)
    assert runs_of(root)["tiny"].data.tags["suite"] == "arena-validation-short"


class Real:
    """The real game as an outside model. It is its own match."""

    def start(self, start, seed):
        self.game = open_game("arena", (64, 48))
        self.game.reset(state=start.state)
        return self

    def step(self, keys):
        return np.stack([self.game.step(row) for row in keys])


class Frozen:
    def start(self, start, seed):
        self.frame = start.frame
        return self

    def step(self, keys):
        return np.stack([self.frame] * len(keys))


@pytest.mark.parametrize(("model", "subject", "short"), [(Real, "real", False), (Frozen, "floor", True)])
def test_the_real_game_scores_as_real_and_a_frozen_frame_as_floor(
    root, evaluated, model, subject, short, cli, tmp_path
):
    options = ["--workspace", root, *["--short"] * short]
    cli("evaluate", "--export", folder := tmp_path / "videos", *options)
    shards = (shard for name in ("suite", "protocols") for shard in Suite(root / "artifacts" / name).shards)
    firsts = [next(shard.segments()) for shard in shards]
    states = {one.sequence(index): start.state for one in firsts for index, start in enumerate(one.starts)}
    for name in json.loads((folder / "suite.json").read_text())["sequences"]:
        frame, keys = np.asarray(Image.open(folder / f"{name}.png")), read_trace(folder / f"{name}.csv")
        np.save(folder / name, [frame, *model().start(Start(frame, states[name], ()), 0).step(keys)])

    played = wantofight.evaluate(model(), root, short=short)
    filmed = json.loads(cli("evaluate", "--model", folder, "--json", *options))
    expected = {name: one for name, one in played["figures"][subject].items() if not name.startswith("reader/")}
    assert (
        played["figures"]["student"] == expected and "late/whole" in expected and ("combat/stuns" in expected) != short
    )
    assert filmed["figures"]["student"] == {name: one for name, one in expected.items() if not name.startswith("late/")}
    assert "forking" in filmed["unavailable"]["match"]
    compared = json.loads(cli("compare", model.__name__, "videos", "--workspace", root, "--json"))
    assert {change["value"] for change in compared["differences"]["videos"].values()} == {0}
    other = [option for option in options if option != "--short"] + ["--short"] * (not short)
    assert "These videos are of the suite" in cli("evaluate", "--model", folder, *other, fails=True)


def test_a_model_in_a_file_is_found_or_the_fault_is_named(root, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (file := tmp_path / "mine.py").write_text(f"import numpy as np\n{getsource(Frozen)}\ndef predict(frame, keys): ...")
    assert named_outsider(f"{file}:Frozen", None).name == "mine"
    faults = {"": "names no model", ":lost": "has no lost", ":predict": "needs arguments", ":np": "is no model"}
    for member, cause in faults.items():
        assert cause in cli("evaluate", "--model", f"{file}{member}", "--workspace", root, fails=True)
    assert "cannot name a run" in cli("evaluate", "--model", f"{file}:Frozen", "--name", "../up", fails=True)
    assert "evaluate --model" in cli("evaluate", "--engine", f"{file}:Frozen", "--workspace", root, fails=True)
    assert "exists" in cli("evaluate", "--export", tmp_path, "--workspace", root, fails=True)
    with pytest.raises(wantofight.WanToFightError, match="JSON values"):
        wantofight.evaluate(Frozen(), root, parameters={"path": root})


def test_variants_share_what_they_can_and_are_grouped_under_one_table(root, ablated):
    assert (list(ablated.figures), ablated.seeds) == (["full", "no_gate", "gentle"], (0, 1))
    names, runs = [f"{name}-{seed}" for name in ablated.figures for seed in (0, 1)], runs_of(root)
    folders = {name: root / "work/ablations" / name for name in names}
    assert len({tree_hash(folder / "engine/transformer.safetensors") for folder in folders.values()}) == 6
    assert len({(folder / "engine/codec.safetensors.gz").read_bytes() for folder in (root, *folders.values())}) == 1
    assert tree_hash(folders["gentle-1"] / paths.TEACHER) == tree_hash(folders["full-1"] / paths.TEACHER)
    assert [name for name in names if list(folders[name].glob("work/causal-*"))] == ["full-1", "no_gate-0", "no_gate-1"]
    assert {runs[name].data.tags["mlflow.parentRunId"] for name in names} == {runs["ablations"].info.run_id}
    gentle = runs["gentle-1"].data
    assert (gentle.tags["variant"], gentle.params["seed"], gentle.params["distill.steps"]) == ("gentle", "1", "3")
    assert gentle.metrics["causal/loss"] == runs["full-1"].data.metrics["causal/loss"]
    assert ablated.by_seed["gentle"]["psnr"][1] == gentle.metrics["student/psnr"]
    assert "gentle has distill.steps=3, distill.rate=0.001." in (root / "report/ablations/report.html").read_text()


def test_another_workspace_s_runs_are_a_variant_if_they_have_the_same_suite(root, ablated, cli, tmp_path):
    theirs = shutil.copytree(root / "report/ablations/no_gate-0", tmp_path / "report/ablations/full-0")
    options = "ablate", "--variant", f"theirs:{tmp_path}", "--short", "--workspace", root
    changes = json.loads(cli(*options, "--json"))["changes"]["theirs"]
    assert changes["psnr"]["value"] == pytest.approx(
        ablated.by_seed["no_gate"]["psnr"][0] - ablated.by_seed["full"]["psnr"][0]
    )
    assert "no scores from seed 1" in cli(*options, "--seeds", 2, fails=True)
    results = Results.of(theirs)
    results.model_copy(update={"judges": {"measures": "0"}}).write(theirs / "results.json")
    with pytest.raises(wantofight.WanToFightError, match="different judges"):
        Ablations.of({"full": [root / "report/ablations/full-0"], "theirs": [theirs]}, [0])


def test_the_default_variants_are_the_paper_s_and_stand_beside_its_tables(root, evaluated):
    assert list(read_variants(Workspace(root), (), [0]))[1:] == [*PAPERS_VARIANTS][:4]
    table = Ablations.of(dict.fromkeys(("full", "no_gate"), (root / "report/full",)), [0])
    assert [one.rows[-1][-1] for one in table.tables() if "KOF" in one.caption] == ["0.78", "0.23"]


def test_ablate_hands_its_variants_to_a_worker(flows, cli, monkeypatch):
    from wantofight.flows import deployed

    def worker(folder, job, parameters, *_):
        flow = getattr(deployed, job)
        flow.fn(**flow.validate_parameters(json.loads(json.dumps(parameters))))

    asked = []
    monkeypatch.setattr("wantofight.cli.scores.on_worker", worker)
    monkeypatch.setattr(deployed, "_alone", lambda _, work: work("trainer"))
    monkeypatch.setattr(flows, "ablate_once", lambda *given, short: asked.append((*given, short)))
    cli("ablate", "--remote", "--seeds", 3, "--variant", VARIANTS[1], "--short")
    assert asked == [("trainer", 3, VARIANTS[1:2], True)]


def test_evaluate_scores_every_subject_with_intervals_and_names_what_is_missing(root, evaluated):
    figures, run = evaluated["figures"], runs_of(root)["evaluate"]
    for subject in ("floor", "teacher", "student", "codec"):
        for name in ("psnr", "fidelity/ssim/contact", "binding/reader/chase"):
            figure = figures[subject][name]
            assert figure["low"] <= figure["value"] == run.data.metrics[f"{subject}/{name}"] <= figure["high"]
    assert figures["student"]["fidelity/ssim"]["sequences"] == 13
    assert evaluated["gains"]["floor"]["fidelity/ssim"]["high"] < 0
    assert evaluated["parameters"]["engine.backend"] == "onnx" and set(evaluated["judges"]) == {"measures", "reader"}
    missing = {"fidelity/lpips", "fidelity/dino", "binding/vision", "throw", "feint", "clock", "timeout"}
    assert set(evaluated["unavailable"]) == missing
    assert any("distrust" in warning for warning in evaluated["warnings"])
    assert run.data.params["causal.steps"] == "6"


def test_the_report_stands_alone_plays_its_videos_and_doubts_an_untrained_judge(evaluated, page, tmp_path):
    shutil.copy(evaluated["report"], tmp_path)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [video.evaluate(PLAYS) for video in page.locator("video").all()] == [528] * 23
    expect(page.locator(".verdict")).to_contain_text("frozen first frame")
    expect(page.locator(".doubt").first).to_contain_text("distrust")
    expect(page.locator(".summary").last).to_contain_text("The judge fails on the real game")
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


def test_a_users_text_stays_text_in_the_report_and_its_charts_show(root, evaluated, page, tmp_path):
    results, text = Results.of(root / "report/full"), "<img src=x>{{ 1 + 1 }}"
    times = dict.fromkeys(("drift/whole", "drift/whole/010s", "drift/whole/020s"), results.figures["real"]["swap_test"])
    changes = {"unavailable": {"long": text}, "figures": {"student": results.figures["student"] | times}}
    write_page(tmp_path / "page.html", "name", results.model_copy(update=changes), [], [])
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_text(text)).to_be_visible()
    assert page.locator("img").evaluate("image => image.naturalWidth > 0")


def test_compare_shows_what_differs_and_pairs_the_sequences(root, ablated, cli):
    names = str(root / "report/ablations/full-0"), "arena-smoke-no_gate-0", "arena-smoke-full-0"
    names += (runs_of(root)["arena-smoke"].info.run_id[:10],)
    compared = json.loads(cli("compare", *names, "--workspace", root, "--json"))
    assert compared["parameters"]["transformer.gate"] == [True, False, True, True]
    assert compared["parameters"]["engine.backend"] == ["torch", "torch", "torch", "onnx"]
    change, none, rounding = (compared["differences"][name]["ssim"] for name in names[1:])
    ours, full = (ablated.by_seed[name]["ssim"][0] for name in ("no_gate", "full"))
    assert change["value"] == pytest.approx(ours - full) and ours != full
    assert (none["low"], none["high"], none["verdict"]) == (0, 0, "no clear change")
    assert abs(rounding["value"]) < 1e-3
    assert re.search(r"ssim .* \[[-+]0\.\d+, [-+]0\.\d+\]", cli("compare", *names[:2], "--workspace", root))


def test_compare_refuses_other_suites_and_unknown_runs(root, evaluated, cli, tmp_path):
    other = shutil.copytree(root / "report/full", tmp_path / "other")
    same = json.loads(cli("compare", root / "report/full", other, "--json"))["differences"][str(other)]
    assert same["binding/reader"]["verdict"] == "no verdict"
    assert "different suites (arena-validation-full" in cli("compare", other, root / "report", fails=True)
    assert "scored runs match" in cli("compare", other, "' or 1=1", "--workspace", root, fails=True)
    assert "has no MLflow runs" in cli("compare", other, "abc", "--workspace", tmp_path, fails=True)
    assert "two or more" in cli("compare", other, fails=True)


def test_an_engine_of_another_game_is_refused(root, evaluated, cli, tmp_path):
    other = Workspace.prepare(tmp_path / "other", game="boxing").root
    assert "has another game, stage or cast" in cli("evaluate", "--engine", root, "--workspace", other, fails=True)
    assert "holds no engine" in cli("evaluate", "--workspace", tmp_path / "new", fails=True)
    assert not (tmp_path / "new").exists()


def test_scoring_at_another_size_stage_and_suite_leaves_the_workspace_at_its_own(tmp_path, cli):
    few = "suite.traces=2", "suite.blows=0", "suite.matches=0", "evaluation.speed_frames=8", "game.stage=scrolling"
    Workspace.prepare(tmp_path, "smoke", settings=few)
    before, options = (tmp_path / "params.yaml").read_text(), ["--engine=shipped", "--set=suite.name=test", "--short"]
    printed = cli("evaluate", "--workspace", tmp_path, *options)
    assert "arena-test-short" in printed and str(tmp_path / "report/short/report.html") in printed
    assert Results.of(tmp_path / "report/short").figures["student"]["swap_test"].value == 1
    assert (tmp_path / "params.yaml").read_text() == before


@pytest.fixture(scope="module")
def rerun(root, evaluated, example, flows):
    workspace = Workspace.prepare(root, settings=["causal.rate=0.004", "engine.backend=torch"])
    workspace.keep_engine()
    remove(root / "dvc.lock")
    for stage in ("causal", "distill", "engine", "evaluate"):
        run_stage(workspace, stage)
    with flows.start_run(workspace, NAMES[1]).open() as run:
        flows.retrain(workspace, "causal", workspace, run)


def test_an_engine_that_a_run_replaced_can_be_played_and_compared_by_name(root, rerun, cli):
    old, new = (row["name"] for row in json.loads(cli("engines", "--json", "--workspace", root)))
    assert (old[:-9], new[:-9]) == ("arena-smoke", "arena-smoke-causal.rate=0.004")
    assert tree_hash(find_engine(Path(new), root)) == tree_hash(root / "engine")
    assert Engine.load(find_engine(Path("arena-smoke"), root), backend="torch").size == (64, 48)
    compared = json.loads(cli("compare", old, new, "--json", "--workspace", root))
    assert compared["parameters"]["causal.rate"] == [0.006, 0.004]


def test_ui_compares_two_runs_as_the_docs_say_lets_no_stranger_in_and_ends_with_a_kill(root, rerun, spawn, page):
    process = spawn("ui", "--workspace", root, "--mlflow-port", 0, "--prefect-port", 0)
    try:
        table, flows = (process.stdout.readline().split()[1] for _ in range(2))
        family, servers = psutil.Process(process.pid).children(recursive=True), {urlsplit(table)[1], urlsplit(flows)[1]}
        page.route(
            lambda url: urlsplit(url).netloc.rpartition("@")[2] not in {*servers, ""}, lambda route: route.abort()
        )
        page.set_viewport_size({"width": 2200, "height": 1200})
        mlflow, password = table.partition("#")[0], password_for("mlflow", urlsplit(table).port).read_text()
        page.goto(mlflow.replace("//", f"//any:{quote(password)}@") + "health")
        page.goto(table)
        expect(page.get_by_role("columnheader", name="student/display/hits_land").first).to_be_visible()
        for name in NAMES:
            row = page.get_by_role("row").filter(has=page.get_by_text(name, exact=True))
            assert row.get_by_text(name, exact=True).evaluate(IS_WHOLE)
            row.get_by_role("checkbox").first.check()
        page.get_by_role("button", name="Compare").click()
        page.get_by_role("link", name="causal/loss").first.click()
        for name in NAMES:
            expect(page.get_by_text(f"{name} (causal/loss)", exact=True)).to_be_visible()
        expect(page.locator(".scatterlayer .js-line").nth(1)).to_be_attached()
        run = runs_of(root)["evaluate"].info
        page.goto(f"{mlflow}#/experiments/{run.experiment_id}/runs/{run.run_id}/artifacts/report.html")
        assert page.frame_locator("iframe").locator("video").first.evaluate(PLAYS) == 528

        search = partial(httpx.post, f"{mlflow}api/2.0/mlflow/experiments/search", json={"max_results": 1})
        assert [search(auth=auth).status_code for auth in (None, ("any", "wrong"), ("any", password))] == [
            401,
            401,
            200,
        ]
        assert search(auth=("any", password), headers={"Origin": flows.removesuffix("/flows")}).status_code == 403
        with sqlite3.connect(root / ".prefect/prefect.db") as database:
            links = " ".join(data for (data,) in database.execute("select data from artifact"))
        assert set(re.findall(r"(http://[^#]*)#", links)) == {mlflow}

        stranger = httpx.post(
            f"{flows.removesuffix('flows')}api/flows/filter", headers={"Origin": "https://example.org"}
        )
        assert stranger.status_code == 401 and "access-control-allow-origin" not in stranger.headers
        page.goto(flows)
        page.locator("input[type=password]").fill(password_for("prefect", urlsplit(flows).port).read_text())
        page.keyboard.press("Enter")
        expect(page.get_by_text("wantofight-evaluate").first).to_be_visible()
    finally:
        process.kill()
        process.communicate()
    assert [member for member in psutil.wait_procs(family, 60)[1] if member.status() != psutil.STATUS_ZOMBIE] == []

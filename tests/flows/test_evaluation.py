"""`ablate`, `evaluate`, `compare` and `ui`, through the installed command."""

import json
import re
import shutil
import signal
import socket
import sqlite3
from functools import partial
from pathlib import Path
from typing import get_args
from urllib.parse import quote, urlsplit

import httpx
import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from wantofight import Engine
from wantofight.episodes.stored import tree_hash
from wantofight.evaluation.config import ProtocolKind
from wantofight.evaluation.reports.page import write_page
from wantofight.evaluation.stats.results import Results
from wantofight.flows.tracking.engines import find_engine
from wantofight.flows.workspace.environment import password_for
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.bundle import Bundle

pytestmark = pytest.mark.slow

VARIANTS = ["full", "no_association", "no_gate", "no_curriculum", "paper_association"]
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
    return smoke_copy()


@pytest.fixture(scope="module")
def ablated(root, command):
    return json.loads(command("ablate", "--workspace", root, "--set", "sessions.count=0", "--json"))


@pytest.fixture(scope="module")
def evaluated(root, ablated, command):
    # The edit must not be taken for the engine's own value.
    Workspace.prepare(root, settings=["causal.steps=99"])
    return json.loads(command("evaluate", "--workspace", root, "--set", "sessions.count=0", "--json"))


def runs_of(root):
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("wantofight").experiment_id])
    return {run.info.run_name.removeprefix("arena-smoke-"): run for run in runs}


def test_each_variant_is_trained_for_equal_steps_on_the_same_data_and_codec(root, ablated):
    assert (list(ablated["figures"]), ablated["seeds"]) == (VARIANTS, [0])
    engines = [root / "engine", *(root / f"work/ablations/{name}-0/engine" for name in VARIANTS[1:])]
    assert len({tree_hash(engine / "transformer.safetensors") for engine in engines}) == 5
    assert len({tree_hash(engine / "codec.safetensors") for engine in engines}) == 1
    assert not Bundle.open(engines[2]).header.transformer.gate
    runs = [runs_of(root)[f"{name}-0"].data for name in VARIANTS]
    tags = ("game", "profile", "dataset_version", "suite_version", "code_version")
    assert len({(run.params["causal.steps"], *(run.tags[name] for name in tags)) for run in runs}) == 1
    page = (root / "report/ablations/report.html").read_text()
    assert "are not KOF's" in page and "0.57" in page


def test_evaluate_scores_every_subject_with_intervals_and_names_what_is_missing(root, evaluated):
    figures, run = evaluated["figures"], runs_of(root)["evaluate"]
    for subject in ("floor", "teacher", "student", "codec"):
        for name in ("psnr", "fidelity/ssim/contact", "binding/reader/chase"):
            figure = figures[subject][name]
            assert figure["low"] <= figure["value"] == run.data.metrics[f"{subject}/{name}"] <= figure["high"]
    assert figures["student"]["fidelity/ssim"]["sequences"] == 18
    assert evaluated["gains"]["floor"]["fidelity/ssim"]["high"] < 0
    assert evaluated["parameters"]["engine.backend"] == "onnx"
    assert set(evaluated["unavailable"]) == {
        "fidelity/lpips",
        "fidelity/dino",
        "binding/vision",
        "throw",
        "feint",
        "clock",
    }
    assert any("distrust" in warning for warning in evaluated["warnings"])
    assert run.data.params["causal.steps"] == "6"
    assert run.data.tags["suite_version"] == runs_of(root)["full-0"].data.tags["suite_version"]


def test_the_report_stands_alone_plays_its_videos_and_doubts_an_untrained_judge(evaluated, page, tmp_path):
    shutil.copy(evaluated["report"], tmp_path)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [video.evaluate(PLAYS) for video in page.locator("video").all()] == [528] * 21
    expect(page.locator(".verdict")).to_contain_text("frozen first frame")
    expect(page.locator(".doubt").first).to_contain_text("distrust")
    expect(page.locator(".summary").last).to_contain_text("The judge fails on the real game")
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


def test_a_users_text_stays_text_in_the_report(root, evaluated, page, tmp_path):
    results, text = Results.of(root / "report/full"), "<img src=x>{{ 1 + 1 }}"
    write_page(tmp_path / "page.html", "name", results.model_copy(update={"unavailable": {"long": text}}), [], [])
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_text(text)).to_be_visible()


def test_compare_shows_what_differs_and_pairs_the_sequences(root, evaluated, ablated, cli):
    folder = str(root / "report/ablations/full-0")
    names = folder, "arena-smoke-no_gate-0", "arena-smoke-full-0", evaluated["mlflow_run"][:10]
    compared = json.loads(cli("compare", *names, "--workspace", root, "--json"))
    assert compared["parameters"] == {
        "transformer.gate": [True, False, True, True],
        "engine.backend": ["torch", "torch", "torch", "onnx"],
    }
    change, none, rounding = (compared["differences"][name]["fidelity/ssim"] for name in names[1:])
    assert change["value"] == ablated["changes"]["no_gate"]["fidelity/ssim"]["value"] != 0
    assert (none["low"], none["high"], none["verdict"]) == (0, 0, "no clear change")
    assert abs(rounding["value"]) < 1e-3
    assert compared["differences"][names[1]]["binding/reader"]["verdict"] == "no verdict"
    assert re.search(r"fidelity/ssim .* \[[-+]0\.\d+, [-+]0\.\d+\]", cli("compare", *names, "--workspace", root))


def test_compare_refuses_other_suites_and_unknown_runs(root, evaluated, cli, tmp_path):
    other = shutil.copytree(root / "report/full", tmp_path / "other")
    version = evaluated["provenance"]["suite_version"]
    (other / "results.json").write_text((other / "results.json").read_text().replace(version, "another"))
    assert "different suites" in cli("compare", root / "report/full", other, fails=True)
    assert "arena-smoke-evaluate" in cli("compare", other, "' or 1=1", "--workspace", root, fails=True)
    assert "has no MLflow runs" in cli("compare", other, "abc", "--workspace", tmp_path, fails=True)
    assert "two or more" in cli("compare", other, fails=True)


def test_an_engine_of_another_game_is_refused(root, evaluated, cli, tmp_path):
    other = Workspace.prepare(tmp_path / "other", game="boxing").root
    assert "has another game, stage or cast" in cli("evaluate", "--engine", root, "--workspace", other, fails=True)
    assert "holds no engine" in cli("evaluate", "--workspace", tmp_path / "new", fails=True)
    assert not (tmp_path / "new").exists()


def test_scoring_at_another_size_stage_and_suite_leaves_the_workspace_at_its_own(tmp_path, command, page):
    few = "suite.traces=2", "suite.blows=0", "examples.frames=100", "evaluation.speed_frames=8", "game.stage=scrolling"
    Workspace.prepare(tmp_path, "smoke", settings=[*few, *(f"protocols.{kind}=0" for kind in get_args(ProtocolKind))])
    before, options = (tmp_path / "params.yaml").read_text(), ["--engine=shipped", "--set=suite.name=test", "--json"]
    scored = json.loads(command("evaluate", "--workspace", tmp_path, *options))
    assert scored["figures"]["student"]["swap_test"]["value"] == 1
    assert scored["figures"]["student"]["binding/reader/long"]["sequences"] == 1
    assert Path(scored["report"]) == tmp_path / "report/full/report.html"
    assert scored["parameters"]["suite.name"] == "test" and (tmp_path / "params.yaml").read_text() == before
    page.goto(Path(scored["report"]).as_uri())
    assert [image.evaluate("image => image.naturalWidth > 0") for image in page.locator("img").all()] == [True] * 4


@pytest.fixture(scope="module")
def rerun(root, evaluated, command):
    return json.loads(command("run", "--set=causal.steps=6", "--set=causal.rate=0.004", "--json", "--workspace", root))


def test_an_engine_that_a_run_replaced_can_be_played_and_compared_by_name(root, rerun, cli):
    cli("clean", "--workspace", root)
    old, new = (row["name"] for row in json.loads(cli("engines", "--json", "--workspace", root)))
    assert (old[:-9], new[:-9]) == ("arena-smoke", "arena-smoke-causal.rate=0.004")
    assert tree_hash(find_engine(Path(new), root)) == tree_hash(root / "engine")
    assert Engine.load(find_engine(Path("arena-smoke"), root)).size == (64, 48)
    compared = json.loads(cli("compare", old, new, "--json", "--workspace", root))
    assert compared["parameters"] == {"causal.rate": [0.006, 0.004]}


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
        expect(page.get_by_text("wantofight-ablate").first).to_be_visible()
    finally:
        process.kill()
        process.communicate()
    assert [member for member in psutil.wait_procs(family, 60)[1] if member.status() != psutil.STATUS_ZOMBIE] == []


def test_ui_says_when_a_server_that_is_named_does_not_answer(root, cli, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        assert "MLFLOW_TRACKING_URI does not answer" in cli("ui", "--workspace", root, fails=True)


def test_ui_names_a_port_that_is_taken(root, cli, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Try another --mlflow-port" in cli("ui", "--workspace", root, "--mlflow-port", port, fails=True)

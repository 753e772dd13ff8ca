"""`ablate`, `evaluate`, `compare` and `ui`, through the installed command."""

import json
import re
import shutil
import signal
import socket
from urllib.parse import urlsplit

import psutil
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect

from wantofight import Engine
from wantofight.episodes.stored import tree_hash
from wantofight.evaluation.page import write_page
from wantofight.evaluation.results import Results
from wantofight.flows.workspace import Workspace

VARIANTS = ["full", "no_association", "no_gate", "no_curriculum", "paper_association"]
PLAYS = (
    "async v => { await v.play(); await new Promise(done => v.ontimeupdate = done); v.pause(); return v.videoWidth }"
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return Workspace.prepare(tmp_path_factory.mktemp("scored") / "my workspace", "smoke").root


@pytest.fixture(scope="module")
def ablated(root, command):
    return json.loads(command("ablate", "--workspace", root, "--json"))


@pytest.fixture(scope="module")
def evaluated(root, ablated, command):
    # The edit must not be taken for the engine's own value.
    return json.loads(command("evaluate", "--workspace", root, "--set", "causal.steps=99", "--json"))


def runs_of(root):
    client = MlflowClient(f"sqlite:///{root}/mlflow.db")
    runs = client.search_runs([client.get_experiment_by_name("wantofight").experiment_id])
    return {run.info.run_name.removeprefix("arena-smoke-"): run for run in runs}


def test_each_variant_is_trained_for_equal_steps_on_the_same_data_and_codec(root, ablated):
    assert (list(ablated["figures"]), ablated["seeds"]) == (VARIANTS, [0])
    engines = [root / "engine", *(root / f"work/ablations/{name}-0/engine" for name in VARIANTS[1:])]
    assert len({tree_hash(own / "transformer.safetensors") for own in engines}) == 5
    assert len({tree_hash(own / "codec.safetensors") for own in engines}) == 1
    assert not Engine.load(engines[2]).bundle.streamer.transformer.config.gate
    runs = [runs_of(root)[f"{name}-0"].data for name in VARIANTS]
    tags = ("game", "profile", "dataset_version", "suite_version", "code_version")
    assert len({(run.params["causal.steps"], *(run.tags[name] for name in tags)) for run in runs}) == 1
    page = (root / "report/ablations/report.html").read_text()
    assert "are not KOF's" in page and "0.57" in page


def test_evaluate_scores_every_subject_with_intervals_and_names_what_is_missing(root, evaluated):
    figures, run = evaluated["figures"], runs_of(root)["evaluate"]
    for subject in ("floor", "teacher", "student", "codec"):
        for name in ("psnr", "fidelity/ssim/contact", "fidelity/dino/basic", "binding/reader/chase"):
            own = figures[subject][name]
            assert own["low"] <= own["value"] == run.data.metrics[f"{subject}/{name}"] <= own["high"]
    assert figures["student"]["fidelity/ssim"]["sequences"] == 18
    assert evaluated["gains"]["floor"]["fidelity/ssim"]["high"] < 0
    assert set(evaluated["unavailable"]) == {"fidelity/lpips", "binding/vision"}
    assert run.data.params["causal.steps"] == "6"
    assert run.data.tags["suite_version"] == runs_of(root)["full-0"].data.tags["suite_version"]


def test_the_report_stands_alone_plays_its_videos_and_doubts_an_untrained_judge(evaluated, page, tmp_path):
    shutil.copy(evaluated["report"], tmp_path)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [video.evaluate(PLAYS) for video in page.locator("video").all()] == [512] * 20
    assert all(image.evaluate("image => image.naturalWidth") for image in page.locator("img").all())
    assert page.locator("img").count() == 5
    expect(page.locator(".doubt")).to_contain_text("distrust")
    assert [url for url in asked if not url.startswith("data:")] == [page.url]


def test_a_users_text_stays_text_in_the_report(root, evaluated, page, tmp_path):
    results, text = Results.of(root / "report/full"), "<img src=x>{{ 1 + 1 }}"
    write_page(tmp_path / "page.html", results.model_copy(update={"unavailable": {"long": text}}), [], [])
    page.goto((tmp_path / "page.html").as_uri())
    expect(page.get_by_text(text)).to_be_visible()


def test_compare_shows_what_differs_and_pairs_the_sequences(root, evaluated, ablated, cli):
    names = evaluated["mlflow_run"][:10], "arena-smoke-no_gate-0", str(root / "report/ablations/full-0")
    compared = json.loads(cli("compare", *names, "--workspace", root, "--json"))
    assert compared["parameters"] == {"transformer.gate": [True, False, True]}
    change, none = (compared["differences"][name]["fidelity/ssim"] for name in names[1:])
    assert change["value"] == ablated["changes"]["no_gate"]["fidelity/ssim"]["value"] != 0
    assert (none["low"], none["high"], none["verdict"]) == (0, 0, "no clear change")
    assert re.search(r"fidelity/ssim .* \[[-+]0\.\d+, [-+]0\.\d+\]", cli("compare", *names, "--workspace", root))


def test_compare_refuses_other_suites_and_unknown_runs(root, evaluated, cli, tmp_path):
    other = shutil.copytree(root / "report/full", tmp_path / "other")
    version = evaluated["provenance"]["suite_version"]
    (other / "results.json").write_text((other / "results.json").read_text().replace(version, "another"))
    assert "different suites" in cli("compare", root / "report/full", other, fails=True)
    assert "arena-smoke-evaluate" in cli("compare", other, "' or 1=1", "--workspace", root, fails=True)
    assert "has no MLflow runs" in cli("compare", other, "abc", "--workspace", tmp_path, fails=True)
    assert "two or more" in cli("compare", other, fails=True)


def test_an_engine_of_another_size_is_refused(root, evaluated, cli, tmp_path):
    Workspace.prepare(tmp_path, settings=["game.size=[128,96]"])
    assert "draws arena at 64x48" in cli("evaluate", "--engine", root, "--workspace", tmp_path, fails=True)
    assert "holds no engine" in cli("evaluate", "--workspace", tmp_path / "new", fails=True)
    assert not (tmp_path / "new").exists()


def test_ui_overlays_two_runs_plays_a_report_and_leaves_no_process(root, evaluated, spawn, page):
    process = spawn("ui", "--workspace", root, "--mlflow-port", 0, "--prefect-port", 0)
    try:
        table, flows = (process.stdout.readline().split()[1] for _ in range(2))
        family, servers = psutil.Process(process.pid).children(recursive=True), {urlsplit(table)[1], urlsplit(flows)[1]}
        page.route(lambda url: urlsplit(url).netloc not in {*servers, ""}, lambda route: route.abort())
        page.goto(table)
        expect(page.get_by_text("arena-smoke-no_gate-0").first).to_be_visible()
        one, other = (runs_of(root)[name].info for name in ("full-0", "no_gate-0"))
        mlflow, metric = table.partition("#")[0], "student/drift/whole/by_second"
        query = {"runs": [one.run_id, other.run_id], "experiments": [one.experiment_id], "metric": metric}
        query |= {"plot_metric_keys": [metric]}
        page.goto(
            f"{mlflow}#/metric?{'&'.join(f'{name}={json.dumps(value)}' for name, value in query.items())}&x_axis=step"
        )
        for name in ("full-0", "no_gate-0"):
            expect(page.get_by_text(f"arena-smoke-{name} ({metric})")).to_be_visible()
        expect(page.locator(".scatterlayer .js-line").nth(1)).to_be_attached()
        page.goto(f"{mlflow}#/experiments/{one.experiment_id}/runs/{one.run_id}/artifacts/report.html")
        assert page.frame_locator("iframe").locator("video").first.evaluate(PLAYS) == 512
        page.goto(flows)
        expect(page.get_by_text("wantofight-ablate").first).to_be_visible()
    finally:
        process.send_signal(signal.SIGTERM)
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert [own for own in family if own.is_running() and own.status() != psutil.STATUS_ZOMBIE] == []


def test_ui_names_a_port_that_is_taken(root, spawn):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = spawn("ui", "--workspace", root, "--mlflow-port", taken.getsockname()[1])
        assert "Try another --mlflow-port" in process.communicate()[1]

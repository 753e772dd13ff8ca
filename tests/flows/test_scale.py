"""The `paper` profile on tiny random checkpoints, and training on two processes."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import torch
from torch.distributed.run import parse_args
from torch.testing import assert_close

from wantofight import Engine, WanToFightError
from wantofight.episodes.dataset import Manifest
from wantofight.evaluation.benchmarks.memory import step_memory
from wantofight.flows.diagnostics.benchmark import failed_checks
from wantofight.flows.diagnostics.estimates import shape_of, stage_objectives
from wantofight.flows.stages.cluster import torchrun_command
from wantofight.flows.stages.context import Context
from wantofight.flows.stages.encoding import load_codec
from wantofight.flows.stages.metrics_file import MetricsFile
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.params import TEMPLATES
from wantofight.flows.workspace.processes import stop_family
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.weights import load_tensors, save_tensors
from wantofight.training.checkpoints import sharded_checkpoints
from wantofight.training.latent_clips import LatentClips
from wantofight.training.latents import LatentIndex
from wantofight.training.rng import BatchRng

OUTPUTS = {
    "bidirectional": paths.BIDIRECTIONAL,
    "causal": paths.TEACHER,
    "distill": paths.STUDENT,
    "decoder": paths.PRUNED_CODEC,
}
SHORT = [
    "recordings={minutes: 0.1, episode_frames: 72}",
    "policy.steps=10",
    "playback.minutes={single: 0.05, both: 0.05, full: 0.05}",
    "playback.episode_frames={single: 72, both: 72, full: 72}",
    *(f"{stage}.{setting}" for stage in OUTPUTS for setting in ("steps=3", "batch=4", "rate=0.01")),
    "distill.critic_updates=2",
    "distill.critic_rate=0.01",
    "causal.optimizer=muon",
    "suite.traces=2",
    "suite.blows=0",
    "suite.matches=0",
    "examples.frames=100",
    "reader.steps=1",
    "evaluation={teacher_steps: 2, speed_frames: 8, video_traces: 1, drift_seconds: 2}",
    "cluster.processes=2",
    "cluster.precision=float32",
    "cluster.checkpoint_minutes=0",
]
ALONE = ["cluster.processes=null", "cluster.recompute=false", "cluster.micro_batch=null"]


@pytest.fixture(scope="module", autouse=True)
def on_loopback():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        yield


@pytest.fixture(scope="module")
def paper(tmp_path_factory, tiny_wan):
    """In this process, which spares importing Wan's libraries for each stage. test_pipeline.py has the flow."""
    root = tmp_path_factory.mktemp("paper") / "my workspace"
    workspace = Workspace.prepare(root, "paper", settings=[*tiny_wan.settings, *SHORT])
    for stage in workspace.default_stages():
        run_stage(workspace, stage)
        # DVC would ask for each of these.
        for entry in (entry for kind in ("outs", "metrics") for entry in workspace.stage(stage).get(kind, ())):
            assert (root / (entry if isinstance(entry, str) else next(iter(entry)))).exists(), entry
    return root, json.loads((root / paths.SCORES).read_text())


@pytest.fixture
def copy(paper, tmp_path):
    """The trained workspace with other settings, and with no checkpoints."""

    def make(*settings, name="copy"):
        skipped = shutil.ignore_patterns(".dvc", ".prefect", "ml*", *(f"{stage}-*" for stage in OUTPUTS))
        return Workspace.prepare(shutil.copytree(paper[0], tmp_path / name, ignore=skipped), settings=settings)

    return make


def losses(workspace, stage):
    return MetricsFile(workspace.work_folder(stage)).read()


@pytest.mark.slow
def test_the_whole_graph_runs_and_its_engine_needs_no_checkpoint(paper, random_keys, tmp_path):
    root, report = paper
    assert set(report["scores"]) >= {"teacher", "student", "codec"}
    engine = Engine.load(shutil.copytree(root / "engine", tmp_path / "bundle"))
    frames = [engine.start(engine.starts[0]).step(random_keys(8, seed=seed)) for seed in range(2)]
    assert frames[0].shape == (8, 48, 64, 3) and not np.array_equal(*frames)
    assert engine.backend == "torch" and engine.bundle.header.codec.decoder_hidden == 4
    assert torch.equal(
        *(load_tensors(root / file)["prompt"].float() for file in ("engine/transformer.safetensors", paths.BACKBONE))
    )


@pytest.mark.slow
def test_each_clip_is_encoded_from_its_own_first_frame(paper):
    workspace = Workspace.open(paper[0])
    root, index = workspace.root, LatentIndex.read(workspace.root / paths.LATENTS)
    episode = Manifest.read(root / paths.DATASET).episodes(root)[0]
    clips = LatentClips(
        index.model_copy(update={"episodes": index.episodes[:1]}), root, load_tensors(root / paths.IDENTITIES)
    )
    codec = load_codec(Context(root, workspace.params(), root), paths.CODEC)
    expected = {
        episode.keys()[first : first + 16].tobytes(): codec.encode(
            torch.from_numpy(episode.frames(first, first + 17))[None]
        )[0]
        for first in (0, 32)
    }
    batch = clips.sample(BatchRng(0, "", 0, range(8), torch.device("cpu")), 2)
    assert {keys.numpy().tobytes() for keys in batch.keys[:, -16:]} == set(expected)
    for latents, keys in zip(batch.latents, batch.keys[:, -16:], strict=True):
        assert_close(latents, expected[keys.numpy().tobytes()], atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("stage", OUTPUTS)
@pytest.mark.slow
def test_two_processes_that_accumulate_and_recompute_equal_one(paper, copy, stage):
    alone, two = copy(*ALONE), Workspace.open(paper[0])
    run_stage(alone, stage)
    assert list(sharded_checkpoints(two.work_folder(stage))) == [3]
    assert len(losses(alone, stage)) == 6
    assert losses(two, stage) == pytest.approx(losses(alone, stage), rel=1e-3)
    weights, expected = (
        torch.cat([*map(torch.flatten, load_tensors(workspace.root / OUTPUTS[stage]).values())])
        for workspace in (two, alone)
    )
    assert (weights - expected).abs().mean() < 2e-6


@pytest.mark.release
def test_a_killed_run_resumes_on_another_number_of_processes(copy, spawn):
    straight, broken = copy(*ALONE, "causal.steps=30", name="straight"), copy("causal.steps=30")
    run_stage(straight, "causal")
    done, work = 0, broken.work_folder("causal")
    for processes in (2, 1):
        process = spawn("stage", "causal", "--workspace", broken.root, "--set", f"cluster.processes={processes}")
        while max(sharded_checkpoints(work), default=0) < done + 2:
            assert process.poll() is None, process.communicate()[1]
            time.sleep(0.02)
        family = psutil.Process(process.pid)
        for member in family.children(recursive=True):
            member.send_signal(signal.SIGKILL)
        stop_family(family)
        done = max(sharded_checkpoints(work))
    assert 4 <= done < 30
    (work / "metrics.jsonl").unlink()
    run_stage(Workspace.prepare(broken.root, settings=ALONE), "causal")
    expected = {key: value for key, value in losses(straight, "causal").items() if key[1] > done}
    assert losses(broken, "causal") == pytest.approx(expected, rel=2e-3)


@pytest.mark.release
def test_bfloat16_stays_near_float32_and_the_light_decoder_learns(paper, copy):
    workspace = copy("cluster.precision=bfloat16", "decoder.kind=light", "decoder.steps=20", "decoder.batch=2")
    for stage in ("bidirectional", "decoder", "engine"):
        run_stage(workspace, stage)
    expected = losses(Workspace.open(paper[0]), "bidirectional")
    assert expected != losses(workspace, "bidirectional") == pytest.approx(expected, rel=0.03)
    assert losses(workspace, "decoder")["loss", 20] < 0.8 * losses(workspace, "decoder")["loss", 1]
    assert Engine.load(workspace.root).bundle.header.codec.kind == "wan_light"


@pytest.mark.slow
def test_a_loss_that_is_not_finite_stops_every_process_and_keeps_the_checkpoint(copy, capfd):
    workspace = copy("bidirectional.steps=6")
    index = LatentIndex.read(workspace.root / paths.LATENTS)
    # The curriculum reaches these in its fifth step.
    for entry in index.episodes:
        if (entry.curriculum, entry.split) == ("full", "train"):
            path = workspace.root / index.folder / entry.file
            save_tensors(path, load_tensors(path) | {"motion": load_tensors(path)["motion"] * torch.inf})
    with pytest.raises(WanToFightError, match="A process of stage bidirectional failed"):
        run_stage(workspace, "bidirectional")
    assert "Training diverged" in capfd.readouterr().err
    assert list(sharded_checkpoints(workspace.work_folder("bidirectional"))) == [4]


def test_several_nodes_go_through_the_launcher(tiny_wan, tmp_path):
    settings = "cluster.nodes=2", "cluster.launcher=[srun, -N, 2]", "cluster.rendezvous=first:29500"
    command = torchrun_command(tiny_wan.params(*settings).cluster, tmp_path, "causal", "job")
    assert command[:4] == ["srun", "-N", "2", sys.executable]
    parsed = parse_args(command[6:])
    assert (parsed.nnodes, parsed.nproc_per_node, parsed.rdzv_endpoint) == ("2", "8", "first:29500")


def test_doctor_counts_a_profile_s_memory_before_it_runs(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("wantofight.flows.diagnostics.estimates.memory_of", lambda device: 1e9)
    cli("doctor", "--profile", "smoke", "--workspace", tmp_path, "--json", fails=True)
    memory, storage = json.loads(capsys.readouterr().out)[-2:]
    assert not memory["passed"] and "counted on fake tensors" in memory["finding"] and storage["passed"]
    assert list(tmp_path.iterdir()) == []


def test_counted_memory_follows_the_weights_the_micro_batch_and_recomputing(tiny_wan):
    def memory(*settings):
        params = tiny_wan.params("transformer.blocks=4", "cluster.recompute=false", *settings)
        return step_memory(stage_objectives(params, 1)["bidirectional"], params.cluster)

    one, weights = memory(), shape_of(tiny_wan.params("transformer.blocks=4")).new_transformer()
    # Each parameter, its gradient and AdamW's two moments.
    expected = 16 * sum(map(torch.numel, weights.parameters())) + weights.prompt.nbytes
    assert one.state == pytest.approx(expected, rel=0.01)
    assert memory("cluster.recompute=true").activations < 0.6 * one.activations
    assert 2 * one.activations < memory("cluster.micro_batch=8").activations < 8 * one.activations


@pytest.mark.release
def test_the_gpu_command_runs_without_the_heavy_libraries(tiny_wan, tmp_path):
    absent = ["cv2", "pyarrow", "av", "duckdb", "prefect", "dvc", "mlflow", "psutil", "transformers", "peft", "scipy"]
    # Compiling is tested with the fast path. A GPU tells its own memory, where the CPU asks psutil.
    (tmp_path / "sitecustomize.py").write_text(
        f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
        "import torch; torch.nn.Module.compile = lambda *_, **__: None\n"
        "from wantofight.flows.diagnostics import estimates; estimates.memory_of = lambda device: 1e12"
    )
    settings = [part for setting in tiny_wan.settings for part in ("--set", setting)]
    variables = {"PYTHON": sys.executable, "PYTHONPATH": str(tmp_path)}
    command = [TEMPLATES / ".ci/gpu", "--chunks", "2", "--json", *settings]
    report = json.loads(subprocess.check_output(command, env=os.environ | variables))
    rows = report["chunks"]
    assert list(rows) == ["diffusers", "plain_wan", "fast_wan", "fast_pruned", "fast_light", "fast_light_fp8"]
    # The median of two chunks is their mean, from which the rate follows.
    assert all(row["frames_per_second"] == pytest.approx(8000 / row["median_chunk_ms"]) for row in rows.values())
    assert rows["fast_light"]["error"] < 0.005 < rows["fast_light_fp8"]["error"]
    assert {name: row["clips"] for name, row in report["training"].items()} == dict.fromkeys(OUTPUTS, 1)


def test_bench_fails_a_fast_path_that_draws_something_else(cli, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "compile", lambda module, **_: module.register_forward_hook(halve))

    def halve(module, inputs, output):
        return output / 2 if torch.is_tensor(output) else output

    assert "differ from the plain path" in cli("bench", "--profile", "smoke", "--chunks", 1, fails=True)
    assert "no row 'fast_wan'" in cli("bench", "--profile", "smoke", "--only", "fast_wan", fails=True)


def test_fp8_may_be_less_exact_and_may_not_be_nan():
    rows = {"fast": 0.2, "fast_fp8": 0.2, "nan_fp8": float("nan"), "good": 0.01}
    assert failed_checks({name: {"error": error} for name, error in rows.items()}) == ["fast", "nan_fp8"]

from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from wantofight import WanToFightError
from wantofight.evaluation.benchmarks.chunks import Shape
from wantofight.evaluation.benchmarks.steps import RandomClips
from wantofight.evaluation.judges.examples import Examples, render_examples
from wantofight.evaluation.judges.training import ReaderTraining, new_reader
from wantofight.models.weights import load_tensors
from wantofight.training.checkpoints import CHECKPOINT_FILE
from wantofight.training.codecs.blocks.fitting import BlockFitting
from wantofight.training.codecs.pruning import shrink_decoder
from wantofight.training.codecs.tuning import DecoderTuning
from wantofight.training.denoising import Bidirectional, Causal
from wantofight.training.distillation import Distillation
from wantofight.training.loop import train
from wantofight.training.optimizers import Optimizer, orthogonalise
from wantofight.training.strategy import PLAIN, Strategy

SIZE = (64, 48)
STAGES = ["codec", "bidirectional", "causal", "distill", "decoder"]
BLOCKS = ["codec_model.kind=blocks", "causal.paired=true", "causal.context_noise=0.5", "causal.pure_noise=0.6"]
BLOCKS += ["sampler.levels=[1.0, 0.7, 0.2, 0.1]", "sampler.cached_step=2", "codec_model.width=32"]


@pytest.fixture
def objective(
    tmp_path, smoke_params, make_streamer, wan_streamer, arena, episodes, identities, frame_clips, latent_clips
):
    def reader(params, strategy):
        render_examples(arena, 100, tmp_path / "examples.npz")
        examples = Examples.load(tmp_path / "examples.npz")
        model = strategy.place(new_reader(examples, list(identities), params.reader.width))
        return ReaderTraining(model, examples, params.reader)

    def codec_stage(stage, params, streamer, strategy):
        codec, config = streamer.codec, getattr(params, stage)
        if stage == "codec":
            return BlockFitting(codec, frame_clips, config, 0, strategy)
        return DecoderTuning(shrink_decoder(codec, config), codec, frame_clips, config, 0, strategy)

    def make(stage, *settings, kind="blocks", strategy=None):
        strategy, short = strategy or Strategy(), (f"{stage}.steps=5", "distill.critic_updates=2")
        params = smoke_params(*short, *(() if kind == "layered" else BLOCKS), *settings)
        shape = ["codec_model.displays=3"] if kind == "displays" else []
        streamer = wan_streamer() if kind == "wan" else make_streamer(*shape, layered=kind == "layered")
        if stage in ("codec", "decoder"):
            return codec_stage(stage, params, streamer, strategy)
        if stage == "reader":
            return reader(params, strategy)
        model, clips = streamer.transformer, latent_clips
        if kind != "blocks":
            clips = RandomClips(Shape(SIZE, model.config, streamer.sampler, streamer.codec.config, (4, 12)))
        if stage == "distill":
            return Distillation(model, clips, params.distill, params.sampler, 0, strategy)
        return (Causal if stage == "causal" else Bidirectional)(strategy.place(model), clips, getattr(params, stage), 0)

    return make


def strategy_with(device="cpu", **changes):
    return Strategy(PLAIN.model_copy(update=changes), torch.device(device))


def anxious():
    return strategy_with(checkpoint_minutes=0)


def quiet(step, values):
    pass


def flat(tensors):
    return torch.cat([tensor.flatten() for tensor in tensors])


def same_weights(one, other):
    return all(map(torch.equal, one.trained.state_dict().values(), other.trained.state_dict().values()))


@pytest.mark.parametrize("stage", STAGES)
def test_resumed_training_equals_uninterrupted(tmp_path, objective, stage):
    def ctrl_c(step, values):
        if step == 3:
            raise KeyboardInterrupt

    straight, resumed, steps = objective(stage), objective(stage), []
    train(straight, tmp_path / "straight", quiet)
    assert not same_weights(straight, resumed)
    with pytest.raises(KeyboardInterrupt):
        train(objective(stage), tmp_path / "broken", ctrl_c, anxious())
    train(resumed, tmp_path / "broken", lambda step, _: steps.append(step))
    assert steps == [3, 4, 5]
    assert same_weights(straight, resumed)


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        *((stage, []) for stage in (*STAGES, "reader")),
        ("distill", ["distill.rollout_frames=49", "distill.frames=17"]),
    ],
)
def test_two_halves_give_the_gradient_of_the_whole_batch(tmp_path, objective, monkeypatch, stage, settings):
    def gradients(folder):
        taken = []
        monkeypatch.setattr(
            Optimizer, "descend_on", lambda optimizer, *_: taken.append(flat(p.grad for p in optimizer.parameters)) or 0
        )
        train(objective(stage, f"{stage}.steps=2", f"{stage}.batch=4", "causal.damage=1", *settings), folder, quiet)
        return taken

    halves = gradients(tmp_path / "halves")
    monkeypatch.setattr("wantofight.training.strategy.split", lambda batch: [range(batch)])
    assert halves[0].abs().max() > 1e-3
    torch.testing.assert_close(halves, gradients(tmp_path / "whole"), rtol=1e-3, atol=1e-4)


def test_the_codec_trains_on_latents_of_the_scale_that_play_has(tmp_path, objective):
    fitting = objective("codec", "codec.steps=30", "codec.batch=8")
    train(fitting, tmp_path, quiet)
    trained = float(fitting.codec.latent_scale)
    fitting.calibrate()
    assert trained == pytest.approx(float(fitting.codec.latent_scale), rel=0.15)


def test_orthogonalising_keeps_directions_and_evens_out_their_sizes():
    generator = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(24, 40, generator=generator), full_matrices=False)
    sizes = left.T @ orthogonalise((left * torch.logspace(0, -1.5, 24) @ right)[None])[0] @ right.T
    assert (sizes - sizes.diag().diag()).abs().max() < 1e-3
    assert (sizes.diag() - 1).abs().max() < 0.4


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, objective, fill_disk):
    filled = objective("causal")
    fill_disk(2)
    with pytest.raises(OSError, match="No space"):
        train(filled, tmp_path, quiet, anxious())
    assert load_tensors(tmp_path / CHECKPOINT_FILE)["done"] == 2
    assert not list(tmp_path.glob(".partial*"))


def test_divergence_stops_before_it_reaches_a_checkpoint(tmp_path, objective):
    broken = objective("causal")
    torch.nn.init.constant_(broken.model.tokens.head.bias, torch.inf)
    with pytest.raises(WanToFightError, match="diverged"):
        train(broken, tmp_path, quiet, anxious())
    assert not (tmp_path / CHECKPOINT_FILE).exists()


def test_distillation_trains_student_and_critic_and_leaves_the_teacher(tmp_path, objective, make_streamer):
    distillation, before = objective("distill"), make_streamer().transformer.tokens.head.weight
    train(distillation, tmp_path, quiet)
    assert torch.equal(distillation.teacher.tokens.head.weight, before)
    assert not torch.equal(distillation.student.tokens.head.weight, before)
    assert not torch.equal(distillation.critic.tokens.head.weight, before)


def test_the_student_is_pushed_only_where_critic_and_teacher_disagree(objective):
    distillation = objective("distill")
    clips = distillation.load(distillation.rng(0), 0)
    assert distillation.student_loss(clips, distillation.rng(0)) == 0
    with torch.no_grad():
        distillation.teacher.tokens.head.bias += 1
    distillation.student_loss(clips, distillation.rng(0)).backward()
    assert (distillation.student.tokens.head.bias.grad < 0).all()


def test_a_layered_student_differs_from_its_teacher_only_in_clips_that_lack_a_fighter(objective):
    def loss(lost):
        distillation = objective("distill", f"distill.lost={lost}", kind="layered")
        return distillation.student_loss(distillation.load(distillation.rng(0), 0), distillation.rng(0)).item()

    assert loss(1e-9) == pytest.approx(0, abs=1e-6) and loss(1) > 0.1


@pytest.mark.parametrize("shift", [1, 5])
def test_dmd_scores_from_its_noise_floor_to_its_ceiling_whatever_the_shift(
    smoke_params, make_streamer, latent_clips, shift
):
    params, teacher = smoke_params(), make_streamer(f"transformer.shift={shift}").transformer
    distillation = Distillation(teacher, latent_clips, params.distill, params.sampler, 0)
    _, levels = distillation._renoise(torch.zeros(500, 8, 1, 1, 1), distillation.rng(0, samples=range(500)))
    assert 0.2 <= levels.min() < 0.21 < 0.97 < levels.max() <= 0.98
    assert levels.median() == pytest.approx({1: 0.59, 5: 0.82}[shift], abs=0.02)


def test_the_curriculum_runs_from_one_player_to_full_matches(objective):
    assert [objective("bidirectional").lesson(step) for step in range(5)] == [
        "single",
        "single",
        "both",
        "both",
        "full",
    ]


def test_each_causal_chunk_has_its_own_level_and_the_first_frame_is_clean(objective):
    causal = objective("causal", "causal.frames=33")
    _, levels = causal.corrupt(torch.zeros(2, 9, 8, 6, 8), causal.rng(0))
    assert not levels[:, 0].any()
    assert torch.equal(levels[:, 1::2], levels[:, 2::2])
    assert len(levels[0].unique()) >= 5


def losses(folder, objective, stage, *settings, strategy=None, **options):
    logged = []
    made = objective(stage, *settings, strategy=strategy, **options)
    train(made, folder, lambda _, values: logged.extend(values.values()), strategy)
    return logged


@pytest.mark.parametrize("stage", ["causal", "distill", "decoder"])
def test_one_process_that_accumulates_recomputes_and_prefetches_equals_a_plain_one(tmp_path, objective, stage):
    class Prefetching(Strategy):
        _prefetches = True

    batch, thrifty = f"{stage}.batch=3", Prefetching(PLAIN.model_copy(update={"micro_batch": 2, "recompute": True}))
    expected = losses(tmp_path / "plain", objective, stage, batch)
    assert losses(tmp_path / "thrifty", objective, stage, batch, strategy=thrifty) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("kind", ["layered", "wan"])
def test_one_process_trains_in_bfloat16_near_float32(tmp_path, objective, kind):
    expected = losses(tmp_path / "wide", objective, "causal", kind=kind)
    narrow = losses(tmp_path / "narrow", objective, "causal", kind=kind, strategy=strategy_with(precision="bfloat16"))
    assert expected != narrow == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize(
    "setting", ["weight_decay=9", "warm_up=1", "decay=0.1", "clip=1e-9", "betas=[0.5, 0.99]", "betas=[0.9, 0.5]"]
)
def test_each_setting_of_the_optimiser_is_used(tmp_path, objective, setting):
    assert losses(tmp_path / "a", objective, "causal", "causal.warm_up=2") != losses(
        tmp_path / "b", objective, "causal", "causal.warm_up=2", f"causal.{setting}"
    )


@pytest.mark.parametrize(("minutes", "saved"), [(0.5, [1, 2, 3, 4, 5]), (2.5, [3, 5])])
def test_a_lone_process_saves_as_often_as_it_is_told(tmp_path, objective, monkeypatch, minutes, saved):
    strategy, clock, saves = strategy_with(checkpoint_minutes=minutes), SimpleNamespace(now=0), []
    monkeypatch.setattr("wantofight.training.loop.time", SimpleNamespace(monotonic=lambda: clock.now))
    strategy.save = lambda folder, state, done: saves.append(done)
    train(objective("causal"), tmp_path, lambda step, _: setattr(clock, "now", 60 * step), strategy)
    assert saves == saved


NOT_DETERMINISTIC_ON_CUDA = ("median", "cumsum", "_adaptive_avg_pool2d_backward", "histc", "bincount")
"""Of those that `torch.use_deterministic_algorithms` refuses, the ones that these networks could come to use."""


class SecondDevice(TorchDispatchMode):
    """Makes the meta device as strict as a GPU, and lets its values be read: they are all 1."""

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        name, options = function.overloadpacket.__name__, options or {}
        tensors = [leaf for leaf in tree_leaves((arguments, options)) if torch.is_tensor(leaf)]
        if not any(tensor.is_meta for tensor in tensors):
            return function(*arguments, **options)
        assert name not in NOT_DETERMINISTIC_ON_CUDA
        if name == "_local_scalar_dense":
            return 1.0
        if name == "_to_copy" and options.get("device") == torch.device("cpu"):
            return torch.ones(arguments[0].shape, dtype=options.get("dtype") or arguments[0].dtype)
        if name == "nonzero":
            return torch.zeros(1, arguments[0].ndim, dtype=torch.long, device="meta")
        # A GPU takes indices and single numbers from the host, and copies.
        checked = arguments[::2] if name.startswith(("index_put", "_index_put")) else arguments
        checked = arguments[:1] if name == "index" else () if name == "copy_" else checked
        left = [leaf.shape for leaf in tree_leaves(checked) if torch.is_tensor(leaf) and leaf.is_cpu and leaf.ndim]
        assert not left, f"{name} was given tensors on the CPU: {left}"
        return function(*arguments, **options)


@pytest.mark.parametrize(
    ("stage", "kind", "settings"),
    [
        *((stage, "blocks", []) for stage in STAGES),
        *((stage, "layered", []) for stage in STAGES[1:-1]),
        *((stage, "displays", ["causal.motion=0.5"]) for stage in STAGES),
        *((stage, "wan", []) for stage in STAGES[1:]),
        ("causal", "blocks", ["causal.damage=1"]),
        ("distill", "layered", ["distill.rollout_frames=49", "distill.frames=17"]),
        ("reader", "blocks", []),
    ],
)
def test_a_step_leaves_no_tensor_on_the_cpu(objective, stage, kind, settings):
    strategy = strategy_with("meta")
    with SecondDevice():
        made = objective(stage, "distill.critic_updates=1", *settings, kind=kind, strategy=strategy)
        for update in made.updates(1):
            strategy.backward(made, update, 1)
        if made.validation_batches:
            made.validation_loss(made.rng(0))
    assert all(weight.grad.is_meta for optimizer in made.optimizers.values() for weight in optimizer.parameters)


def test_the_second_device_refuses_a_tensor_that_was_left_behind():
    with SecondDevice(), pytest.raises(AssertionError, match="on the CPU"):
        torch.ones(2, 2, device="meta") @ torch.ones(2, 2)

import pytest
import torch

from wantofight import WanToFightError
from wantofight.evaluation.judges.examples import Examples, render_examples
from wantofight.evaluation.judges.teaching import Teaching, new_reader
from wantofight.models.codecs.sprites.codec import SpriteCodec
from wantofight.models.weights import load_tensors
from wantofight.training.checkpoints import CHECKPOINT_FILE
from wantofight.training.codecs.reconstruction import CodecFitting, DecoderTuning
from wantofight.training.codecs.sprites.fitting import SpriteFitting
from wantofight.training.codecs.sprites.pose_pairs import PosePairs
from wantofight.training.denoising import Bidirectional, Causal
from wantofight.training.distillation import Distillation
from wantofight.training.loop import train
from wantofight.training.optimizers import Optimizer, orthogonalise
from wantofight.training.strategy import Strategy

STAGES = ["codec", "bidirectional", "causal", "distill", "decoder"]
SPRITES = ["codec_model.kind=sprites", "codec_model.channels=120", "codec_model.sprite_size=[32,32]"]
BLOCKS = ["codec_model.kind=small", "causal.paired=true", "causal.context_noise=0.5", "causal.pure_noise=0.6"]


@pytest.fixture
def objective(tmp_path, smoke_params, make_streamer, arena, episodes, identities, frame_clips, latent_clips):
    def sprites(params):
        codec = SpriteCodec(params.codec_model, (64, 48))
        pairs = PosePairs(episodes, identities, codec.config, codec.size)
        return SpriteFitting("codec", codec, codec, pairs, params.codec, 0)

    def reader(params):
        render_examples(arena, 100, tmp_path / "examples.npz")
        examples = Examples.load(tmp_path / "examples.npz")
        return Teaching(new_reader(examples, list(identities), params.reader.width), examples, params.reader)

    def make(stage, *settings):
        params, streamer = (
            smoke_params(f"{stage}.steps=5", "distill.critic_updates=2", *BLOCKS, *settings),
            make_streamer(),
        )
        if params.codec_model.kind == "sprites":
            return sprites(params)
        return {
            "codec": lambda: CodecFitting(streamer.codec, frame_clips, params.codec, 0),
            "bidirectional": lambda: Bidirectional(streamer.transformer, latent_clips, params.bidirectional, 0),
            "causal": lambda: Causal(streamer.transformer, latent_clips, params.causal, 0),
            "distill": lambda: Distillation(streamer.transformer, latent_clips, params.distill, params.sampler, 0),
            "decoder": lambda: DecoderTuning(streamer.codec, frame_clips, params.decoder, 0),
            "reader": lambda: reader(params),
        }[stage]()

    return make


class Anxious(Strategy):
    checkpoint_seconds = 0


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
        train(objective(stage), tmp_path / "broken", ctrl_c, Anxious())
    train(resumed, tmp_path / "broken", lambda step, _: steps.append(step))
    assert steps == [3, 4, 5]
    assert same_weights(straight, resumed)


@pytest.mark.parametrize(
    ("stage", "settings"),
    [
        *((stage, []) for stage in (*STAGES, "reader")),
        ("codec", [*SPRITES, "transformer.patch=[1,1]"]),
        ("distill", ["distill.rollout_frames=49", "distill.frames=17"]),
    ],
)
def test_two_halves_give_the_gradient_of_the_whole_batch(tmp_path, objective, monkeypatch, stage, settings):
    def gradients(folder):
        taken = []
        monkeypatch.setattr(
            Optimizer, "descend_on", lambda own, *_: taken.append(flat(p.grad for p in own.parameters)) or 0
        )
        train(objective(stage, f"{stage}.steps=2", f"{stage}.batch=4", "causal.damage=1", *settings), folder, quiet)
        return taken

    halves = gradients(tmp_path / "halves")
    monkeypatch.setattr("wantofight.training.strategy.split", lambda batch, device: [range(batch)])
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
        train(filled, tmp_path, quiet, Anxious())
    assert load_tensors(tmp_path / CHECKPOINT_FILE)["done"] == 2
    assert not list(tmp_path.glob(".partial*"))


def test_divergence_stops_before_it_reaches_a_checkpoint(tmp_path, objective):
    broken = objective("causal")
    torch.nn.init.constant_(broken.model.head.bias, torch.inf)
    with pytest.raises(WanToFightError, match="diverged"):
        train(broken, tmp_path, quiet, Anxious())
    assert not (tmp_path / CHECKPOINT_FILE).exists()


def test_distillation_trains_student_and_critic_and_leaves_the_teacher(tmp_path, objective, make_streamer):
    distillation, before = objective("distill"), make_streamer().transformer.head.weight
    train(distillation, tmp_path, quiet)
    assert torch.equal(distillation.teacher.head.weight, before)
    assert not torch.equal(distillation.student.head.weight, before)
    assert not torch.equal(distillation.critic.head.weight, before)


def test_the_student_is_pushed_only_where_critic_and_teacher_disagree(objective):
    distillation = objective("distill")
    assert distillation.student_loss(distillation.rng(0)) == 0
    with torch.no_grad():
        distillation.teacher.head.bias += 1
    distillation.student_loss(distillation.rng(0)).backward()
    assert (distillation.student.head.bias.grad < 0).all()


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

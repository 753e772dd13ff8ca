import pytest
import torch
from torch.testing import assert_close

from wantofight import WanToFightError
from wantofight.evaluation.benchmarks.chunks import Shape
from wantofight.evaluation.benchmarks.steps import RandomClips
from wantofight.models.building import new_transformer
from wantofight.models.bundle import Bundle
from wantofight.models.layout import block_causal
from wantofight.models.packing import load_streamer
from wantofight.models.pretrained import adopt_backbone, read_backbone
from wantofight.models.streaming import Streamer
from wantofight.models.weights import load_tensors
from wantofight.training.adapters import merged, with_adapters
from wantofight.training.checkpoints import CHECKPOINT_FILE
from wantofight.training.clips import Clips
from wantofight.training.denoising import Bidirectional, Causal, denoise
from wantofight.training.distillation import Distillation
from wantofight.training.loop import train
from wantofight.training.rng import BatchRng
from wantofight.training.strategy import Strategy

STAGES = ("bidirectional", "causal", "distill")
SHORT = [f"{stage}.{value}" for stage in STAGES for value in ("steps=2", "batch=1", "rate=0.05", "frames=17")]
ONE_CARD = ["cluster.processes=null", "cluster.precision=float32", "distill.critic_updates=1", *SHORT]


def test_adapters_start_as_the_base_model_train_in_every_stage_and_merge_into_the_bundle(
    tiny_wan, wan_streamer, make_bundle, tmp_path
):
    params = tiny_wan.params("bidirectional.lora_rank=2", *ONE_CARD)
    model = new_transformer(params.transformer, params.codec_model, params.game.size, 12)
    adopt_backbone(model, backbone := read_backbone(str(tiny_wan.folder), "a fight", params.transformer, 16))
    data = RandomClips(Shape(params.game.size, params.transformer, params.sampler, params.codec_model, (4, 12)))
    clips, strategy = data.sample(BatchRng(0, "test", 0, range(1), torch.device("cpu")), 2), Strategy(params.cluster)

    def drawn(network):
        return denoise(network, clips, block_causal(2), clips.latents, torch.ones(1, 5)).clean.detach()

    base = drawn(model)
    assert torch.equal(drawn(with_adapters(model, 2)), base)

    for stage, objective in (("bidirectional", Bidirectional), ("causal", Causal)):
        before = drawn(model)
        train(objective(model, data, getattr(params, stage), 0), tmp_path / stage, lambda *_: None)
        assert not torch.allclose(drawn(model), before, atol=1e-3)
    distillation = Distillation(model, data, params.distill, params.sampler, 0, strategy)
    train(distillation, tmp_path / "distill", lambda *_: None, strategy)
    adapted = drawn(student := distillation.student)
    assert not torch.allclose(adapted, drawn(model), atol=1e-3)

    frozen = {name: weight for name, weight in model.state_dict(keep_vars=True).items() if not weight.requires_grad}
    assert {name.replace(".base_layer", "") for name in frozen} == backbone.keys()
    assert all(torch.equal(weight, backbone[name.replace(".base_layer", "")]) for name, weight in frozen.items())
    del frozen["prompt"]
    assert all(set(frozen.values()) <= set(network.parameters()) for network in (student, distillation.critic))
    assert not [name for name in load_tensors(tmp_path / "distill" / CHECKPOINT_FILE) if "base_layer" in name]

    plain = new_transformer(params.transformer, params.codec_model, params.game.size, 12)
    with_adapters(plain, 2).load_state_dict(student.state_dict())
    folder = make_bundle(Streamer(wan_streamer().codec, merged(plain), params.sampler))
    assert_close(drawn(load_streamer(Bundle.open(folder), torch.device("cpu")).transformer), adapted, atol=1e-4, rtol=0)


def test_wan_with_displays_starts_as_the_base_model_and_trains_their_head_in_full(tiny_wan):
    def adapted(displays):
        params = tiny_wan.params(f"codec_model.displays={displays}", *ONE_CARD)
        model = new_transformer(params.transformer, params.codec_model, params.game.size, 12)
        adopt_backbone(model, read_backbone(str(tiny_wan.folder), "a fight", params.transformer, 16))
        return with_adapters(model, 2)

    def drawn(model, latents):
        clips = Clips(latents, torch.ones(1, 16, 2, 8, dtype=torch.bool), torch.ones(1, 2, 4, 12))
        return denoise(model, clips, block_causal(2), latents, torch.ones(1, 5)).clean

    latents, model = torch.randn(1, 5, 17, 6, 8), adapted(3)
    assert_close(drawn(model, latents)[:, :, :16], drawn(adapted(0), latents[:, :, :16]))
    assert all(weight.requires_grad for weight in model.tokens.displays.parameters())


def test_adapters_are_refused_where_nothing_is_pretrained_or_weights_are_sharded(tiny_wan, smoke_params):
    for params in (tiny_wan.params, smoke_params):
        with pytest.raises(WanToFightError, match="lora_rank needs"):
            params("bidirectional.lora_rank=2")

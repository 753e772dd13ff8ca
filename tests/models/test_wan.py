"""Our Wan against diffusers' and transformers' own, on tiny random checkpoints."""

import shutil

import numpy as np
import pytest
import torch
from diffusers import WanImageToVideoPipeline, WanPipeline, WanTransformer3DModel
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoTokenizer, CLIPImageProcessorPil, CLIPVisionModel, UMT5EncoderModel

from wantofight import WanToFightError
from wantofight.episodes.frames import resize
from wantofight.flows.workspace.params import profile_params
from wantofight.models.codecs.wan.decoder import WanDecoder
from wantofight.models.codecs.wan.pruning import prune_into
from wantofight.models.config import cell_grid
from wantofight.models.identity import identity_tokens
from wantofight.models.keyboard import clip_key_windows
from wantofight.models.layout import bidirectional, block_causal, paired
from wantofight.models.pretrained import (
    adopt_backbone,
    convert_transformer,
    diffusers_config,
    encode_prompt,
    read_backbone,
)
from wantofight.models.tokens import PatchTokens, Prediction
from wantofight.models.transformer import Transformer, is_control
from wantofight.training.config import LoopConfig
from wantofight.training.optimizers import Optimizer


def transformer(config, size=(64, 48), identity_width=12, players=2):
    return Transformer(config, PatchTokens(config, 16, cell_grid(size, config.patch)), identity_width, players)


def pretrained(tiny_wan, *settings, players=2):
    params = tiny_wan.params(*settings)
    torch.manual_seed(0)
    model = transformer(params.transformer, players=players)
    adopt_backbone(model, read_backbone(str(tiny_wan.folder), "a fight", params.transformer, 16))
    return model


def inputs(layout=None, players=2):
    layout = layout or bidirectional(2)
    torch.manual_seed(1)
    length, windows = len(layout.times), clip_key_windows(torch.rand(2, 64, players, 8) < 0.3)[:, layout.times]
    return [torch.randn(2, length, 16, 6, 8), torch.rand(2, length), windows, torch.randn(2, players, 20, 12), layout]


@pytest.mark.parametrize("association", ["paper", "routed", "none"])
def test_at_step_0_it_equals_diffusers_whatever_the_keys(tiny_wan, association):
    model, (latents, levels, *rest) = pretrained(tiny_wan, f"transformer.association={association}"), inputs()
    timesteps = 1000 * levels.repeat_interleave(12, dim=1)
    velocity = tiny_wan.transformer(latents.transpose(1, 2), timesteps, model.prompt.expand(2, -1, -1)).sample
    expected = latents - levels[..., None, None, None] * velocity.transpose(1, 2)
    assert velocity.std() > 0.1
    assert_close(model(latents, levels, *rest).clean, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("association", ["paper", "routed", "none"])
def test_the_silent_modules_get_gradients_and_learn_at_their_own_rate(tiny_wan, association):
    model = pretrained(tiny_wan, f"transformer.association={association}")
    optimizer = Optimizer(
        model,
        LoopConfig(steps=1, batch=1, optimizer="adamw", rate=1e-3),
        boost=lambda name: 10 if is_control(name) else 1,
    )
    out, head = model.blocks[0].site.keys.attention.out.weight, model.tokens.head.weight.clone()
    model(*inputs()).clean.square().mean().backward()
    assert not out.any() and out.grad.any()
    optimizer.descend_on(0, 1)
    assert [change.abs().max().item() for change in (out, model.tokens.head.weight - head)] == pytest.approx(
        (1e-2, 1e-3), rel=0.01
    )
    model(*inputs()).clean.square().mean().backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


def test_at_full_size_every_tensor_maps_and_none_is_left_over():
    config = profile_params("paper").transformer
    with torch.device("meta"):
        reference = WanTransformer3DModel(**diffusers_config(config, 16))
        ours = transformer(config, (512, 384), 1280)
    assert reference.num_parameters() == 1_418_996_800
    shapes = {name: tensor.shape for name, tensor in convert_transformer(reference.state_dict()).items()}
    assert len(shapes) == len(reference.state_dict())
    assert shapes == {name: weight.shape for name, weight in ours.named_parameters() if not is_control(name)}
    assert sum(block.site is not None for block in ours.blocks) == 10


def test_wans_loss_is_the_error_of_its_velocity(wan_streamer):
    clean, noise, velocity = torch.randn(3, 2, 3, 4, 2, 2)
    levels = 0.05 + 0.9 * torch.rand(2, 3)
    level = levels[..., None, None, None]
    predicted = (1 - level) * clean + level * noise - level * velocity
    assert_close(
        wan_streamer().transformer.tokens.error(Prediction(predicted), clean, levels, None, 0),
        (velocity - noise + clean).square().mean(),
    )


def test_the_prompt_equals_the_pipelines(tiny_wan):
    tokenizer = AutoTokenizer.from_pretrained(tiny_wan.folder / "tokenizer")
    encoder = UMT5EncoderModel.from_pretrained(tiny_wan.folder / "text_encoder", dtype=torch.bfloat16)
    pipeline, prompt = WanPipeline(tokenizer, encoder, tiny_wan.vae, None), " a  fight\ngame "
    expected, _ = pipeline.encode_prompt(prompt, do_classifier_free_guidance=False, max_sequence_length=512)
    assert expected[0].any(dim=1).tolist() == [True] * 3 + [False] * 509
    assert_close(encode_prompt(str(tiny_wan.folder), prompt), expected.float(), atol=0.03, rtol=0.02)


def test_clips_tokens_equal_wan_i2vs(tiny_wan, arena):
    encoder = CLIPVisionModel.from_pretrained(tiny_wan.folder / "clip")
    pipeline = WanImageToVideoPipeline(None, None, tiny_wan.vae, None, CLIPImageProcessorPil(), encoder)
    tokens = identity_tokens(arena.portraits, tiny_wan.params().identity)["moss"]
    assert tokens.shape == (257, 12)
    assert_close(tokens, pipeline.encode_image(resize(arena.portraits["moss"], (224, 224)))[0], atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_codec_equals_diffusers_and_streams_what_it_decodes_whole(tiny_wan, wan_streamer, arena, random_keys):
    codec, vae = wan_streamer().codec, tiny_wan.vae
    frames = torch.from_numpy(np.stack([arena.render(arena.reset(seed).state, random_keys(24)) for seed in range(2)]))
    mean, deviation = (
        torch.tensor(values).view(-1, 1, 1, 1) for values in (vae.config.latents_mean, vae.config.latents_std)
    )
    expected = (vae.encode(frames.permute(0, 4, 1, 2, 3) / 127.5 - 1).latent_dist.mode() - mean) / deviation
    assert_close(codec.encode(frames), expected.transpose(1, 2), atol=1e-4, rtol=1e-4)

    latents = torch.randn(2, 7, 16, 6, 8)
    whole = (vae.decode(latents.transpose(1, 2) * deviation + mean).sample.permute(0, 2, 3, 4, 1) + 1) * 127.5
    history, parts = codec.begin(latents[:, :1]), [codec.decode(latents[:, :1])]
    shapes = [tensor.shape for tensor in history]
    for chunk in latents[:, 1:].split(2, dim=1):
        streamed, history = codec.stream(chunk, history)
        parts.append(streamed)
    assert whole.std(dim=1).mean() > 5
    assert (torch.cat(parts, dim=1) - whole).abs().max() < 0.51
    assert (codec.decode(latents) - whole).abs().max() < 0.51
    assert [tensor.shape for tensor in history] == shapes
    with pytest.raises(WanToFightError, match="got 8"):
        codec.encode(frames[:, :8])


@torch.no_grad()
def test_the_light_decoder_streams_what_it_decodes_whole(wan_streamer):
    codec, latents = wan_streamer("decoder.kind=light", shrunk=True).codec, torch.randn(2, 5, 16, 6, 8)
    first, history = codec.stream(latents[:, 1:3], codec.begin(latents[:, :1]))
    streamed = torch.cat([first, codec.stream(latents[:, 3:], history)[0]], dim=1)
    assert streamed.shape == (2, 16, 48, 64, 3)
    assert (streamed.int() - codec.decode(latents)[:, 1:]).abs().max() <= 1


@torch.no_grad()
def test_pruning_finds_a_small_decoder_that_is_hidden_among_weak_channels():
    torch.manual_seed(0)
    hidden, large, pruned = WanDecoder(16, 4), WanDecoder(16, 8), WanDecoder(16, 4)
    for narrow, wide in zip(hidden.parameters(), large.parameters(), strict=True):
        narrow += 0.1 * torch.rand_like(narrow)
        odd = [
            slice(None) if one == other else slice(1, None, 2)
            for one, other in zip(narrow.shape, wide.shape, strict=True)
        ]
        wide.mul_(0.01)[tuple(odd)] = narrow
    prune_into(pruned, large)
    assert_close(pruned.state_dict(), hidden.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("association", ["paper", "routed"])
def test_association_chains_over_three_players(tiny_wan, association):
    torch.manual_seed(0)
    model = transformer(tiny_wan.params(f"transformer.association={association}").transformer, players=3)
    before = model(*inputs(players=3)).clean
    for player in range(3):
        keys, portrait = inputs(players=3), inputs(players=3)
        keys[2][:, :, player] = 1 - keys[2][:, :, player]
        portrait[3][:, player] *= -1
        assert all((model(*changed).clean - before).abs().max() > 1e-3 for changed in (keys, portrait))
    remembered = inputs(players=3)
    remembered[3] = model.remember(remembered[3])
    assert_close(model(*remembered).clean, before)


@pytest.mark.parametrize("layout", [block_causal(5), paired(5)], ids=["block_causal", "paired"])
def test_attention_by_groups_equals_the_mask(wan_streamer, layout, monkeypatch):
    def run():
        model = wan_streamer().transformer
        clean = model(*inputs(layout)).clean
        return clean, torch.autograd.grad(clean.square().mean(), list(model.parameters()))

    masked = run()
    monkeypatch.setattr("wantofight.models.attention._MOST_MASKED_TOKENS", 0)
    assert_close(run(), masked, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("layout", [bidirectional(20), block_causal(20)], ids=["stage_1", "stage_2"])
def test_31000_tokens_make_no_tensor_of_tokens_by_tokens(tiny_wan, layout):
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            result = function(*arguments, **(options or {}))
            sizes.extend(leaf.numel() for leaf in torch.utils._pytree.tree_leaves(result) if torch.is_tensor(leaf))
            return result

    with torch._subclasses.FakeTensorMode(allow_non_fake_inputs=True):
        model = transformer(tiny_wan.params().transformer, (512, 384))
        conditioning = (
            torch.randn(1, 41, 16, 48, 64),
            torch.rand(1, 41),
            torch.rand(1, 41, 2, 8, 12),
            torch.rand(1, 2, 257, 12),
        )
        with Watch():
            model(*conditioning, layout).clean.sum().backward()
    assert 31_000 * 32 < max(sizes) < 31_000 * 100


def test_a_checkpoint_of_another_shape_or_with_a_part_missing_is_named(tiny_wan, tmp_path):
    with pytest.raises(WanToFightError, match="num_attention_heads is 2, but the parameters call for 1"):
        pretrained(tiny_wan, "transformer.heads=1")
    config, folder = tiny_wan.params().transformer, shutil.copytree(tiny_wan.folder, tmp_path / "wan")
    min((folder / "transformer").glob("*.safetensors")).unlink()
    with pytest.raises(WanToFightError, match=r"not a Wan2\.1 text-to-video model"):
        adopt_backbone(transformer(config), read_backbone(str(folder), "fight", config, 16))
    with pytest.raises(WanToFightError, match=r"transformer of .* cannot be used.*pretrained\.model"):
        read_backbone(str(tmp_path), "fight", config, 16)

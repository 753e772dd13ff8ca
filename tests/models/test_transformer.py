import pytest
import torch
from torch.testing import assert_close

from wantofight.models.keyboard import KeyInjection, clip_key_windows
from wantofight.models.layout import Layout, bidirectional, block_causal, context_length, paired
from wantofight.models.rolling_cache import RollingCache

CHUNKS = 5
VARIANTS = [
    ["transformer.association=routed"],
    ["transformer.association=paper", "transformer.patch=[2,2]"],
    ["transformer.association=none", "transformer.gate=false"],
    [
        "transformer.backbone=wan",
        "transformer.rope_base=10000",
        "transformer.text_width=8",
        "transformer.association=paper",
    ],
]


class Clip:
    """Random inputs for a model, and its prediction from them."""

    def __init__(self, streamer):
        torch.manual_seed(1)
        self.model = streamer.transformer
        self.latents = torch.randn(2, 1 + 2 * CHUNKS, *streamer.codec.latent_shape)
        self.levels = torch.rand(2, 1 + 2 * CHUNKS)
        self.keys = torch.rand(2, 8 * CHUNKS, 2, 8) < 0.3
        self.identities = torch.randn(2, 2, 4, 12)

    def predict(self, layout):
        inputs = self.latents, self.levels, clip_key_windows(self.keys)
        return self.model(*(part[:, layout.times] for part in inputs), self.identities, layout).clean

    def stream(self):
        cache, windows, parts = RollingCache(), clip_key_windows(self.keys), []
        for times in [torch.tensor([0]), *torch.arange(1, 1 + 2 * CHUNKS).split(2)]:
            inputs = self.latents[:, times], self.levels[:, times], windows[:, times]
            clean, kv, _ = self.model(*inputs, self.identities, Layout(times - times[0]), cache)
            cache = cache.push(kv)
            parts.append(clean)
        return torch.cat(parts, dim=1)


@pytest.fixture(params=VARIANTS, ids=lambda settings: settings[0].split("=")[1])
def clip(request, make_streamer):
    return Clip(make_streamer(*request.param))


def changed_latents(before, after):
    return ((before - after).abs().amax(dim=(0, 2, 3, 4)) > 1e-6).nonzero()[:, 0].tolist()


def test_cached_equals_masked_past_the_first_eviction(clip):
    assert_close(clip.stream(), clip.predict(block_causal(CHUNKS)), atol=1e-4, rtol=1e-4)


def test_paired_targets_equal_the_cached_stream(clip):
    targets = clip.predict(paired(CHUNKS))[:, context_length(CHUNKS) :]
    assert_close(targets, clip.stream()[:, 1:], atol=1e-4, rtol=1e-4)


def test_a_paired_target_cannot_see_its_own_context_copy(clip):
    layout, length = paired(CHUNKS), context_length(CHUNKS)
    latents, rest = clip.latents[:, layout.times], (clip.levels, clip_key_windows(clip.keys))

    def targets():
        return clip.model(latents, *(part[:, layout.times] for part in rest), clip.identities, layout).clean[:, length:]

    before = targets()
    latents[:, 3:5] += 1
    assert changed_latents(before, targets())[0] == 4


@pytest.mark.parametrize("row", [0, 7, 8, 20, 39])
def test_future_keys_cannot_change_past_chunks(clip, row):
    before = clip.predict(block_causal(CHUNKS))
    clip.keys[:, row:] ^= True
    assert changed_latents(before, clip.predict(block_causal(CHUNKS))) == list(range(1 + row // 8 * 2, 11))


def test_stage_one_sees_the_future(clip):
    before = clip.predict(bidirectional(CHUNKS))
    clip.keys[:, -1] ^= True
    assert changed_latents(before, clip.predict(bidirectional(CHUNKS))) == list(range(11))


def test_a_key_reaches_its_own_latent_and_the_next_two(clip):
    alone = Layout(torch.arange(11), torch.eye(11, dtype=torch.bool))
    before = clip.predict(alone)
    clip.keys[:, 11, 1, 3] ^= True
    assert changed_latents(before, clip.predict(alone)) == [3, 4, 5]


def test_portraits_matter_unless_association_is_off(clip):
    before = clip.predict(block_causal(CHUNKS))
    clip.identities = clip.identities.flip(1)
    changed = changed_latents(before, clip.predict(block_causal(CHUNKS)))
    assert bool(changed) == (clip.model.config.association != "none")


def test_every_weight_gets_a_gradient(clip):
    clip.predict(block_causal(CHUNKS)).square().sum().backward()
    assert [
        name for name, weight in clip.model.named_parameters() if weight.grad is None or not weight.grad.any()
    ] == []


def test_a_shut_gate_lets_no_key_through(smoke_params):
    config = smoke_params().transformer
    injection, inputs = KeyInjection(config), (torch.randn(5, config.width), torch.randn(3, config.control_width))
    assert injection(*inputs).abs().max() > 0.01
    torch.nn.init.constant_(injection.gate.bias, -100)
    assert injection(*inputs).abs().max() < 1e-20

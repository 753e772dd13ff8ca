"""The fast path against the plain one. Only the CUDA graph itself needs a GPU, and `bench --profile` checks that."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from wantofight import Engine
from wantofight.evaluation.benchmarks.agreement import references, relative_error
from wantofight.models.backends.fast import FastStreamer
from wantofight.models.backends.fp8 import Fp8Linear, quantise
from wantofight.models.bundle import Bundle
from wantofight.models.packing import load_streamer
from wantofight.models.rolling_cache import RollingCache
from wantofight.models.streaming import Streamer


@pytest.fixture(params=["pruned", "light"])
def plain(request, wan_streamer):
    """Wan's own decoder is the pruned one's code at another width."""
    return wan_streamer(f"decoder.kind={request.param}", shrunk=True)


@pytest.fixture
def begin(arena):
    def state(streamer, seed=0):
        identities = torch.randn(1, 2, 20, 12, generator=torch.Generator().manual_seed(seed))
        frame, device = torch.from_numpy(arena.reset(seed).frame)[None], streamer.codec.device
        return streamer.begin(frame.to(device), identities.to(device), [seed])

    return state


def arguments(streamer, state):
    rows = torch.cat([state.recent_keys] * 2, dim=1)
    return streamer.noise(state.seeds, 1).to(rows.device), rows, state.conditioning, state.cache, state.history


def test_two_matches_with_rollbacks_equal_the_plain_path(plain, begin, random_keys, monkeypatch):
    # Compiling for real is the next test's work.
    monkeypatch.setattr(torch.nn.Module, "compile", lambda *_, **__: None)
    fast = FastStreamer(plain.codec, plain.transformer, plain.sampler)
    states = {(name, seed): begin(plain, seed) for name in ("plain", "fast") for seed in (0, 1)}
    for keys in torch.from_numpy(random_keys(4, 1, 8)):
        for seed in (0, 1):
            wrong, _ = fast.advance(states["fast", seed], ~keys)
            frames, states["fast", seed] = fast.advance(states["fast", seed], keys)
            expected, states["plain", seed] = plain.advance(states["plain", seed], keys)
            assert (frames.int() - expected).abs().max() <= 1 < (wrong.int() - expected).abs().max()


@pytest.mark.release
def test_a_compiled_engine_equals_the_plain_one_and_compiles_nothing_in_play(
    make_bundle, wan_streamer, random_keys, monkeypatch
):
    # C++ with vector instructions takes much longer to write and to compile.
    monkeypatch.setattr("torch._inductor.config.cpp.vec_isa_ok", False)
    bundle = make_bundle(wan_streamer("decoder.kind=light", shrunk=True))
    plain, fast, keys = Engine.load(bundle), Engine.load(bundle, backend="fast"), random_keys(4, 8)
    with torch.compiler.set_stance("fail_on_recompile"):
        match, other = fast.start(fast.starts[1], 3), plain.start(plain.starts[1], 3)
        for number, chunk in enumerate(keys):
            snapshot = match.snapshot()
            match.step(~chunk)
            # A snapshot of either path serves the other.
            match.restore(other.snapshot() if number % 2 else snapshot)
            assert np.abs(match.step(chunk).astype(int) - other.step(chunk)).max() <= 1
        assert fast.start_batch(fast.starts).step(keys[:3]).shape == (3, 8, 48, 64, 3)


def test_a_layered_match_is_the_same_on_the_fast_path(make_streamer, arena, random_keys, monkeypatch):
    monkeypatch.setattr(torch.nn.Module, "compile", lambda *_, **__: None)
    plain = make_streamer(layered=True)
    fast = FastStreamer(plain.codec, plain.transformer, plain.sampler)
    states = [plain.begin(torch.from_numpy(arena.reset(0).frame)[None], torch.randn(1, 2, 4, 12), [0])] * 2
    for keys in torch.from_numpy(random_keys(4, 1, 8)):
        (frames, states[0]), (expected, states[1]) = fast.advance(states[0], keys), plain.advance(states[1], keys)
        assert (frames.int() - expected).abs().max() <= 1


@torch.inference_mode()
def test_the_whole_chunk_is_one_graph(plain, begin):
    # Further steps repeat these two.
    plain = Streamer(plain.codec, plain.transformer, plain.sampler.with_steps(2))
    graphs, conditioning = [], arguments(plain, begin(plain))
    torch.compiler.reset()
    compiled = torch.compile(plain.draw, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph.forward)
    assert (compiled(*conditioning).frames.int() - plain.draw(*conditioning).frames).abs().max() <= 1
    assert len(graphs) == 1


class HostCopies(TorchFunctionMode):
    """Notes what a CUDA graph cannot capture: a tensor of the host's, or one that is made from Python's numbers."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_function__(self, function, types, arguments=(), options=None):
        leaves = tree_leaves((arguments, options))
        by_list = function is torch.Tensor.__getitem__ and any(
            isinstance(index, list) for index in (arguments[1] if isinstance(arguments[1], tuple) else arguments[1:])
        )
        made = function in (torch.tensor, torch.as_tensor, torch.Tensor.new_tensor)
        if made or by_list or any(torch.is_tensor(leaf) and leaf.is_cpu and leaf.ndim for leaf in leaves):
            self.seen.append(function)
        return function(*arguments, **(options or {}))


@pytest.mark.parametrize("kind", ["layered", "blocks", "displays", "sprites", "pruned", "light", "fp8"])
def test_a_chunk_of_any_codec_neither_reads_from_the_host_nor_waits_for_it(make_streamer, wan_streamer, begin, kind):
    """The meta device has no values, so whatever would wait for one raises."""
    if kind == "sprites":
        bundle = Bundle.open(Path(__file__).parents[1] / "stored/format-3/engine")
        plain = load_streamer(bundle, torch.device("cpu"))
        players = torch.randn(1, 2, *next(iter(bundle.identities.values())).shape)
        state = plain.begin(torch.zeros(1, 48, 64, 3, dtype=torch.uint8), players, [0])
    elif kind == "displays":
        state = begin(plain := make_streamer("codec_model.displays=3"))
    elif kind in ("layered", "blocks"):
        state = begin(plain := make_streamer(layered=kind == "layered"))
    else:
        plain = wan_streamer(f"decoder.kind={'pruned' if kind == 'pruned' else 'light'}", shrunk=True)
        plain.transformer.to("meta").narrow(torch.bfloat16)
        plain.codec.to("meta").decoder.bfloat16()
        if kind == "fp8":
            quantise(plain.transformer)
        state = begin(plain)
    plain.transformer.to("meta"), plain.codec.to("meta")
    noise, rows, conditioning, cache, history = arguments(plain, state)
    *given, chunks, history = tree_map_only(
        torch.Tensor, lambda tensor: tensor.to("meta"), (noise, rows, conditioning, cache.chunks, history)
    )
    with torch.inference_mode(), HostCopies() as copies:
        assert plain.draw(*given, RollingCache(chunks), history).frames.shape == (1, 8, *plain.codec.size[::-1], 3)
        assert copies.seen == []
        noise.new_tensor([1.0]), given[0][:, [0]], torch.ones(2).to("meta")
    assert len(copies.seen) == 3


def cast(state):
    conditioning, chunks = tree_map_only(torch.Tensor, torch.Tensor.bfloat16, (state.conditioning, state.cache.chunks))
    return replace(state, conditioning=conditioning, cache=RollingCache(chunks))


@pytest.mark.parametrize("fault", ["stale keys", "no rollback", "nan"])
def test_the_self_check_sees_what_a_captured_graph_could_get_wrong(wan_streamer, begin, fault):
    plain, seen = wan_streamer("decoder.kind=light", shrunk=True), []
    # Random weights hardly listen to the keys, and a trained engine does.
    plain.transformer.keys.project.weight.data *= 10

    def advance(state, keys):
        seen.append(state)
        if fault == "no rollback":
            state = max(seen, key=lambda state: state.chunk)
        frames, after = plain.advance(state, torch.zeros_like(keys) if fault == "stale keys" else keys)
        if fault == "nan" and state.chunk == 2:
            after = replace(after, cache=RollingCache((((None, expected[1].outputs[1] * torch.nan),),)))
        return frames, after

    expected = references(plain, begin(plain))
    assert relative_error(plain, expected) == 0
    assert not relative_error(SimpleNamespace(advance=advance), expected) <= 0.1


def test_bfloat16_and_fp8_stay_near_float32(wan_streamer, begin):
    streamer = wan_streamer()
    expected, errors = references(streamer, begin(streamer)), []
    for narrow in (lambda model: model.narrow(torch.bfloat16), quantise):
        narrow(streamer.transformer)
        errors.append(relative_error(streamer, [chunk._replace(state=cast(chunk.state)) for chunk in expected]))
    kept = [
        weight.dtype for name, weight in streamer.transformer.named_parameters() if "time" in name or "norm" in name
    ]
    assert len(kept) > 10 and set(kept) == {torch.float32}
    assert 1e-4 < errors[0] < 0.03 and errors[0] < errors[1] < 0.15
    block = streamer.transformer.blocks[0]
    assert isinstance(block.feed_forward[0], Fp8Linear) and not isinstance(block.site.keys.gate, Fp8Linear)

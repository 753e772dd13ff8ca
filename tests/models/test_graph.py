"""ONNX Runtime against the plain path."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from wantofight import Engine
from wantofight.flows.tracking.engines import SHIPPED
from wantofight.flows.workspace.params import TEMPLATES as ROOT
from wantofight.models.bundle import Bundle
from wantofight.models.engine import Match, StreamingEngine
from wantofight.models.graph import GraphStreamer, tensors_in, with_graph

CPU = torch.device("cpu")


def assert_equal_to_plain(plain, graph, keys):
    """Each chunk from the same state, since a match grows any rounding."""
    assert isinstance(graph, GraphStreamer), "No graph has this shape. Run `python -m ops.export_graph`."
    state = StreamingEngine(plain).start(plain.cast.starts[0]).snapshot()
    for rows in torch.from_numpy(keys)[:, None]:
        frames, after = graph.advance(state, rows)
        expected, state = plain.streamer.advance(state, rows)
        assert (frames != expected).float().mean() < 1e-3
        torch.testing.assert_close(
            *(tensors_in((own.cache.chunks, own.history)) for own in (after, state)), atol=2e-3, rtol=0
        )


@pytest.mark.parametrize("change", [0, 0.1])
def test_the_graph_draws_what_the_plain_path_does_whatever_the_weights(change, random_keys):
    plain, random = Bundle.load(SHIPPED, CPU), torch.Generator().manual_seed(0)
    for weight in [*plain.streamer.transformer.parameters(), *plain.streamer.codec.parameters()]:
        weight.data *= 1 + change * torch.randn(weight.shape, generator=random)
    assert_equal_to_plain(plain, StreamingEngine(plain).bundle.streamer, random_keys(30, 8))


def test_a_snapshot_outlasts_later_chunks_and_fits_both_paths(random_keys):
    engine, keys = Engine.load("shipped", "cpu"), random_keys(8, 8)
    match = engine.start(engine.starts[0])
    for chunk in keys[:4]:
        match.step(chunk)
    snapshot, first = match.snapshot(), [match.step(chunk) for chunk in keys[4:]]
    match.restore(snapshot)
    assert np.array_equal(first, [match.step(chunk) for chunk in keys[4:]])
    plain = Match(Bundle.load(SHIPPED, CPU).streamer, snapshot, batched=False)
    assert (plain.step(keys[4]) != first[0]).mean() < 1e-3


def test_an_engine_of_another_shape_keeps_the_plain_path():
    plain = Bundle.load(SHIPPED, CPU).streamer
    other = replace(plain, sampler=plain.sampler.model_copy(update={"cached_step": 3}))
    assert with_graph(other) is other


def test_a_graph_can_be_written_for_another_engine(bundle, make_streamer, random_keys, tmp_path):
    small = make_streamer("transformer.blocks=1", "sampler.levels=[1.0]", "sampler.cached_step=0")
    (plain := replace(Bundle.load(bundle, CPU), streamer=small)).save(tmp_path / "small")
    command = [sys.executable, "-m", "ops.export_graph", tmp_path / "small", "--folder", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    assert_equal_to_plain(plain, with_graph(small, tmp_path), random_keys(4, 8))
    assert b".py" not in next(tmp_path.glob("*.onnx")).read_bytes()

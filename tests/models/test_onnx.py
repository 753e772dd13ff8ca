"""ONNX Runtime against plain PyTorch, from a match's first frame."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from wantofight import Engine, WanToFightError
from wantofight.flows.tracking.engines import SHIPPED, SHIPPED_ENGINES
from wantofight.models.backends.graphs import shape_of
from wantofight.models.bundle import Bundle
from wantofight.models.codecs.layered.description import Description

ONE_STEP = "transformer.blocks=1", "sampler.levels=[1.0]", "sampler.cached_step=0"


def assert_backends_agree(folder, keys):
    videos = []
    for backend in ("onnx", "torch"):
        engine = Engine.load(folder, backend=backend)
        match = engine.start(engine.starts[1], 3)
        videos.append(np.stack([match.step(chunk) for chunk in keys]).astype(int))
    assert np.abs(videos[0] - videos[1]).max() <= 1 < videos[0].std(axis=(0, 1)).max()


@pytest.mark.parametrize("name", SHIPPED_ENGINES)
def test_the_shipped_graphs_draw_what_the_code_does(random_keys, name):
    """If this fails after a change to the networks, delete that engine's onnx folder and export it again."""
    assert_backends_agree(SHIPPED_ENGINES[name], random_keys(6, 8))


@pytest.mark.parametrize("options", [{"backend": "torch"}, {"steps": 2}])
def test_an_engine_that_only_its_graphs_can_draw_says_so(options):
    with pytest.raises(WanToFightError, match="plays only through the ONNX graphs in its folder"):
        Engine.load(Path(__file__).parents[1] / "stored/format-6/engine", **options)


def test_one_export_serves_any_weights_of_that_shape(bundle, make_bundle, make_streamer, random_keys, monkeypatch):
    assert_backends_agree(bundle, random_keys(5, 8))
    monkeypatch.delattr("wantofight.models.backends.export.export_graphs")
    other = make_streamer()
    for weight in [*other.transformer.state_dict().values(), *other.codec.state_dict().values()]:
        weight *= 1 + 0.2 * torch.randn_like(weight)
    assert_backends_agree(make_bundle(other, "other"), random_keys(5, 8))


def test_a_layered_match_with_every_layer_is_the_same(make_bundle, make_streamer, random_keys, arena, identities):
    streamer = make_streamer(*ONE_STEP, layered=True)
    codec, start = streamer.codec, arena.reset(0)
    rows = codec.roster.rows(torch.stack([identities[player.name] for player in start.players])[None])
    shown = Description.of(torch.ones(1, codec.config.channels // 4))._replace(
        places=torch.tensor([[[20.0, 20], [27, 24], [50, 30], [8, 40]]]),
        poses=torch.tensor([[3.0, 5, 2, 0]]),
        rows=rows,
    )
    starts = [replace(start, frame=codec.draw(shown.side_by_side())[0].numpy())] * 2
    assert_backends_agree(folder := make_bundle(streamer, starts=starts), keys := random_keys(6, 8))
    match = (engine := Engine.load(folder)).start(engine.starts[1], 3)
    assert len(np.unique(np.concatenate([match.step(chunk)[:, 0, :30] for chunk in keys]), axis=0)) > 2


def test_a_grid_match_with_displays_is_the_same(make_bundle, make_streamer, random_keys):
    streamer = make_streamer(*ONE_STEP, "codec_model.displays=3")
    assert_backends_agree(make_bundle(streamer), random_keys(6, 8))


def test_a_graph_is_named_by_all_that_it_depends_on(make_bundle, make_streamer, identities):
    more_tokens = {name: tokens.repeat(2, 1) for name, tokens in identities.items()}
    folders = (
        make_bundle(make_streamer(), "plain"),
        make_bundle(make_streamer(), "tokens", more_tokens),
        make_bundle(make_streamer("sampler.cached_step=1"), "sampler"),
        make_bundle(make_streamer("transformer.rope_base=31"), "rope"),
    )
    assert len({shape_of(Bundle.open(folder)) for folder in folders}) == 4


def test_export_adds_graphs_that_keep_the_id_name_no_source_file_and_are_checked(bundle, cli):
    header = (bundle / "engine.json").read_bytes()
    cli("export", "--engine", bundle)
    assert (bundle / "engine.json").read_bytes() == header
    graph = (bundle / "onnx/chunk.onnx").read_bytes()
    assert b".py" not in graph
    (bundle / "onnx/chunk.onnx").write_bytes(graph[:-9])
    with pytest.raises(WanToFightError, match=r"damaged: chunk\.onnx"):
        Engine.load(bundle)
    shutil.copytree(SHIPPED / "onnx", bundle / "onnx", dirs_exist_ok=True)
    with pytest.raises(WanToFightError, match="is for another engine"):
        Engine.load(bundle)

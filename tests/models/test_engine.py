import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from wantofight import Engine, WanToFightError, open_game
from wantofight.models.bundle import Bundle
from wantofight.models.engine import play_trace
from wantofight.models.keyboard import clip_key_windows
from wantofight.models.layout import block_causal
from wantofight.models.packing import load_streamer


@pytest.fixture(params=["onnx", "torch"])
def engine(bundle, request):
    return Engine.load(bundle, "cpu", backend=request.param)


def play(match, keys):
    return np.concatenate([match.step(chunk) for chunk in keys])


def test_an_engines_starts_are_the_games(engine, random_keys):
    game = open_game("arena", size=engine.size)
    start = game.reset(seed=2)
    frames = engine.start(start, seed=0).step(random_keys(8))
    assert (frames.shape, frames.dtype) == ((8, 48, 64, 3), np.uint8)
    assert np.array_equal(engine.starts[2].frame, start.frame)
    assert engine.starts[2].state == start.state


def test_play_equals_the_masked_training_pass(make_streamer, arena, random_keys):
    streamer = make_streamer("sampler.levels=[1.0]", "sampler.cached_step=0")
    frame, identities = torch.from_numpy(arena.reset().frame)[None], torch.randn(1, 2, 4, 12)
    keys, state = torch.from_numpy(random_keys(1, 40)), streamer.begin(frame, identities, [7])
    inputs, streamed = [*state.history[1:]], []
    for chunk in keys.split(8, dim=1):
        inputs.append(streamer.noise(state.seeds, state.chunk)[0])
        frames, state = streamer.advance(state, chunk)
        streamed.append(frames)

    with torch.inference_mode():
        levels = torch.tensor([[0.0] + [1.0] * 10])
        clean = streamer.transformer(torch.cat(inputs, 1), levels, clip_key_windows(keys), identities, block_causal(5))
        whole = streamer.codec.stream(clean.clean[:, 1:], inputs[:1])[0]
    assert (torch.cat(streamed, dim=1).int() - whole).abs().max() <= 1


def test_a_restored_snapshot_forgets_what_came_after(engine, random_keys):
    keys = random_keys(6, 8)
    straight = play(engine.start(engine.starts[0], 5), keys)
    match = engine.start(engine.starts[0], 5)
    play(match, keys[:3])
    snapshot = match.snapshot()
    for _ in range(2):
        assert not np.array_equal(play(match, keys[:3]), straight[24:])
        match.restore(snapshot)
        assert np.array_equal(play(match, keys[3:]), straight[24:])
        match.restore(snapshot)


def test_a_batch_equals_its_matches_one_by_one(engine, random_keys):
    keys = random_keys(4, 3, 8)
    batch = engine.start_batch(engine.starts, [4, 5, 6])
    together = np.concatenate([batch.step(chunk) for chunk in keys], axis=1).astype(int)
    for index, start in enumerate(engine.starts):
        assert np.abs(together[index] - play(engine.start(start, 4 + index), keys[:, index])).max() <= 1
    assert np.abs(together[0] - play(engine.start(engine.starts[0], 9), keys[:, 0])).max() > 1


def test_the_state_does_not_grow_past_wans_last_position(make_streamer, arena, random_keys):
    streamer = make_streamer("sampler.levels=[1.0]", "sampler.cached_step=0", "transformer.blocks=1")
    state = streamer.begin(torch.from_numpy(arena.reset().frame)[None], torch.randn(1, 2, 4, 12), [0])
    for keys in torch.from_numpy(random_keys(520, 1, 8)):
        _, state = streamer.advance(state, keys)
    assert (state.cache.latents, state.recent_keys.shape[1]) == (4, 8)
    assert state.history[0].isfinite().all()


def test_a_trace_of_any_length_gives_one_frame_more(engine, random_keys):
    for rows in (1, 8, 13):
        frames = list(play_trace(engine, engine.starts[0], random_keys(rows), 0))
        assert len(frames) == rows + 1
        assert np.array_equal(frames[0], engine.starts[0].frame)


def test_wrong_keys_are_refused_and_leave_the_match_as_it_was(engine, random_keys):
    match = engine.start(engine.starts[0])
    with pytest.raises(WanToFightError, match=r"shape \[8, 2, 8\].*got shape \[8, 16\]"):
        match.step(np.zeros((8, 16), bool))
    assert np.array_equal(match.step(random_keys(8)), engine.start(engine.starts[0]).step(random_keys(8)))


def test_a_start_that_the_engine_cannot_play_is_refused(engine):
    start = engine.starts[0]
    with pytest.raises(WanToFightError, match=r"size=engine\.size"):
        engine.start(open_game("arena", (128, 96)).reset())
    with pytest.raises(WanToFightError, match="Both players are"):
        engine.start(replace(start, players=start.players[:1] * 2))
    with pytest.raises(WanToFightError, match="whole number from 0"):
        engine.start(start, -1)
    with pytest.raises(WanToFightError, match=r"one of `engine\.starts`"):
        engine.start(start.frame)


@pytest.mark.parametrize("name", ["engine.json", "codec.safetensors", "transformer.safetensors", "cast.safetensors"])
def test_a_damaged_bundle_is_named(bundle, name):
    (bundle / name).write_bytes((bundle / name).read_bytes()[:-9])
    with pytest.raises(WanToFightError, match=f"damaged: {name}|{name} is damaged"):
        Engine.load(bundle)


def test_a_layered_codec_is_stored_gzipped_and_opens_whole(make_bundle, make_streamer):
    streamer = make_streamer(layered=True)
    folder, tables = make_bundle(streamer), streamer.codec.state_dict()
    (stored,) = folder.glob("codec*")
    assert stored.stat().st_size < sum(table.nbytes for table in tables.values())
    torch.testing.assert_close(load_streamer(Bundle.open(folder), torch.device("cpu")).codec.state_dict(), tables)
    stored.write_bytes(stored.read_bytes()[:-9])
    with pytest.raises(WanToFightError, match=r"damaged: codec\.safetensors\.gz"):
        Engine.load(folder)


def test_a_header_that_does_not_fit_the_weights_is_refused(bundle):
    header = json.loads((bundle / "engine.json").read_text())
    header["transformer"]["blocks"] += 1
    (bundle / "engine.json").write_text(json.dumps(header))
    with pytest.raises(WanToFightError, match="does not fit"):
        Engine.load(bundle)


def test_a_folder_with_no_engine_says_how_to_get_one(tmp_path):
    with pytest.raises(WanToFightError, match=r"holds no engine.*wantofight run"):
        Engine.load(tmp_path)


def test_the_caller_chooses_the_backend_and_is_told_which_was_taken(bundle, make_bundle, wan_streamer):
    large = make_bundle(wan_streamer(), "wan")
    taken = Engine.load(bundle), Engine.load(bundle, backend="torch"), Engine.load(bundle, fp8=True), Engine.load(large)
    assert [engine.backend for engine in taken] == ["onnx", "torch", "torch", "torch"]
    for source, options, cause in [
        (large, {"backend": "onnx"}, "for a small engine"),
        (bundle, {"backend": "tpu"}, "no backend 'tpu'"),
        (bundle, {"device": "cuda:99"}, "no device 'cuda:99'"),
    ]:
        with pytest.raises(WanToFightError, match=cause):
            Engine.load(source, **options)
    with pytest.raises(WanToFightError, match="same backend"):
        taken[0].start(taken[0].starts[0]).restore(taken[1].start(taken[1].starts[0]).snapshot())

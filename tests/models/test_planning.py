"""What planning and reinforcement learning ask of an engine."""

import pickle
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from wantofight import Engine, Start, WanToFightError, open_game
from wantofight.agents.moves import THROW, mirrored
from wantofight.collectors.bots.controllers import bot
from wantofight.episodes.keys import Key
from wantofight.flows.tracking.engines import SHIPPED
from wantofight.models.backends import graphs
from wantofight.models.transformer_config import SamplerConfig

load = cache(Engine.load)


@pytest.fixture(params=["onnx", "torch"])
def shipped(request):
    return load("shipped", backend=request.param)


@pytest.fixture(params=["onnx", "layered"])
def engine(request, make_bundle, make_streamer):
    if request.param == "onnx":
        return load("shipped", backend="onnx")
    if request.param == "wan":
        return Engine.load(make_bundle(request.getfixturevalue("wan_streamer")()), steps=1)
    return Engine.load(make_bundle(make_streamer(layered=request.param == "layered")), backend="torch")


def play(match, keys):
    return np.concatenate([match.step(chunk, shown=[-1]) for chunk in keys], axis=-4).astype(int)


def test_each_branch_is_the_match_that_had_its_keys(engine, random_keys):
    before, after = random_keys(2, 2, 8), random_keys(2, 3, 8, seed=1)
    batch, alone = engine.start_batch(engine.starts[:2], [4, 5]), engine.start(engine.starts[1], 5)
    play(batch, before), play(alone, before[:, 1])
    branches, snapshot = play(engine.branch(batch.snapshot(), 3, slot=1), after), alone.snapshot()
    for index in (0, 2):
        alone.restore(snapshot)
        assert np.abs(branches[index] - play(alone, after[:, index])).max() <= 1
    reseeded = play(engine.branch(snapshot, 2, seeds=[5, 6]), after[:, [0, 0]])
    assert np.abs(reseeded[0] - branches[0]).max() <= 1
    # A layered engine reads no noise.
    assert np.array_equal(*reseeded) == (engine.bundle.header.codec.kind == "layered")


@pytest.mark.parametrize("engine", ["onnx", "layered", "blocks", "wan"], indirect=True)
def test_a_reset_slot_is_a_new_match_and_the_others_go_on(engine, random_keys):
    """Each kind of codec keeps another history, and Wan's transformer has a prompt that a batch shares."""
    keys, batch = random_keys(4, 2, 8), engine.start_batch(engine.starts[:2], [4, 5])
    early = play(batch, keys[:1])
    batch.reset(0, engine.starts[2], seed=9)
    late = play(batch, keys[1:])
    assert np.abs(late[0] - play(engine.start(engine.starts[2], 9), keys[1:, 0])).max() <= 1
    assert np.abs(np.concatenate([early[1], late[1]]) - play(engine.start(engine.starts[1], 5), keys[:, 1])).max() <= 1


def test_the_frames_shown_are_those_of_the_whole_chunk(engine, random_keys):
    whole, some = engine.start(engine.starts[0]), engine.start(engine.starts[0])
    for keys in random_keys(2, 8):
        assert np.abs(whole.step(keys)[[2, 7]].astype(int) - some.step(keys, shown=[2, -1])).max() <= 1


def test_bad_slots_branches_and_frames_are_refused(shipped, bundle, random_keys):
    match, other = shipped.start_batch(shipped.starts[:2]), Engine.load(bundle, backend="torch")
    for call, cause in [
        (lambda: match.reset(2, shipped.starts[0]), "slots go from 0 to 1"),
        (lambda: match.step(random_keys(2, 8), shown=[8]), "frames go from 0 to 7"),
        (lambda: match.step(random_keys(2, 8), shown=3), "is a list"),
        (lambda: shipped.branch(match.snapshot(), 0), "at least one branch"),
        (lambda: shipped.branch(match.snapshot(), 2, seeds=[1]), "one for each branch"),
        (lambda: other.branch(match.snapshot(), 2), "same backend and engine"),
        (lambda: Engine.load(bundle, steps=0), "whole number from 1"),
    ]:
        with pytest.raises(WanToFightError, match=cause):
            call()


def test_the_steps_are_those_asked_for(bundle, make_bundle, make_streamer, random_keys):
    packed = make_bundle(make_streamer("sampler.levels=[1.0, 0.7]", "sampler.cached_step=0"), "two")
    engines = [
        Engine.load(folder, backend="torch", steps=n) for folder, n in [(bundle, 2), (packed, None), (bundle, 4)]
    ]
    asked, two, four = (play(engine.start(engine.starts[0]), random_keys(2, 8)) for engine in engines)
    assert [engine.steps for engine in engines] == [2, 2, 4]
    assert np.array_equal(asked, two) and not np.array_equal(asked, four)
    assert SamplerConfig(levels=(1,), cached_step=0).with_steps(4).levels == (1, 0.75, 0.5, 0.25)


def test_a_bundles_own_graphs_serve_only_its_own_steps(monkeypatch, tmp_path):
    monkeypatch.setattr(graphs, "_cached_graphs", lambda _: tmp_path)
    found = [graphs.find_graphs(Engine.load("shipped", backend="torch", steps=steps).bundle) for steps in (1, 2)]
    assert found == [SHIPPED / "onnx", tmp_path]


def test_a_pickled_match_goes_on_with_its_engine(shipped, random_keys):
    keys, match = random_keys(3, 8), shipped.start(shipped.starts[0], 3)
    play(match, keys[:2])
    engine, copy = pickle.loads(pickle.dumps((shipped, match)))
    assert engine.backend == shipped.backend
    assert np.array_equal(play(copy, keys[2:]), play(match, keys[2:]))


def test_a_pickle_refuses_a_folder_that_now_holds_another_engine(bundle):
    data = pickle.dumps(Engine.load(bundle, backend="torch"))
    shutil.rmtree(bundle)
    shutil.copytree(SHIPPED, bundle)
    with pytest.raises(WanToFightError, match="another engine"):
        pickle.loads(data)


def test_real_frames_from_the_middle_of_a_round_are_starts(shipped):
    game, random = open_game("arena", shipped.size), np.random.default_rng(0)
    names, bots = [player.name for player in game.reset(500).players], [bot(game, n, random) for n in (0, 1)]
    for frame in [game.step(list(map(next, bots))) for _ in range(480)][::80]:
        start = shipped.make_start(frame, names)
        assert isinstance(start, Start) and np.array_equal(start.frame, frame)


def test_a_start_that_would_be_replaced_is_refused(shipped):
    start = shipped.starts[0]
    names, noise = [player.name for player in start.players], np.random.default_rng(0).integers(256, size=(96, 128, 3))
    strangers = [name for name in shipped.bundle.identities if name not in names][:2]
    for frame, characters in [
        (noise.astype(np.uint8), names),
        (np.zeros_like(start.frame), names),
        (start.frame[::-1], names),
        (start.frame, strangers),
    ]:
        with pytest.raises(WanToFightError, match="cannot represent this start"):
            shipped.make_start(frame, characters)
    with pytest.raises(WanToFightError, match=r"cannot represent start 1.*still stage"):
        shipped.start_batch([start, open_game("arena", shipped.size, "tournament").reset()])


def test_a_jump_is_drawn_closer_to_the_truth_from_past_frames_and_keys_than_from_one_frame(shipped):
    game, keys = open_game("arena", shipped.size), np.zeros((21, 2, 8), bool)
    keys[8:10, 0, [Key.JUMP, Key.RIGHT]] = True
    for start in shipped.starts[:3]:
        frames, names = game.render(start.state, keys), [player.name for player in start.players]
        starts = [shipped.make_start(frames[13], names), shipped.make_start(frames[:14], names, keys[:13])]
        drawn = shipped.start_batch(starts).step(np.stack([keys[13:]] * 2)).astype(int)
        still, moving = (np.abs(drawn - frames[14:]).max(axis=-1) > 40).mean(axis=(1, 2, 3))
        assert moving < still


@pytest.mark.parametrize("layered", [True, False])
def test_a_match_that_is_given_its_own_past_goes_on_as_it_would_have(
    make_streamer, arena, random_keys, monkeypatch, layered
):
    """With one step the cache owes nothing to what was drawn, and so must be the same to the bit."""
    streamer = make_streamer("sampler.levels=[1.0]", "sampler.cached_step=0", layered=layered)
    codec, keys, players = streamer.codec, torch.from_numpy(random_keys(1, 24)), torch.randn(1, 2, 4, 12)
    frame = torch.from_numpy(arena.reset(0).frame)[None]
    state, latents, stream = streamer.begin(frame, players, [3]), [codec.encode(frame[:, None], players)], codec.stream
    with monkeypatch.context() as patch:
        patch.setattr(codec, "stream", lambda clean, history: latents.append(clean) or stream(clean, history))
        for rows in keys.split(8, dim=1):
            _, state = streamer.advance(state, rows)
    monkeypatch.setattr(codec, "encode", lambda *_: torch.cat(latents, dim=1))
    given = streamer.resume(frame[:, None].expand(-1, 25, -1, -1, -1), keys, players, [3])
    assert given.chunks == state.chunks
    torch.testing.assert_close(*((one.cache.chunks, one.history, one.recent_keys) for one in (given, state)))


def test_a_projectile_in_flight_is_a_start_and_a_thing_that_the_engine_would_drop_is_not():
    engine, game, keys = load("tournament"), open_game("arena", (128, 96), "tournament"), np.zeros((16, 2, 8), bool)
    start, keys[:8, 0] = game.reset(0), mirrored(THROW)
    frames, names = game.render(start.state, keys), [player.name for player in start.players]
    assert game.telemetry.players[0].projectile
    engine.make_start(frames[-1], names)
    engine.make_start(frames, names, keys)
    strange = frames[4].copy()
    strange[20:30, 58:68] = (0, 255, 0)
    for arguments, cause in [
        ((strange, names), "would leave out something"),
        ((frames[:4], names, keys[:3]), "T is 8 or more"),
        ((frames, names, keys[1:]), "16, 2, 8"),
    ]:
        with pytest.raises(WanToFightError, match=cause):
            engine.make_start(*arguments)


def test_an_engine_that_only_its_graphs_can_draw_refuses_a_past():
    engine = Engine.load(Path(__file__).parents[1] / "stored/format-6/engine")
    frames, names = [engine.starts[0].frame] * 9, [player.name for player in engine.starts[0].players]
    with pytest.raises(WanToFightError, match="only its ONNX graphs"):
        engine.make_start(np.stack(frames), names, np.zeros((8, 2, 8), bool))

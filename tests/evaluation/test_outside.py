"""Models and videos from elsewhere, as subjects."""

import json
import threading
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from wantofight import Engine, WanToFightError
from wantofight.episodes.trace import read_trace
from wantofight.episodes.video import write_video
from wantofight.evaluation.protocols.pixels import psnr, squared_error
from wantofight.evaluation.subjects.engines import engine_subject
from wantofight.evaluation.subjects.outside import model_subject
from wantofight.evaluation.subjects.videos import VideoFolder, export_suite


class OneGame:
    """Every match is this object, and every chunk is drawn into one tensor."""

    def __init__(self, game):
        self.game, self.frames = game, torch.zeros(8, 48, 64, 3, dtype=torch.uint8)

    def start(self, start, seed):
        self.game.reset(state=start.state)
        return self

    def step(self, keys):
        return self.frames.copy_(torch.from_numpy(np.stack([self.game.step(row) for row in keys])))

    def snapshot(self):
        return self.game.save_state()

    def restore(self, snapshot):
        self.game.reset(state=snapshot)


def stepping(step):
    return SimpleNamespace(start=lambda start, seed: SimpleNamespace(step=step))


def test_a_model_with_one_state_and_one_buffer_still_plays_each_session_on(arena, segments):
    subject = model_subject(OneGame(arena))
    for segment in segments("long")[:2]:
        assert np.array_equal(subject.draw(segment), segment.truth)


def test_an_engine_draws_the_same_probes_from_outside(bundle, segments):
    engine = Engine.load(bundle, backend="torch")
    engine.checks_starts, segment = False, replace(segments("apart")[0].only(1), probes=np.array([[0, 16]]))
    inside, outside = (subject(engine).draw(segment).astype(int) for subject in (engine_subject, model_subject))
    assert np.abs(inside - outside).max() <= 1 < np.abs(outside[0, -1] - outside[0, -2]).max()


def test_a_model_that_was_trained_on_is_scored_again(arena):
    model = OneGame(arena)
    assert model_subject(model).version != model_subject(model).version


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (print, "is no model"),
        (stepping(None), "has no `step"),
        (stepping(lambda keys: torch.zeros(8, 48, 64, 3)), r"gave float32 \[8, 48, 64, 3\]"),
        (stepping(lambda keys: np.zeros((8, 3, 48, 64), np.uint8)), r"needs uint8 \[8, 48, 64, 3\]"),
    ],
)
def test_a_model_s_fault_is_named(model, cause, segments):
    with pytest.raises(WanToFightError, match=cause):
        model_subject(model).draw(segments("apart")[0])


def test_a_match_that_cannot_be_copied_is_asked_for_a_snapshot(segments):
    match = SimpleNamespace(step=lambda keys: np.zeros((8, 48, 64, 3), np.uint8), lock=threading.Lock())
    with pytest.raises(WanToFightError, match=r"Give it `snapshot\(\)`"):
        model_subject(SimpleNamespace(start=lambda *_: match)).draw(segments("long")[0])


def test_a_session_goes_out_whole_and_its_video_comes_back_in_segments(protocol, segments, tmp_path):
    sessions = SimpleNamespace(version="", shards=[shard for shard in protocol.shards if shard.kind == "long"])
    export_suite("name", [sessions], folder := tmp_path / "suite")
    parts, listed = segments("long"), json.loads((folder / "suite.json").read_text())
    keys, truth = np.concatenate([one.keys for one in parts], 1), np.concatenate([one.truth[:, 1:] for one in parts], 1)
    truth = np.concatenate([parts[0].truth[:, :1], truth], axis=1)
    assert np.array_equal(read_trace(folder / "long/1.csv"), keys[1])
    assert listed["sequences"]["long/1"] == {"seed": 1, "characters": parts[0].names(1), "frames": truth.shape[1]}
    assert all((folder / listed["portraits"][name]).is_file() for name in parts[0].names(1))

    np.save(folder / "long/0.npy", truth[0, 1:])
    with pytest.raises(WanToFightError, match="0 videos of long/1"):
        VideoFolder(folder)
    write_video(folder / "long/1.mp4", truth[1], 0)
    with pytest.raises(WanToFightError, match="the start, and a frame for each row"):
        (short := VideoFolder(folder).subject()).draw(parts[0])
    np.save(folder / "long/0.npy", truth[0])
    lossless, lossy = (subject := VideoFolder(folder).subject()).draw(parts[1])
    assert np.array_equal(lossless, parts[1].truth[0]) and subject.version != short.version
    errors = [squared_error(lossy[1:], real) for real in (parts[1].truth[1, 1:], parts[1].truth[1, :-1])]
    assert psnr(errors[0]) > psnr(errors[1]) + 1

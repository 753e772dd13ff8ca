"""A reader with a third of the default training. The faults here are drawn by Arena, and not as it learnt them."""

from typing import get_args

import cv2
import numpy as np
import pytest
import torch

from wantofight.collectors.arena.game import Arena
from wantofight.evaluation.config import SCENARIOS, ProtocolKind, ReaderConfig
from wantofight.evaluation.judges.examples import Examples, render_examples
from wantofight.evaluation.judges.reader import Reader
from wantofight.evaluation.judges.training import ReaderTraining, new_reader
from wantofight.evaluation.scoring import PIXELS, ScorerFactory, score
from wantofight.evaluation.subjects.subject import FLOOR, REAL, SWAPPED, Subject
from wantofight.training.loop import train

pytestmark = pytest.mark.release

CPU = torch.device("cpu")


class Placed(Arena):
    """Draws the fighters that `change` makes of the two."""

    def draw(self, seed, change):
        self.reset(seed)
        placed = change(self._placed())
        self._placed = lambda: placed
        frame = self._draw()
        del self._placed
        return frame


@pytest.fixture(scope="module")
def folder(tmp_path_factory, arena):
    folder = tmp_path_factory.mktemp("reader")
    render_examples(arena, 12000, folder / "examples.npz")
    examples = Examples.load(folder / "examples.npz")
    reader = new_reader(examples, list(arena.portraits), 48)
    config = ReaderConfig(width=48, steps=900, batch=48, optimizer="muon", rate=0.006)
    training = ReaderTraining(reader, examples, config)
    train(training, folder / "work", lambda *_: None)
    training.backdrops.save(folder)
    reader.save(folder)
    return folder


@pytest.fixture(scope="module")
def scores(folder, protocol, figures):
    subjects = {"real": REAL, "swapped": SWAPPED, "floor": FLOOR}
    return figures(score("", protocol.shards, subjects, ScorerFactory(CPU, folder).reading(folder), folder / "scored"))


def test_it_passes_real_video_and_fails_exchanged_or_ignored_keys(scores):
    assert scores["real"]["binding/reader"] >= 0.99
    assert {f"binding/reader/{kind}" for kind in (*SCENARIOS, "long")} < set(scores["real"])
    for subject in ("swapped", "floor"):
        assert scores[subject]["binding/reader"] == scores[subject]["control/action"] == 0


def test_every_kind_that_is_staged_is_read(folder):
    scorers = ScorerFactory(CPU, folder).reading(folder)
    assert [kind for kind in get_args(ProtocolKind) if not any(one.takes(kind, "student") for one in scorers)] == []


def test_a_blur_passes_swap_test_and_psnr_but_has_no_fighters(folder, suite, figures):
    def blurred(segment):
        frames = [cv2.blur(frame, (13, 5)) for frame in segment.truth.reshape(-1, 48, 64, 3)]
        return np.reshape(frames, segment.truth.shape)

    subjects = {"real": REAL, "floor": FLOOR, "student": Subject("blurred", blurred)}
    scorers = [PIXELS, *ScorerFactory(CPU, folder).reading(folder)]
    blur, floor, real = map(
        figures(score("", suite.shards, subjects, scorers, folder / "short")).get, reversed(subjects)
    )
    assert blur["swap_test"] > 0.9 and blur["psnr_over_floor"] > 2
    assert max(blur["both_found"], blur["drift/whole"]) < 0.1 < 0.93 < min(real["both_found"], real["drift/whole"])
    assert blur["position_error"] > floor["position_error"] > 5 > 1 > real["position_error"]


def test_it_reads_place_action_and_health(scores):
    real = scores["real"]
    assert real["control/position_error"] < 0.6 < 2 < scores["floor"]["control/position_error"]
    assert min(real[name] for name in ("control/both_whole", "control/same_action", "drift/whole")) > 0.96
    assert min(real[f"combat/{name}"] for name in ("hits_land", "knockback", "knockouts", "new_rounds")) > 0.95
    assert real["combat/false_drops"] < 0.05
    assert (real["combat/assaults"], real["combat/health_rises"]) == (1, 0)
    assert real["reader/rejects"] > 0.97


def test_an_erased_smeared_or_doubled_fighter_is_not_whole(folder):
    reader, game = Reader.load(folder, CPU), Placed((64, 48))

    def moved(placed, by):
        return (*placed[:2], placed[2] + by, placed[3])

    def free_side(placed):
        return -1 if placed[0][2] < placed[1][2] else 1

    def smeared(seed):
        frames = [game.draw(seed, lambda two, by=by: [moved(two[0], by), two[1]]) for by in range(-4, 5)]
        return np.mean(frames, axis=0).astype(np.uint8)

    faults = {
        "none": lambda seed: game.draw(seed, list),
        "erased": lambda seed: game.draw(seed, lambda two: two[1:]),
        "smeared": smeared,
        "doubled close by": lambda seed: game.draw(seed, lambda two: [*two, moved(two[0], 8 * free_side(two))]),
        "doubled far off": lambda seed: game.draw(seed, lambda two: [*two, moved(two[0], 17 * free_side(two))]),
    }
    starts = {seed: game.reset(seed) for seed in range(300)}
    # Those with room for the double.
    starts = {seed: start for seed, start in starts.items() if 17 < start.players[0].box[0] < 36}
    shares = {
        name: np.mean(
            [
                reader.read(draw(seed)[None], [player.name for player in start.players]).whole[0]
                for seed, start in starts.items()
            ],
            axis=0,
        )
        for name, draw in faults.items()
    }
    assert len(starts) > 50 and shares.pop("none").min() == 1
    assert max(spoilt for spoilt, _ in shares.values()) < 0.02, shares
    assert shares["erased"][1] == 1


def test_a_fighter_in_anothers_colours_is_not_whole(folder, segments):
    reader, segment = Reader.load(folder, CPU), segments("static")[0]
    for index, video in enumerate(segment.truth):
        absent = [name for name in reader.header.identities if name not in segment.names(index)]
        assert not reader.read(video[:1], absent[:2]).whole.any()


def test_a_session_that_fails_one_probe_loses_its_binding(folder, protocol, figures):
    def lapse(segment):
        return segment.swapped if segment.row == 3 * segment.keys.shape[1] else segment.truth

    subjects = {"real": REAL._replace(version="lapse", draw=lapse)}
    shards = [shard for shard in protocol.shards if shard.kind == "long"]
    lapsed = figures(score("", shards, subjects, ScorerFactory(CPU, folder).reading(folder), folder / "scored"))["real"]
    assert (lapsed["binding/reader/long"], lapsed["drift/obeys/041s"], lapsed["drift/obeys/051s"]) == (0, 0, 1)

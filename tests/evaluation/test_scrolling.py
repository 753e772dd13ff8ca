"""The judges on Arena's scrolling stage, against what only the game knows: its camera and its empty scenery."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight.collectors.arena.game import Arena
from wantofight.collectors.bots.controllers import bot
from wantofight.episodes.keys import cancel_opposites
from wantofight.evaluation.judges.backdrops import Backdrops, covered
from wantofight.evaluation.judges.spoiling import soften, spoil
from wantofight.evaluation.protocols.camera import ground_rows, on_stage, pan
from wantofight.evaluation.protocols.combat import blows
from wantofight.evaluation.suites.tracks import Track

SIZE = (64, 48)


def fight(stage, seed, rows=120):
    game, random, seen = Arena(SIZE, stage), np.random.default_rng(seed), []
    start, bots = game.reset(seed), [bot(game, player, random) for player in range(2)]
    for _ in range(rows):
        frame = game.step(cancel_opposites(np.stack([next(each) for each in bots])))
        empty = game._scenery.backdrop(game._state.fight)
        game._scenery.overlay(empty, game._state.fight)
        seen.append((frame, (empty + 0.5).astype(np.uint8), game._state.fight.camera / SIZE[0], game.telemetry))
    video, empty, camera, states = zip(*seen, strict=True)
    return SimpleNamespace(
        video=np.stack(video),
        empty=np.stack(empty),
        camera=np.subtract(camera, camera[0]),
        track=Track.of(states, SIZE),
        names=[player.name for player in start.players],
    )


def backdrops_of(fights):
    return Backdrops(np.concatenate([one.video for one in fights]), np.concatenate([one.track.boxes for one in fights]))


@pytest.fixture(scope="module")
def fights():
    return [fight("scrolling", seed) for seed in range(16)]


@pytest.fixture(scope="module")
def backdrops(fights):
    """They have not seen the first four fights."""
    return backdrops_of(fights[4:])


def test_an_erased_fighter_leaves_the_scenery_and_no_patch(fights, backdrops):
    def wrong(behind):
        shares = []
        for one in fights[:4]:
            for frame, empty, boxes in zip(one.video[::8], one.empty[::8], one.track.boxes[::8], strict=True):
                spoilt = spoil(frame, behind(frame, boxes), boxes, 0, "erased", np.random.default_rng(0))
                gone = covered(boxes[spoilt.players], SIZE)
                expected = np.where(gone[..., None], empty, frame)
                shares.append((np.abs(spoilt.frame.astype(int) - expected).max(axis=-1) > 4).sum() / gone.sum())
        return np.mean(shares)

    assert wrong(backdrops.behind) < 0.03 < 0.12 < wrong(lambda *_: backdrops.median)


def test_a_still_stage_is_its_median_and_has_no_camera():
    still = [fight("still", seed, 60) for seed in range(6)]
    backdrops, one = backdrops_of(still), still[0]
    for frame, boxes in zip(one.video[::8], one.track.boxes[::8], strict=True):
        assert np.array_equal(backdrops.behind(frame, boxes)[4:], backdrops.median[4:])
    assert not ground_rows(one.track, backdrops.moving_rows).any()


def test_saved_backdrops_give_the_same_scenery(tmp_path, fights, backdrops):
    backdrops.save(tmp_path)
    loaded, frame, boxes = Backdrops.load(tmp_path), fights[0].video[50], fights[0].track.boxes[50]
    assert loaded.version == backdrops.version != backdrops_of(fights[:1]).version
    assert np.array_equal(loaded.behind(frame, boxes), backdrops.behind(frame, boxes))


def test_the_camera_is_followed_from_the_pixels_and_noise_does_not_move_it(fights, backdrops):
    random = np.random.default_rng(0)
    assert np.ptp([one.camera for one in fights[:4]]) > 1 / 8
    for one in fights[:4]:
        rows, boxes = ground_rows(one.track, backdrops.moving_rows), one.track.boxes
        assert pan(one.video, boxes, rows) == pytest.approx(one.camera, abs=0.5 / SIZE[0])
        frozen = np.stack([soften(one.video[0], random) for _ in range(32)])
        assert np.abs(pan(frozen, boxes[[0] * 32], rows)).max() <= 1 / SIZE[0]


def test_knockback_is_a_move_against_the_stage(fights, backdrops):
    def knockbacks(seen, real):
        return [value for name, _, value in blows(seen, real, 2 / 24) if name == "combat/knockback"]

    on_screen, followed, known = [], [], []
    for one in fights:
        real = on_stage(one.track, one.video, ground_rows(one.track, backdrops.moving_rows))
        exact = replace(one.track, boxes=one.track.boxes + one.camera[:, None, None] * [1, 0, 1, 0])
        on_screen += knockbacks(one.track, one.track)
        followed += knockbacks(exact, real)
        known += knockbacks(real, exact)
    # A camera that follows the fighters hides half of a slide.
    assert len(on_screen) < len(followed) == len(known) and all(followed + known)

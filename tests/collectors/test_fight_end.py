"""Episodes of a game with no telemetry: they hold only the fight, and its fighters meet."""

import numpy as np
import pytest

from wantofight.collectors.arena.game import Arena
from wantofight.collectors.bots.controllers import bot
from wantofight.collectors.bots.sight import Sight
from wantofight.collectors.rollouts.fight_end import without_menu_at_end
from wantofight.episodes.game import Telemetry
from wantofight.episodes.scene import fight_frames


class Blind(Arena):
    """After `at` rows, and for `rows` of them, it ignores the keys and shows `picture(frame)`."""

    has_menus = True

    def __init__(self, at=10**6, rows=0, picture=lambda frame: frame, stage="scrolling"):
        self.pause, self.picture, self.row = range(at, at + rows), picture, 0
        super().__init__((64, 48), stage)

    @property
    def telemetry(self):
        return Telemetry((), False)

    def step(self, keys):
        paused, self.row = self.row in self.pause, self.row + 1
        frame = super().step(np.zeros((2, 8), bool) if paused else keys)
        return self.picture(frame) if paused else frame

    def bookmark(self):
        back, row = super().bookmark(), self.row
        return lambda: (back(), setattr(self, "row", row))


@pytest.mark.parametrize(
    ("rows", "picture"),
    [(8, np.zeros_like), (999, np.zeros_like), (999, lambda frame: frame[::-1].copy()), (999, lambda frame: frame)],
    ids=["black between rounds", "black", "menu of the same colours", "no pad acts"],
)
def test_an_episode_ends_with_its_fight(tmp_path, record, rows, picture):
    episode = record(tmp_path / "one", rows=260, game=Blind(65, rows, picture))
    assert 50 < episode.header.frames <= 66


@pytest.mark.parametrize(("rows", "picture"), [(3, np.zeros_like), (90, lambda frame: frame)], ids=["flash", "pause"])
def test_a_flash_or_a_pause_does_not_end_an_episode_and_forks_leave_no_trace(tmp_path, record, rows, picture):
    episode = record(tmp_path / "one", rows=260, game=Blind(65, rows, picture))
    assert episode.header.frames > 240
    assert np.array_equal(Blind(65, rows, picture).render(episode.start_state, episode.keys()), episode.frames())


def test_a_rendered_sequence_is_a_fight_until_it_fades(random_keys):
    game = Arena((64, 48), "tournament")
    frames = game.render(game.reset().state, random_keys(100))
    faded = (frames * np.clip((90 - np.arange(101)) / 20, 0, 1)[:, None, None, None]).astype(np.uint8)
    assert fight_frames(frames) == 101
    assert 70 <= fight_frames(faded) < 80


@pytest.mark.parametrize(("dark", "kept"), [(5, 20), (60, 80)])
def test_peoples_play_loses_only_a_short_end_outside_the_fight(random_keys, dark, kept):
    game = Blind(20, dark, np.zeros_like)
    start, steps = game.reset(), ((row, game.step(row), game.telemetry) for row in random_keys(20 + dark))
    assert len(list(without_menu_at_end(game, start.frame, steps))) == kept


def test_sight_tells_which_side_each_fighter_is_on():
    game, random, agreed = Arena((128, 96), "tournament"), np.random.default_rng(0), []
    for seed in range(4):
        sight, bots = Sight(game.reset(seed)), [bot(game, player, random) for player in range(2)]
        for _ in range(60):
            sight.see(game.step([next(one) for one in bots]))
            seen, true = (one.centre[0] < other.centre[0] for one, other in (sight.fighters(), game.telemetry.players))
            agreed.append(seen == true)
    assert np.mean(agreed) > 0.9

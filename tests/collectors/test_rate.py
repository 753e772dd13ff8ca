"""A game of 15 frames a second is timed and shown at that rate."""

from contextlib import closing

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

from wantofight import open_game
from wantofight.collectors.config import RecordingConfig
from wantofight.episodes.trace import write_trace
from wantofight.episodes.video import write_episode_video
from wantofight.flows.data.orders import Order, recipe_of
from wantofight.play.screens import GameScreen
from wantofight.policy.corpus import active_minutes


@pytest.fixture
def slow_game(boxing_file):
    return boxing_file(frame_skip=4)


def test_a_minute_of_collection_is_a_minute_of_the_game(slow_game, smoke_params, tmp_path):
    params = smoke_params(f"game.name={slow_game}")
    order = Order(batch="one", seed=0, recipe=recipe_of(params), bots=RecordingConfig(minutes=1, episode_frames=100))
    assert sum(job.rows for job in order.jobs(tmp_path, params.game)) == 15 * 60


def test_an_episode_its_video_and_live_play_keep_the_games_time(slow_game, record, tmp_path):
    with closing(GameScreen(open_game(slow_game))) as screen:
        episode = record(tmp_path / "one", rows=599, game=screen.game)
        short = record(tmp_path / "two", rows=14, game=screen.game)
        assert screen.pace == 1 / 15
    assert active_minutes([episode]) * 60 == pytest.approx(40, abs=1)
    write_episode_video(tmp_path / "one.gif", short)
    assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(Image.open(tmp_path / "one.gif"))) == 1000


def test_a_rendered_video_imports_again_with_a_row_for_each_frame(slow_game, cli, tmp_path):
    write_trace(tmp_path / "keys.csv", np.ones((30, 2, 8), bool) & (np.arange(8) == 3))
    cli("render", "--game", slow_game, "--keys", tmp_path / "keys.csv", "--out", tmp_path / "real.mp4")
    with av.open(tmp_path / "real.mp4") as video:
        assert video.streams.video[0].average_rate == 15
    workspace = "--workspace", tmp_path / "workspace"
    cli("init", "--profile", "smoke", "--game", slow_game, *workspace)
    output = cli(
        "import", tmp_path / "real.mp4", "--keys", tmp_path / "keys.csv", "--players", "white", "black", *workspace
    )
    assert "Imported 30 rows as 1 episodes, paired at 15 rows a second" in output

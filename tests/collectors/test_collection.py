import os
import signal
import time

import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.game_file import load_native
from wantofight.collectors.rollouts.collection import bot_jobs, collect, playback_jobs
from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.stored import tree_hash


@pytest.mark.parametrize("game", ["arena", "boxing"])
@pytest.mark.parametrize("kind", ["bots", "playback"])
def test_replay_equals_recording(tmp_path, smoke_params, random_keys, game, kind):
    params = smoke_params(f"game.name={game}", "recordings.minutes=0.2")
    plans = {
        "bots": lambda: bot_jobs(params.recordings, 0),
        "playback": lambda: playback_jobs(params.playback, 0, lambda *shape: random_keys(*shape[:2])[:, :, 0]),
    }
    collect(tmp_path / "data/batches/one", kind, params.game, plans[kind])
    episodes = batch_episodes(tmp_path / "data/batches/one")
    assert {episode.header.split for episode in episodes} == {"train", "validation"}
    with load_native(params.game) as replay:
        for episode in episodes:
            assert np.array_equal(replay.render(episode.start_state, episode.keys()), episode.frames())
            assert set(episode.header.sources) == {"bot" if kind == "bots" else "policy"}
            assert episode.keys().any(axis=(0, 2)).sum() == (1 if episode.header.curriculum == "single" else 2)


def test_an_episode_is_at_most_one_round(tmp_path, record):
    game = open_game("arena", (64, 48))
    episode = record(tmp_path / "one", rows=5000, game=game)
    assert episode.header.frames < 5000
    assert game.telemetry.round_over


@pytest.mark.slow
def test_ctrl_c_loses_no_episode_and_the_next_run_finishes_the_batch(tmp_path, cli, spawn):
    cli("init", "--workspace", tmp_path, "--profile", "smoke", "--set", "recordings.minutes=20")
    cli("stage", "code", "--workspace", tmp_path)

    def finished():
        return {path.parent: tree_hash(path.parent) for path in tmp_path.glob("data/batches/*/[!.]*/episode.json")}

    process = spawn("stage", "recordings", "--workspace", tmp_path)
    while process.poll() is None and not finished():
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    kept = finished()
    assert kept
    assert not finished_batches(tmp_path)

    cli("stage", "recordings", "--workspace", tmp_path)
    assert kept.items() < finished().items()
    assert len(batch_episodes(*finished_batches(tmp_path))) == len(finished())

"""The engines that come with the package."""

import subprocess
import sys

import numpy as np
import pytest

from wantofight import Engine, WanToFightError, open_game
from wantofight.episodes.keys import Key
from wantofight.evaluation.protocols.pixels import psnr, squared_error
from wantofight.flows.tracking.engines import SHIPPED, SHIPPED_ENGINES, find_engine
from wantofight.models.engine import play_trace


@pytest.mark.parametrize("name", SHIPPED_ENGINES)
def test_it_is_small_and_plays_with_no_game_no_pipeline_and_no_torch(tmp_path, name):
    assert sum(path.stat().st_size for path in SHIPPED_ENGINES[name].rglob("*")) <= 16_000_000
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["wantofight.collectors", "torch", "prefect", "dvc", "mlflow", "transformers"]))
from wantofight import Engine
engine = Engine.load({name!r})
print(engine.start(engine.starts[0]).step([[[0] * 8] * 2] * 8).shape)
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True) == "(8, 96, 128, 3)\n"


def test_a_workspace_s_own_engine_comes_first_and_a_named_workspace_must_have_one(tmp_path, bundle, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "workspace").mkdir()
    assert find_engine(None, or_shipped=True) == SHIPPED
    with pytest.raises(WanToFightError, match="holds no engine"):
        Engine.load("workspace")
    bundle.rename(tmp_path / "workspace/engine")
    assert (Engine.load().size, Engine.load("shipped").size) == ((64, 48), (128, 96))


@pytest.mark.parametrize("player", [0, 1])
def test_walking_in_and_punching_ends_in_a_ko_and_a_new_round(player):
    engine, game = Engine.load("shipped", "cpu"), open_game("arena", (128, 96))
    start, keys = game.reset(5), np.zeros((40, 24, 2, 8), bool)
    toward = Key.RIGHT if start.players[player].box[0] < start.players[1 - player].box[0] else Key.LEFT
    keys[:, :9, player, toward] = keys[:, 9:12, player, Key.HEAVY_PUNCH] = True
    match = engine.start(start)
    video = np.concatenate([match.step(chunk) for chunk in keys.reshape(-1, 8, 2, 8)[:40]])
    assert psnr(squared_error(video[:8], game.render(start.state, keys[0, :8])[1:])) > 22
    # A bar's pixels are orange while that much health is left.
    bars = (video[:, 5, :, 0] > 200).reshape(-1, 2, 64).sum(axis=2)
    knocked_out = np.flatnonzero(bars[:, 1 - player] == 0)[0]
    assert (bars[: knocked_out + 1, player] == 48).all()
    assert (bars[knocked_out:] == 48).all(axis=1).any()


@pytest.mark.parametrize("player", [0, 1])
def test_down_forward_and_a_punch_throw_a_projectile_and_down_back_and_a_punch_do_not(player):
    engine, game = Engine.load("tournament"), open_game("arena", (128, 96), "tournament")
    start = max(engine.starts[:8], key=lambda start: abs(start.players[0].box[0] - start.players[1].box[0]))
    ways = (
        (Key.RIGHT, Key.LEFT)
        if start.players[player].box[0] < start.players[1 - player].box[0]
        else (Key.LEFT, Key.RIGHT)
    )
    for way, throws in zip(ways, (True, False), strict=True):
        keys = np.zeros((40, 2, 8), bool)
        keys[2:6, player, Key.CROUCH] = keys[6:9, player, way] = keys[9:12, player, Key.LIGHT_PUNCH] = True
        drawn, real = np.stack(list(play_trace(engine, start, keys, 0))), game.render(start.state, keys)
        for video in (drawn, real):
            flame = (np.abs(video[:, 56:76].astype(int) - (255, 120, 16)).max(axis=-1) < 30).sum(axis=(1, 2)) > 8
            assert (flame.sum() > 4) == throws
        # Both bars and the clock.
        assert np.abs(drawn[-1, 4:8].astype(int) - real[-1, 4:8]).max() < 40


def test_an_idle_round_runs_out_of_time_and_another_begins():
    engine, game = Engine.load("tournament"), open_game("arena", (128, 96), "tournament")
    match, idle, clock = engine.start(start := engine.starts[0]), np.zeros((8, 2, 8), bool), np.s_[:, 2:12, 56:72]
    drawn = np.concatenate([match.step(idle) for _ in range(250)])[clock]
    real = game.render(start.state, np.zeros((2000, 2, 8), bool))[1:][clock]
    for frame in (615, 1785, 1815, 1960):
        assert (real[frame - 30 : frame + 30] == drawn[frame]).all(axis=(1, 2, 3)).any()


def test_a_game_and_the_error_class_import_no_torch():
    script = "import sys; from wantofight import WanToFightError, open_game; open_game(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"

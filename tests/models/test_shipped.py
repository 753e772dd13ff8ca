"""The engine that comes with the package."""

import subprocess
import sys

import numpy as np
import pytest

from wantofight import Engine, WanToFightError, open_game
from wantofight.episodes.keys import Key
from wantofight.evaluation.metrics import psnr, squared_error
from wantofight.flows.tracking.engines import SHIPPED, find_engine


def test_it_is_small_and_plays_with_no_game_no_pipeline_and_no_torch(tmp_path):
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) <= 16_000_000
    script = """
import sys
sys.modules.update(dict.fromkeys(["wantofight.collectors", "torch", "prefect", "dvc", "mlflow", "transformers"]))
from wantofight import Engine
engine = Engine.load()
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


def test_a_game_and_the_error_class_import_no_torch():
    script = "import sys; from wantofight import WanToFightError, open_game; open_game(); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"

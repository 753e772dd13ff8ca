"""python from_linux.py FOLDER: collects and generates on this system, for the tests on Windows to compare with."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from wantofight.collectors.rollouts.collection import bot_jobs, collect, playback_jobs
from wantofight.episodes.trace import write_trace
from wantofight.flows.hosts.emulator import game_code
from wantofight.flows.workspace.params import profile_params
from wantofight.flows.workspace.workspace import Workspace
from wantofight.policy.sampler import Sampler

GAMES = ("arena", "boxing")


def play_seeded(folder, game):
    """A batch of bots and one of the shipped engine's policy, which are the two kinds that hosts play."""
    params = profile_params("smoke", [f"game.name={game}"])
    policy = Sampler.load(Path(sys.modules["wantofight"].__file__).parent / "models/shipped/policy.safetensors")
    collect(folder / "data/batches/bots", "bots", params.game, lambda: bot_jobs(params.recordings, 7))
    collect(
        folder / "data/batches/policy",
        "playback",
        params.game,
        lambda: playback_jobs(params.playback, 7, policy.sample),
    )


def wantofight(*arguments):
    subprocess.run([sys.executable, "-m", "wantofight.cli.main", *map(str, arguments)], check=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for game in GAMES:
        play_seeded(folder / game / "seeded", game)
        place = "--workspace", folder / game / "host"
        wantofight(
            "init", "--role=emulator", "--profile=smoke", f"--game={game}", f"--remote={folder / game}/share", *place
        )
        wantofight("collect", "--hours=0.003", *place)
        (folder / game / "code.txt").write_text(game_code(Workspace(place[1])))
    write_trace(folder / "keys.csv", np.random.default_rng(0).random((8, 2, 8)).repeat(8, axis=0) < 0.25)
    wantofight("generate", "--engine=shipped", "--keys", folder / "keys.csv", "--out", folder / "generated.npy")

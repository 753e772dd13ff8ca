"""Integrations and movies from stable-retro itself."""

import json
import shutil
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pytest

from wantofight import open_game
from wantofight.collectors.game_file import read_spec
from wantofight.collectors.libretro.files import locate
from wantofight.collectors.libretro.ram import RamLayout, RamValue
from wantofight.collectors.stable_retro.integration import Integration
from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.keys import Key

ROM = "package:ale_py/roms/boxing.bin"
# Boxing's own integration has no state for two, so one is saved. Then each movie's keys change every `hold` frames.
RECORD = """
import gzip, sys, numpy as np, stable_retro as retro
folder = sys.argv[1]
retro.data.Integrations.add_custom_path(folder)
def make(**options):
    return retro.make("Mine-Atari2600", inttype=retro.data.Integrations.CUSTOM_ONLY, render_mode="rgb_array",
                      use_restricted_actions=retro.Actions.ALL, **options)
game = make(state=retro.State.NONE, players=2)
game.reset()
for frames, button in [(30, 1), (4, 2), (4, 1), (4, 3), (40, 1)]:
    for _ in range(frames):
        game.step(np.arange(16) == button if button != 1 else np.zeros(16, bool))
with gzip.open(f"{folder}/Mine-Atari2600/Two.state", "wb") as file:
    file.write(game.em.get_state())
game.close()
for name, players, hold in [("even", 2, 6), ("odd", 2, 3), ("alone", 1, 6)]:
    game = make(state="Two", players=players)
    game.record_movie(f"{folder}/{name}.bk2")
    game.reset()
    keys = np.zeros((20, players, 8), bool)
    keys[..., [0, 5, 7]] = np.random.default_rng(0).random((20, players, 3)) < 0.5
    keys = keys.repeat(hold, axis=0)
    places = [(game.step(row.ravel()), game.get_ram()[32:34].copy())[1] for row in keys]
    np.savez(f"{folder}/{name}.npz", keys=keys, places=places)
    game.stop_record()
    game.close()
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("retro")
    mine = shutil.copytree(Integration.find("Boxing-Atari2600").folder, folder / "Mine-Atari2600")
    (mine / "scenario.json").write_text(
        json.dumps({"done": {"variables": {"score1": {"op": "greater-than", "reference": 98}}}})
    )
    shutil.copy(locate(ROM, folder), mine / "rom.a26")
    subprocess.run([sys.executable, "-c", RECORD, folder], check=True)
    return folder


@pytest.fixture
def workspace(tmp_path, cli):
    cli("init", "--workspace", tmp_path, "--profile", "smoke", "--game", "boxing")
    return "--workspace", tmp_path, "--players", "white", "black"


@pytest.mark.slow
def test_an_integration_gives_its_two_player_state_its_scores_and_its_end(recorded, cli, tmp_path):
    output = cli("import-game", recorded / "Mine-Atari2600", "--out", tmp_path / "game.yaml", "--effort", 0.05)
    assert "1 of the integration's 2 states" in output and "score1 and score2 of data.json pass" in output
    spec = read_spec(str(tmp_path / "game.yaml"))
    assert [(player.left.address, player.health.address) for player in spec.players] == [(160, 147), (161, 146)]
    assert [(test.address, test.at_least) for (test,) in spec.round_over] == [(146, 99)]


def test_a_word_of_a_68000_is_read_as_stable_retro_means_it():
    integration = Integration.find("StreetFighterIISpecialChampionEdition-Genesis")
    assert integration.health_names() == ("health", "enemy_health")
    value = RamValue(**integration.variables()["health"])
    assert value.read(RamLayout(**integration.layout()), {0x8042: 176, 0x8043: 0}) == 176


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["NoSuch-Nes"], "is not a folder with a data.json"),
        (["Boxing-Atari2600"], "Give yours with --rom"),
        (["Tennis-Atari2600", "--rom", ROM], "is not the ROM that"),
        (["Boxing-Atari2600", "--rom", ROM, "--health", "score1", "hp"], "no variable 'hp'"),
    ],
)
def test_an_integration_that_cannot_be_taken_says_why(cli, tmp_path, arguments, cause):
    assert cause in cli("import-game", *arguments, "--out", tmp_path / "game.yaml", fails=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["even", "odd"])
def test_a_movie_plays_as_it_did_in_stable_retro_and_keeps_its_state_only_if_its_rows_replay(
    recorded, cli, workspace, name
):
    for _ in range(2):
        output = cli("import", recorded / f"{name}.bk2", *workspace)
    (batch,), truth = finished_batches(workspace[1]), np.load(recorded / f"{name}.npz")
    (episode,) = batch_episodes(batch)
    held = truth["keys"].reshape(-1, 2, 2, 8).any(axis=1)
    assert np.array_equal(episode.keys()[..., [Key.LIGHT_PUNCH, Key.CROUCH, Key.RIGHT]], held[..., [0, 5, 7]])
    assert np.array_equal(episode.fighters()[0][1:, :, 0] - (5, 3), truth["places"][1::2])
    assert episode.header.sources == ("import", "import")
    assert bool(episode.start_state) == (name == "even") == ("only the keyboard policy" not in output)
    if name == "even":
        with open_game("boxing") as game:
            assert np.array_equal(game.render(episode.start_state, episode.keys()), episode.frames())


def test_a_movie_that_cannot_be_taken_says_why_and_leaves_no_batch(recorded, cli, workspace, tmp_path):
    (tmp_path / "cut.bk2").write_bytes((recorded / "even.bk2").read_bytes()[:200])
    with ZipFile(recorded / "even.bk2") as movie, ZipFile(tmp_path / "other.bk2", "w") as other:
        for name in movie.namelist():
            other.writestr(name, b"\0" * 400 if name == "Core.bin" else movie.read(name))
    causes = {
        recorded / "alone.bk2": "players=2",
        tmp_path / "cut.bk2": "not a whole",
        tmp_path / "other.bk2": "refused the saved",
    }
    for path, cause in causes.items():
        assert cause in cli("import", path, *workspace, fails=True)
    assert "--keys has no use" in cli("import", recorded / "even.bk2", "--keys", "keys.csv", *workspace, fails=True)
    assert not finished_batches(workspace[1])

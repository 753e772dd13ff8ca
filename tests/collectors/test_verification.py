import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.checks.verification import verify
from wantofight.collectors.game_file import game_file, read_spec
from wantofight.collectors.libretro.files import locate, locate_core
from wantofight.collectors.rollouts.collection import bot_jobs, collect, play, play_all
from wantofight.episodes.game import Game
from wantofight.episodes.yaml_file import read_yaml


def failed(game):
    return {check.name for check in verify(game) if not check.passed}


def shift_frames(game):
    step, reset, last = game.step, game.reset, []

    def late_reset(*arguments, **options):
        start = reset(*arguments, **options)
        last[:] = [start.frame]
        return start

    game.bookmark = lambda: Game.bookmark(game)
    game.reset, game.step = late_reset, lambda row: (last.append(step(row)), last.pop(0))[1]


def swap_pads(game):
    step = game.step
    game.step = lambda row: step(row[::-1])


def lose_a_key(game):
    step, mask = game.step, np.ones((2, 8), bool)
    mask[1, 2] = False
    game.step = lambda row: step(row & mask)


def drop_rows_at_random(game):
    step, random = game.step, np.random.default_rng(0)
    game.step = lambda row: step(row & (random.random() < 0.8))


@pytest.fixture(params=["arena", "scrolling arena", "boxing", "boxing with no telemetry"])
def game(request, blind_boxing):
    if "arena" in request.param:
        return open_game("arena", (64, 48), "still" if request.param == "arena" else "scrolling")
    return open_game("boxing" if request.param == "boxing" else blind_boxing)


def test_a_sound_game_passes(game):
    assert failed(game) == set()


@pytest.mark.parametrize(
    ("plant", "check"),
    [(shift_frames, "lag"), (swap_pads, "pads"), (lose_a_key, "keys"), (drop_rows_at_random, "replay")],
)
def test_a_planted_fault_is_caught(game, plant, check):
    plant(game)
    assert check in failed(game)


@pytest.mark.parametrize(
    ("player", "field", "change", "check"),
    [
        (0, "left", {"address": 34}, "positions"),
        (1, "top", {"address": 34}, "positions"),
        (1, "top", {"scale": -1, "offset": 190}, "positions"),
        (0, "left", {"offset": 60}, "positions"),
        (0, "health", {"address": 18}, "health"),
        (1, "health", {"address": 60}, "health"),
    ],
)
def test_a_wrong_ram_address_is_caught(boxing_file, cli, capsys, player, field, change, check):
    players = read_yaml(game_file("boxing"))["players"]
    players[player][field].update(change)
    cli("verify", "--game", boxing_file(players=players, cross=None), "--json", fails=True)
    assert check in {finding["name"] for finding in json.loads(capsys.readouterr().out) if not finding["passed"]}


def test_collection_verifies_first(tmp_path, smoke_params, boxing_file):
    params = smoke_params(f"game.name={boxing_file(lag=1)}")
    with pytest.raises(WanToFightError, match="fails the check `lag`"):
        collect(tmp_path / "data/batches/one", "bots", params.game, lambda: bot_jobs(params.recordings, 0))
    assert not list(tmp_path.rglob("*.parquet"))


def test_an_episode_that_fails_its_spot_check_is_not_kept(tmp_path, smoke_params):
    game, job = open_game("arena", (64, 48)), bot_jobs(smoke_params().recordings, 0)[0]
    drop_rows_at_random(game)
    with pytest.raises(WanToFightError, match="Frame lock is lost"):
        play(game, job, tmp_path / "one", check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("field", "name"), [("rom", "ROM or BIOS"), ("core", "core")])
def test_a_changed_file_stops_collection_and_finished_episodes_stay(tmp_path, smoke_params, boxing_file, field, name):
    copy = Path(
        shutil.copy(
            (locate_core if field == "core" else locate)(getattr(read_spec("boxing"), field), tmp_path), tmp_path
        )
    )
    params, batch = smoke_params(f"game.name={boxing_file(**{field: str(copy)})}"), tmp_path / "data/batches/one"
    episodes = play_all(params.game, batch, bot_jobs(params.recordings, 0), 1)
    first = next(episodes)
    # Both end in bytes that are never run: a spare vector, and a section header's padding.
    copy.write_bytes(copy.read_bytes()[:-1] + b"\x01")
    with pytest.raises(WanToFightError, match=f"The {name} of boxing changed while it ran"):
        next(episodes)
    with pytest.raises(WanToFightError, match=f"The {name} of boxing has changed since one was collected"):
        collect(batch.with_name("two"), "bots", params.game, list)
    assert list(batch.iterdir()) == [first.folder]
    assert len(first.frames()) == 151


def test_doctor_passes_a_sound_host_and_names_the_fix_for_a_fault(tmp_path, cli, capsys, boxing_file, monkeypatch):
    def finding(game):
        cli("doctor", "--game", game, "--workspace", tmp_path / "none", fails=True)
        (line,) = (line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED"))
        return line

    monkeypatch.setattr("wantofight.flows.diagnostics.doctor._LEAST_FREE_GB", 0)
    assert "160x210" in cli("doctor", "--game", "boxing", "--workspace", tmp_path / "none")
    assert "--core FILE" in finding("kof97")
    assert "wantofight record" in finding(boxing_file(starts=None))
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "xvfb-run" in finding(boxing_file(backend="retroarch"))
    monkeypatch.setenv("PATH", "")
    assert "apt-get install retroarch" in finding(boxing_file(backend="retroarch"))
    monkeypatch.setattr("wantofight.collectors.desktop.process.sys", SimpleNamespace(platform="darwin"))
    assert "Write `backend: libretro`" in finding(boxing_file(backend="retroarch"))
    monkeypatch.setattr("wantofight.flows.diagnostics.doctor._LEAST_FREE_GB", 1e9)
    assert "GB free" in finding("arena")
    assert not (tmp_path / "none").exists()


@pytest.mark.slow
def test_the_collection_benchmark_reports_its_ratios(tmp_path, cli):
    cli("init", "--workspace", tmp_path, "--profile", "smoke", "--game", "boxing")
    figures = json.loads(cli("bench", "--collection", "--seconds", 2, "--workspace", tmp_path, "--json"))["collection"]
    assert figures["one_against_bare"] == figures["one_process"] / figures["bare_loop"]


@pytest.mark.parametrize(("rom", "frame_skip"), [("ice_hockey", 4), ("tennis", 2), ("fishing_derby", 2)])
def test_a_game_that_is_not_left_against_right_passes_until_its_pads_are_swapped(boxing_file, rom, frame_skip):
    blind = dict.fromkeys(("players", "round_over", "cross", "junk"))
    with open_game(boxing_file(rom=f"package:ale_py/roms/{rom}.bin", frame_skip=frame_skip, **blind)) as game:
        assert failed(game) == set()
        swap_pads(game)
        assert failed(game) == {"pads"}


def test_a_later_start_that_collection_would_stop_on_is_caught(boxing_file):
    """By this `in_fight`, the last start comes too late, and so lies outside the fight."""
    starts = [{"players": ["white", "black"]}] * 3 + [{"players": ["white", "black"], "presses": [{"frames": 1500}]}]
    with open_game(boxing_file(starts=starts, in_fight=[{"address": 17, "at_least": 0x40}])) as game:
        assert "Start 4 of boxing does not last" in verify(game)[0].finding


def test_a_later_start_in_which_the_pads_are_dead_is_caught(boxing_file):
    starts = [{"players": ["white", "black"]}] * 3 + [{"players": ["white", "black"], "presses": [{"frames": 7200}]}]
    with open_game(boxing_file(starts=starts, round_over=None, cross=None)) as game:
        assert "The pads do nothing in start 4" in verify(game)[0].finding

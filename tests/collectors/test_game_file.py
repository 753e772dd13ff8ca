"""The least that a game file needs, and how its core, states and values are read."""

import gzip
import shutil
import struct
import zlib
from types import SimpleNamespace

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.checks.verification import verify
from wantofight.collectors.game_file import BUILT_IN, game_version, read_spec
from wantofight.collectors.libretro.console import Console
from wantofight.collectors.libretro.files import locate_core
from wantofight.collectors.libretro.ram import Condition, RamLayout, RamValue
from wantofight.collectors.libretro.spec import PlayerSpec
from wantofight.episodes.yaml_file import write_yaml


def retroarch(state):
    return b"RASTATE\x01" + struct.pack("<4sI", b"MEM ", len(state)) + state + bytes(-len(state) % 8) + b"END \0\0\0\0"


def rzip(data):
    chunks = [zlib.compress(data[at : at + 256]) for at in range(0, len(data), 256)]
    return (
        b"#RZIPv\x01#"
        + struct.pack("<IQ", 256, len(data))
        + b"".join(struct.pack("<I", len(one)) + one for one in chunks)
    )


@pytest.fixture
def least(tmp_path):
    def write(wrap=bytes):
        with Console(read_spec("boxing"), tmp_path) as console:
            (tmp_path / "fight.state").write_bytes(wrap(console.booted.core))
        fields = {"core": "stella", "rom": "package:ale_py/roms/boxing.bin", "starts": [{"state": "fight.state"}]}
        write_yaml(tmp_path / "ring.yaml", fields)
        return tmp_path / "ring.yaml"

    return write


def test_a_core_a_rom_and_a_start_are_enough(least, record, tmp_path):
    with open_game(least()) as game:
        assert [check for check in verify(game) if not check.passed] == []
        white, black = game.portraits.values()
        header = record(tmp_path / "one", game=game).header
    assert (header.game.name, header.identities) == ("ring", ("p1", "p2"))
    assert white.shape[0] < 60 and (white.min(axis=2) > 200).mean() > 0.25 and (black.max(axis=2) < 30).mean() > 0.25


def test_a_lag_that_is_left_out_is_measured(boxing_file):
    """With a row for each emulator frame, Boxing's keys show a row late."""
    with open_game(boxing_file(lag=None, frame_skip=1)) as game:
        state = game.save_state()
        assert (game.lag, game.save_state()) == (1, state)


@pytest.mark.parametrize("wrap", [gzip.compress, retroarch, lambda state: rzip(retroarch(state))])
def test_a_start_may_be_a_state_of_stable_retro_or_retroarch(least, wrap):
    with open_game(least()) as bare, open_game(least(wrap)) as wrapped:
        assert np.array_equal(bare.reset(0).frame, wrapped.reset(0).frame)
    with pytest.raises(WanToFightError, match=r"fight\.state"):
        open_game(least(lambda state: wrap(state)[:40]))


@pytest.mark.parametrize(("system", "suffix"), [("linux", ".so"), ("win32", ".dll"), ("darwin", ".dylib")])
@pytest.mark.parametrize("name", ["mine", "mine_libretro", "mine_libretro.so", "mine_libretro.dll"])
def test_a_core_is_found_by_its_name_on_each_system(tmp_path, monkeypatch, system, suffix, name):
    monkeypatch.setattr("wantofight.collectors.libretro.files.sys", SimpleNamespace(platform=system))
    monkeypatch.setenv("LIBRETRO_DIRECTORY", str(tmp_path / "cores"))
    (core := tmp_path / f"cores/mine_libretro{suffix}").parent.mkdir()
    core.touch()
    assert locate_core(name, tmp_path) == locate_core(f"cores/{name}", tmp_path) == core
    assert shutil.copy(core, tmp_path) == str(locate_core(name, tmp_path))
    with pytest.raises(WanToFightError, match="is missing from"):
        locate_core(f"elsewhere/{name}", tmp_path)


def test_a_field_that_has_gained_a_default_leaves_the_games_version_as_it_was():
    assert game_version("boxing") == "0c7f42e2b769"


def test_a_condition_tests_only_the_bits_of_its_mask():
    clear = Condition(address=0, mask=0x80, equals=0)
    assert [clear.holds(RamLayout(), {0: byte}) for byte in (0, 32, 0x80, 0xA0)] == [True, True, False, False]


def test_low_bytes_wrap_and_a_box_follows_the_sprite_that_its_condition_picks():
    left = RamValue(address=0, minus={"address": 1}, wrap=256)
    other = {"when": {"address": 2, "equals": 1}, "left": {"address": 1}, "top": 9}
    player = PlayerSpec(left=left, top=5, size=(2, 3), instead=[other])
    assert [player.box(RamLayout(), {0: 4, 1: 250, 2: on}) for on in (0, 1)] == [(10, 5, 12, 8), (250, 9, 252, 12)]


def test_a_start_may_have_presses_of_its_own(boxing_file):
    walk = [{"frames": 20, "hold": ["RIGHT"]}]
    starts = [{"players": ["white", "black"]}, {"players": ["pale", "dark"], "presses": walk}]
    boot = read_spec("boxing").model_dump(mode="json")["boot"]
    with open_game(boxing_file(starts=starts, warm_up=0)) as game:
        plain, pressed = game.reset(0), game.reset(2)
    with open_game(boxing_file(boot=boot + walk, warm_up=0)) as game:
        assert np.array_equal(game.reset(0).frame, pressed.frame)
    assert pressed.players[0].name == "pale" and pressed.players[0].box[0] > plain.players[0].box[0]


@pytest.mark.parametrize("name", BUILT_IN)
def test_no_key_of_a_built_in_game_pauses_it_and_its_core_is_one_that_stable_retro_brings(tmp_path, name):
    spec = read_spec(name)
    assert not {"START", "SELECT"} & set(spec.buttons.values())
    assert locate_core(spec.core, tmp_path).parents[1].name == "stable_retro"

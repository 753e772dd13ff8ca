"""The shipped game file on FBNeo's real kof97 driver. The set is a stand-in: zeros, and a short program as the BIOS."""

import struct
from itertools import product
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import psutil
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.libretro.setup import Fighter
from wantofight.episodes.keys import Key
from wantofight.episodes.yaml_file import read_yaml, write_yaml
from wantofight.flows.workspace.workspace import Workspace
from wantofight.play.setup import Setup

CORE = "package:stable_retro/cores/fbneo_libretro.so"
KB, MB = 1 << 10, 1 << 20
CARTRIDGE = {"p1.p1": MB, "p2.sp2": 4 * MB, "s1.s1": 128 * KB, "m1.m1": 128 * KB}
CARTRIDGE |= {f"c{n}.c{n}": (8 if n < 5 else 4) * MB for n in range(1, 7)} | {f"v{n}.v{n}": 4 * MB for n in (1, 2, 3)}
# A Neo Geo pad's bits, from the lowest: up, down, left, right, A, B, C, D.
BITS = [Key.JUMP, Key.CROUCH, Key.LEFT, Key.RIGHT, Key.LIGHT_PUNCH, Key.LIGHT_KICK, Key.HEAVY_PUNCH, Key.HEAVY_KICK]
CAMERA, IDLE = 300, np.zeros((2, 8), bool)


def program():
    """Each pad becomes its player's x, and both the backdrop. The timer becomes player 1's y. Player 1's D is a KO."""

    def at(opcode, address, *value):
        return struct.pack(f">{1 + len(value)}HI", opcode, *value, address)

    def read_pad(port):
        return bytes.fromhex("7000") + at(0x1039, port) + bytes.fromhex("4600")  # moveq #0; move.b port; not.b, in d0

    loop = [
        at(0x13C0, 0x300001),  # kick the watchdog
        at(0x33FC, 0x10B0CA, CAMERA) + at(0x13FC, 0x10A83E, 0) + at(0x13FC, 0x108239, 103),  # move #value, address
        at(0x3039, 0x10A83A) + at(0x33C0, 0x108126),
        read_pad(0x300000) + at(0x33C0, 0x108118) + bytes.fromhex("3200 e149"),  # and d1 = d0 << 8
        bytes.fromhex("0200 0080 0000 0067") + at(0x13C0, 0x108439),  # andi.b #$80; ori.b #103
        read_pad(0x340000) + at(0x33C0, 0x108318) + bytes.fromhex("8041") + at(0x33C0, 0x401FFE),  # or.w d1, d0
    ]
    code = struct.pack(">II", 0x10F300, 0xC00400).ljust(0x400, b"\0") + b"".join(loop) + at(0x4EF9, 0xC00400)
    return np.frombuffer(code.ljust(128 * KB, b"\0"), np.uint16).byteswap().tobytes()


def write_set(folder):
    """FBNeo takes a set with the wrong checksums only from fbneo/patched under its system folder."""
    bios = {"sp-s3.sp1": program()} | dict.fromkeys(("sm1.sm1", "sfix.sfix", "000-lo.lo"), bytes(128 * KB))
    (folder / "fbneo/patched").mkdir(parents=True)
    with ZipFile(folder / "fbneo/patched/kof97.zip", "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in ({f"232-{name}": bytes(size) for name, size in CARTRIDGE.items()} | bios).items():
            archive.writestr(name, data)
    ZipFile(folder / "neogeo.zip", "w").close()
    return {"rom": str(folder / "fbneo/patched/kof97.zip"), "bios": str(folder / "neogeo.zip"), "core": CORE}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("my roms"))


@pytest.fixture(scope="module")
def kof(tmp_path_factory, files):
    path = Workspace.prepare(tmp_path_factory.mktemp("kof"), game="kof97", files=files).root / "games/kof97.yaml"
    # The stand-in's fighters cannot change sides, so a start would be refused.
    write_yaml(path, {**read_yaml(path), "cross": []})
    setup = Setup(path)
    setup.screen("page").advance(IDLE)
    setup.keep(("page", 1), [Fighter(name=name, crop=(0, 0, 0.5, 0.5)) for name in ("kyo", "iori")])
    with open_game(path, (304, 224)) as game:
        yield game, game.reset(0), path


def pads(game):
    return [round(fighter.box[0]) + 40 + CAMERA for fighter in game.telemetry.players]


def test_all_sixteen_keys_reach_the_right_pad_on_the_right_frame(kof):
    game, start, _ = kof
    for player, key in product(range(2), Key):
        game.reset(state=start.state)
        row, expected = IDLE.copy(), [0, 0]
        row[player, key], expected[player] = True, 1 << BITS.index(key)
        frames, seen = zip(*((game.step(keys), pads(game)) for keys in (IDLE, row, IDLE)), strict=True)
        assert seen == ([0, 0], expected, [0, 0]), (player, key)
        assert [bool((frame != start.frame).any()) for frame in frames] == [False, True, False], (player, key)


def test_frames_are_shown_at_four_by_three_and_the_rate_is_the_boards(kof):
    with open_game(kof[2]) as game:
        assert game.reset().frame.shape == (384, 512, 3)
        assert game.info.fps == pytest.approx(59.18 / 2, abs=0.01)


def test_the_timer_is_pinned(kof):
    assert kof[1].players[0].box[1] == 0x6000 - 126


def test_a_round_ends_after_the_fall_that_follows_a_ko(kof):
    game, start, _ = kof
    game.reset(state=start.state)
    blow = IDLE.copy()
    blow[0, Key.HEAVY_KICK] = True
    game.step(blow)
    assert [fighter.health for fighter in game.telemetry.players] == [1, 0]
    game.render(game.save_state(), np.array([IDLE] * 44))
    assert not game.telemetry.round_over
    game.step(IDLE)
    assert game.telemetry.round_over


def test_the_error_page_of_a_bad_set_is_refused_and_leaves_nothing(tmp_path, cli):
    for name in ("kof97.zip", "neogeo.zip"):
        with ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("232-p1.p1", bytes(KB))
    files = "--rom", tmp_path / "kof97.zip", "--bios", tmp_path / "neogeo.zip", "--core", CORE
    for command in ("run", "record"):
        assert "did not load" in cli(command, "--game", "kof97", *files, "--workspace", tmp_path / "new", fails=True)
    assert not (tmp_path / "new").exists()


def test_without_its_files_or_a_start_the_game_says_what_to_do(tmp_path, files):
    with pytest.raises(WanToFightError, match="--rom FILE --bios FILE --core FILE"):
        Workspace.prepare(tmp_path, game="kof97")
    Workspace.prepare(tmp_path, game="kof97", files=files)
    name = Workspace.prepare(tmp_path, game="kof97").params().game.name
    with open_game(name) as game, pytest.raises(WanToFightError, match="has no start yet"):
        game.reset()


def test_a_closed_game_leaves_no_copy_of_its_core_in_memory(kof):
    def copies():
        return {region.path for region in psutil.Process().memory_maps() if "_libretro" in region.path}

    before = copies()
    for name in (kof[2], "boxing"):
        with open_game(name):
            assert len(copies() - before) == 1
    assert copies() == before

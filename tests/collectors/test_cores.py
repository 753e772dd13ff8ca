"""The host on the cores that stable-retro brings, with cartridges that are written here."""

import gzip
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from wantofight import WanToFightError, open_game
from wantofight.collectors.checks.replays import replays_alike
from wantofight.collectors.config import RecordingConfig
from wantofight.collectors.game_file import read_spec
from wantofight.collectors.libretro.cartridge import read_cartridge
from wantofight.collectors.libretro.console import Console
from wantofight.collectors.libretro.core import Core
from wantofight.collectors.libretro.files import locate, locate_core
from wantofight.collectors.rollouts.collection import bot_jobs, play
from wantofight.collectors.rollouts.probes import episode_digest
from wantofight.collectors.stable_retro.platforms import PLATFORMS
from wantofight.episodes.yaml_file import read_yaml, write_yaml

ALE = "package:ale_py/roms/{}.bin"
AIRSTRIKER = "package:stable_retro/data/stable/Airstriker-Genesis-v0/rom.md"


def mega_drive():
    """As each picture begins, it adds pad 1 to a sum, which is the backdrop's colour."""
    code = bytes.fromhex(
        "46fc2700 33fc800400c00004 33fc814400c00004"  # interrupts off, display on
        "13fc004000a10009 13fc004000a10003 7200"  # the pad's port
        "0839000300c00005 67f6 0839000300c00005 66f6"  # wait for a vertical blank, and for its end
        "343c03e8 51cafffe"  # and for some lines more
        "7000 103900a10003 4600 0200003f d240 33c100ff0000"  # d1 += the pad, and into RAM
        "23fcc000000000c00004 33c100c00000 60bc"  # and into colour 0
    )
    rom = bytearray(0x20000)
    rom[:8], rom[0x100:0x200] = struct.pack(">II", 0xFFFE00, 0x200), b"SEGA GENESIS".ljust(256)
    rom[0x1A0:0x1A8], rom[0x1F0], rom[0x200 : 0x200 + len(code)] = struct.pack(">II", 0, len(rom) - 1), ord("U"), code
    rom[0x18E:0x190] = b"\x12\x34"
    return bytes(rom)


def nes():
    return b"NES\x1a\x01\x01".ljust(16, b"\0") + b"\x4c\x00\xc0".ljust(0x3FFA, b"\0") + b"\x00\xc0" * 3 + bytes(0x2000)


def snes():
    header = b"LOOP".ljust(21) + bytes.fromhex("20 00 07 00 01 00 00 ffff 0000") + b"\x00\x80" * 16
    return (b"\x78\x80\xfe".ljust(0x7FC0, b"\0") + header).ljust(0x20000, b"\0")


def master_system():
    return b"\xf3\x18\xfe".ljust(0x7FF0, b"\0") + b"TMR SEGA".ljust(15, b"\0") + b"\x4c"


def pc_engine():
    return b"\x78\x80\xfe".ljust(0x1FF6, b"\0") + b"\x00\xe0" * 5


def nintendo_64():
    header = bytes.fromhex("80371240 0000000f 80000400 00001444").ljust(0x20, b"\0") + b"LOOP".ljust(0x1B) + b"NLPE\0"
    return (header + bytes.fromhex("1000ffff")).ljust(0x101000, b"\0")


def smd(rom):
    blocks = (rom[at : at + 0x4000] for at in range(0, len(rom), 0x4000))
    return (bytes(8) + b"\xaa\xbb").ljust(512, b"\0") + b"".join(block[1::2] + block[::2] for block in blocks)


@pytest.fixture
def game_of(tmp_path):
    def write(core, name, data, **fields):
        (tmp_path / name).write_bytes(data)
        write_yaml(tmp_path / "game.yaml", {"core": core, "rom": name, "lag": 0, "starts": [{}], **fields})
        return tmp_path / "game.yaml"

    return write


def core_of(name, rom, **settings):
    return Core(locate_core(name, rom.parent), rom, rom.parent, settings.pop("options", {}), **settings)


@pytest.mark.parametrize(
    ("core", "name", "rom"),
    [
        ("genesis_plus_gx", "game.md", mega_drive),
        ("genesis_plus_gx", "game.sms", master_system),
        ("picodrive", "game.bin", mega_drive),
        ("fceumm", "game.nes", nes),
        ("snes9x", "game.sfc", snes),
        ("mednafen_pce_fast", "game.pce", pc_engine),
    ],
)
def test_a_state_goes_on_as_the_game_did_whatever_was_played_since(game_of, core, name, rom):
    keys = np.random.default_rng(0).random((12, 2, 8)) < 0.5
    with open_game(game_of(core, name, rom())) as game:
        branches = [(game.save_state(), row, game.step(row)) for row in keys]
        for state, row, frame in branches[::-1]:
            assert np.array_equal(game.render(state, row[None])[1], frame)
    assert rom is not mega_drive or len({frame.tobytes() for *_, frame in branches}) > 6


def test_a_rom_is_the_same_in_an_archive_and_behind_a_header(tmp_path):
    def read(name, data, extensions):
        (tmp_path / name).write_bytes(data)
        return read_cartridge(tmp_path / name, "core", extensions)

    with ZipFile(tmp_path / "packed", "w", ZIP_DEFLATED) as archive:
        archive.writestr("README.md", "Have fun.")
        archive.writestr("../roms/game.smd", smd(mega_drive()))
    assert read("game.zip", (tmp_path / "packed").read_bytes(), ["md", "smd"]) == ("game.smd.md", mega_drive())
    assert read("game.smc", bytes(512) + snes(), ["sfc", "smc"]) == ("game.smc", snes())
    assert read("game.nes.gz", gzip.compress(nes()), ["nes"]) == ("game.nes", nes())
    assert read("set.zip", (tmp_path / "packed").read_bytes(), ["zip"]).name == "set.zip"


def test_a_zipped_game_plays_as_the_bare_one(tmp_path, boxing_file):
    with ZipFile(tmp_path / "game.zip", "w") as archive:
        archive.write(locate(ALE.format("boxing"), tmp_path), "boxing.bin")
    with open_game("boxing") as bare, open_game(boxing_file(rom="game.zip")) as zipped:
        assert np.array_equal(bare.reset(0).frame, zipped.reset(0).frame)


@pytest.mark.parametrize(
    ("core", "data", "cause"),
    [
        ("fceumm", lambda: nes()[:9000], "cut short"),
        ("picodrive", lambda: mega_drive()[:70000], "cut short"),
        ("snes9x", lambda: snes()[:70000], "cut short"),
        ("stella", lambda: bytes(3000), "cut short"),
        ("stella", mega_drive, "for the Mega Drive"),
        ("genesis_plus_gx", nes, "for the NES"),
        ("picodrive", lambda: locate(ALE.format("boxing"), Path()).read_bytes(), "no ROM that picodrive"),
        ("stella", lambda: b"7z\xbc\xaf\x27\x1c" + bytes(2042), "7z archive"),
        ("stella", lambda: b"PK\x03\x04" + bytes(2044), "cannot be read"),
    ],
)
def test_a_cut_rom_or_another_consoles_is_refused(tmp_path, core, data, cause):
    (tmp_path / "game.bin").write_bytes(data())
    with pytest.raises(WanToFightError, match=rf"game\.bin.*{cause}"):
        core_of(core, tmp_path / "game.bin")


def test_the_saturn_asks_for_its_bios(tmp_path, game_of):
    (tmp_path / "disc.bin").write_bytes(b"SEGA SEGASATURN ".ljust(0x40).ljust(0x41, b"U").ljust(300 * 2048, b"\0"))
    with pytest.raises(WanToFightError, match=r"did not load .*game\.cue.*BIOS"):
        open_game(
            game_of("mednafen_saturn", "game.cue", b'FILE "disc.bin" BINARY\nTRACK 01 MODE1/2048\nINDEX 01 00:00:00\n')
        )


@pytest.mark.parametrize(
    ("options", "cause"), [({}, r"crashed.*game\.z64"), ({"parallel-n64-gfxplugin": "angrylion"}, "drawn no picture")]
)
def test_the_nintendo_64_says_why_it_shows_nothing(game_of, options, cause):
    with pytest.raises(WanToFightError, match=cause):
        open_game(game_of("parallel_n64", "game.z64", nintendo_64(), options=options, boot=[{"frames": 2}]))


def test_a_core_that_crashes_is_named_with_the_rom(tmp_path, game_of):
    (tmp_path / "bad.c").write_text("__attribute__((constructor)) static void crash(void) { __builtin_trap(); }")
    subprocess.run(["cc", "-shared", "-o", "bad_libretro.so", "bad.c"], cwd=tmp_path, check=True)
    with pytest.raises(WanToFightError, match=r"bad_libretro\.so crashed.*game\.md"):
        open_game(game_of("bad", "game.md", mega_drive()))


@pytest.mark.parametrize(
    ("settings", "nearest"),
    [
        ({"options": {"genesis_plus_gx_adr_error": "disabled"}}, "genesis_plus_gx_addr_error"),
        ({"options": {"genesis_plus_gx_addr_error": "disable"}}, "disabled"),
        ({"controller": "Joypad 6 Button"}, "MD Joypad 6 Button"),
    ],
)
def test_a_misspelt_setting_is_refused_with_the_nearest(tmp_path, settings, nearest):
    (tmp_path / "game.md").write_bytes(mega_drive())
    with pytest.raises(WanToFightError, match=f"nearest are: {nearest}"):
        core_of("genesis_plus_gx", tmp_path / "game.md", **settings)


def test_a_state_of_another_game_is_refused(tmp_path, boxing_file):
    def start_from(core):
        for _ in range(100):
            core.run([])
        (tmp_path / "other.state").write_bytes(core.save())
        core.close()
        return [{"state": "other.state"}]

    starts = start_from(core_of("stella", locate(ALE.format("tennis"), tmp_path)))
    with pytest.raises(WanToFightError, match=r"other\.state.*another game"):
        open_game(boxing_file(starts=starts))


def test_a_state_that_unpacks_without_end_is_refused(tmp_path, boxing_file):
    stream = zlib.compress(bytes(65 << 20), 1)
    with Console(read_spec("boxing"), tmp_path) as console:
        own = b" ".join(console.booted.pack(console.info).split(b" ", 3)[:3]) + b" " + stream
        for data in (own, b"#RZIPv\x01#" + struct.pack("<IQI", 1, 1, len(stream)) + stream):
            (tmp_path / "big.state").write_bytes(data)
            with pytest.raises(WanToFightError, match=r"big\.state.*over 64 MB"):
                console.read_state(tmp_path / "big.state")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: " + "[" * 40 + "]" * 40, "nested"),
        ("a: 1997-31-12", "month"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(11)), "aliases"),
    ],
    ids=["deep", "date", "aliases"],
)
def test_yaml_that_nothing_could_read_is_refused(tmp_path, text, cause):
    (tmp_path / "game.yaml").write_text(text)
    with pytest.raises(WanToFightError, match=rf"game\.yaml.*{cause}"):
        read_yaml(tmp_path / "game.yaml")


def test_the_mega_drive_takes_bad_addresses_as_in_stable_retro(tmp_path):
    """An odd address, and then one at which the real console locks up. Each that is passed leaves a mark in RAM."""
    code, rom = "46fc2700 303900ff0001 33fc010100ff0000 303900b00000 33fc020200ff0002 60fe", bytearray(mega_drive())
    rom[0x200:0x222] = bytes.fromhex(code)
    (tmp_path / "odd.md").write_bytes(rom)
    play = "import stable_retro; e = stable_retro.RetroEmulator('odd.md'); e.step(); print(e.get_state()[16:20].hex())"
    theirs = subprocess.run([sys.executable, "-c", play], cwd=tmp_path, check=True, capture_output=True, text=True)
    core = core_of("genesis_plus_gx", tmp_path / "odd.md", options=PLATFORMS["Genesis"].options)
    core.run([])
    assert core.ram()[:4].tobytes().hex() == theirs.stdout.split()[-1] == "01010000"
    core.close()


def test_a_whole_rom_whose_header_overstates_its_size_is_taken(tmp_path):
    rom = locate(AIRSTRIKER, tmp_path)
    assert read_cartridge(rom, "core", ["md"]).data == rom.read_bytes()


@pytest.mark.parametrize(("controller", "is_read"), [("MD Joypad 6 Button", True), ("MD Joypad 3 Button", False)])
def test_a_six_button_pad_can_be_chosen(tmp_path, controller, is_read):
    """Such a pad gives its upper row once the select line has been pulsed three times."""
    pulse, rom = "13fc000000a10003 4e714e71 13fc004000a10003 4e714e71", bytearray(mega_drive())
    rom[0x200:0x280] = bytes.fromhex(f"46fc2700 13fc004000a10009 {pulse * 3} 13f900a1000300ff0000 60fe").ljust(0x80)
    (tmp_path / "pad.md").write_bytes(rom)

    def read(*buttons):
        core = core_of("genesis_plus_gx", tmp_path / "pad.md", controller=controller)
        core.run([buttons])
        ram = core.ram()[:2].tolist()
        core.close()
        return ram

    assert (read("L") != read()) == is_read


def test_an_episode_is_the_same_whatever_its_process_played_before(game_of, tmp_path):
    """PicoDrive's power-on is timed by the C library's generator, and its states leave out a fraction of a cycle."""
    file, jobs = (
        game_of("picodrive", "game.bin", mega_drive()),
        bot_jobs(RecordingConfig(minutes=0.01, episode_frames=40), 0),
    )
    digests = []
    for number, order in enumerate([jobs, jobs[::-1]]):
        with open_game(file) as game:
            played = {job.label: play(game, job, tmp_path / f"{number}-{job.label}", check=True) for job in order}
        digests.append({label: episode_digest(episode) for label, episode in played.items()})
    assert digests[0] == digests[1]


def test_a_replay_may_tear_at_another_line_but_not_move_a_sprite():
    played = np.zeros((16, 16, 3), np.uint8)
    played[4:6, 4:6] = 255
    torn = played.copy()
    torn[4] = np.roll(torn[4], 1, axis=0)
    assert replays_alike(torn, played)
    assert not replays_alike(np.roll(played, 1, axis=1), played)


@pytest.mark.parametrize(("lines", "alike"), [([41, 42], True), ([41, 44], True), ([41, 45], False), ([9, 200], False)])
def test_a_tear_is_one_thin_band(lines, alike):
    played, again = np.zeros((2, 224, 8, 3), np.uint8)
    again[lines] = 255
    assert replays_alike(again, played) == alike

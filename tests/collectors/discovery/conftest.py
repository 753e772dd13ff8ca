import shutil
import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def build_duel():
    def build(folder, *options):
        assert shutil.which("cl65"), "These tests need an assembler: apt-get install cc65"
        source, rom = shutil.copy(Path(__file__).with_name("duel.s"), folder), folder / "duel.nes"
        subprocess.run(["cl65", "-t", "none", "--start-addr", "0xBFF0", *options, "-o", rom, source], check=True)
        return rom

    return build


@pytest.fixture
def damage_duel(tmp_path, build_duel):
    """The right game file for the Duel in which damage counts up to a KO at 9."""
    players = [
        {
            "left": {"address": block, "bytes": 2, "minus": {"address": 0x340, "bytes": 2}, "offset": -8},
            "top": {"address": block + 2, "scale": -1, "offset": 152},
            "size": [16, 32],
            "health": {"address": block + 4, "scale": -0.11112, "offset": 1},
        }
        for block in (0x400, 0x420)
    ]
    return {
        "core": "fceumm",
        "rom": str(build_duel(tmp_path, "--asm-define", "DAMAGE")),
        "buttons": {"jump": "UP", "left": "LEFT", "right": "RIGHT"}
        | dict.fromkeys(("light_punch", "light_kick", "heavy_punch", "heavy_kick"), "B"),
        "boot": [{"frames": 30}, {"frames": 4, "hold": ["START"]}, {"frames": 10}],
        "starts": [{}],
        "players": players,
        "round_over": [[{"address": address, "at_least": 9}] for address in (0x404, 0x424)],
    }

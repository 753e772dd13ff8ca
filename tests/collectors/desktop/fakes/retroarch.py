"""A stand-in for RetroArch on Windows: a real window and core, with the hotkeys of its main loop and no commands."""

import argparse
import os
import sys
import tkinter
from pathlib import Path

from retroarch_pads import held

from wantofight.collectors.libretro.core import Core


def read_settings(path):
    lines = (line.partition(" = ") for line in Path(path).read_text("utf-8").splitlines())
    return {name: value.strip('"') for name, _, value in lines}


parser = argparse.ArgumentParser()
parser.add_argument("--verbose", action="store_true")
for option in ("--config", "--libretro", "rom"):
    parser.add_argument(option, type=Path)
given = parser.parse_args()
settings = read_settings(given.config)
assert settings["network_cmd_enable"] == settings["stdin_cmd_enable"] == "false"
options = read_settings(settings["core_options_path"])
core = Core(given.libretro, given.rom, Path(settings["system_directory"]), options)
window = tkinter.Tk()
window.overrideredirect(True)
window.geometry(f"{settings['custom_viewport_width']}x{settings['custom_viewport_height']}+40+30")
image = tkinter.PhotoImage()
tkinter.Label(window, image=image, borderwidth=0, highlightthickness=0).pack()
paused = advance_was_down = load_was_down = False


def run_frame():
    core.run([{name.upper() for name in held(settings, os.environ["FAKE_VIGEM_BUS"], player)} for player in range(2)])
    frame = core.frame()
    image.configure(data=b"P6 %d %d 255 " % frame.shape[1::-1] + frame.tobytes(), format="PPM")


def turn():
    global paused, advance_was_down, load_was_down
    hotkeys = held(settings, os.environ["FAKE_VIGEM_BUS"], 0)
    advances, advance_was_down = "frame_advance" in hotkeys and not advance_was_down, "frame_advance" in hotkeys
    paused |= advances
    if advances or not paused:
        loads, load_was_down = "load_state" in hotkeys and not load_was_down, "load_state" in hotkeys
        run_frame()
        if loads:
            core.load(Path(settings["savestate_directory"], f"{given.rom.stem}.state").read_bytes())
            print("[INFO] [State]: Loading state", file=sys.stderr, flush=True)
    window.after(10, turn)


turn()
window.mainloop()

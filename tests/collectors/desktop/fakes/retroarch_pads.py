"""How RetroArch reads the fake vgamepad's pads, written from the source of its two drivers."""

from pathlib import Path

_HAT = {"h0up": 0x1, "h0down": 0x2, "h0left": 0x4, "h0right": 0x8}
# Each button's bit in a report, and the evdev code that vgamepad sends for it. udev numbers them in order of code.
_EVDEV = {0x10: 315, 0x20: 314, 0x40: 317, 0x80: 318, 0x100: 310, 0x200: 311, 0x400: 316}
_EVDEV |= {0x1000: 304, 0x2000: 305, 0x4000: 307, 0x8000: 308}
_NUMBERED = {
    "udev": sorted(_EVDEV, key=_EVDEV.get),
    "xinput": [0x1000, 0x2000, 0x4000, 0x8000, 0x100, 0x200, 0x10, 0x20, 0x40, 0x80, 0x400],
}


def held(settings, bus, player):
    """The names of that player's settings whose button is down, such as `start`. Player 1 has the hotkeys too."""
    device = Path(bus, f"js{settings[f'input_player{player + 1}_joypad_index']}")
    report = int.from_bytes(device.read_bytes(), "little")
    bits = _HAT | {str(number): bit for number, bit in enumerate(_NUMBERED[settings["input_joypad_driver"]])}
    names = (name for name, bind in settings.items() if name.endswith("_btn") and report & bits[bind])
    short = {name.removesuffix("_btn").removeprefix("input_").removeprefix(f"player{player + 1}_") for name in names}
    return {name for name in short if not name.startswith("player") and (player == 0 or "_" not in name)}

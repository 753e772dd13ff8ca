"""Arena's characters. They share the rules and differ in build, head and colour."""

from dataclasses import dataclass, replace
from typing import Literal

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class Look:
    """One identity. Lengths are in grid units."""

    colour: Colour
    head: Literal["flame", "horns", "hat", "screen"]
    head_radius: float
    torso: float
    limb: float
    height: float
    outline: float = 0.36
    """How much the outline adds to the width of a part."""
    skin: Colour | None = None
    """Of the face, forearms and fists, if they are bare."""


_CHARACTERS = {
    "cinder": (Look((240, 56, 48), "flame", 2.8, 5.6, 2.9, 1.0), (40, 222, 236)),
    "moss": (Look((64, 208, 72), "horns", 2.6, 8.0, 3.6, 0.98), (255, 84, 190)),
    "reed": (Look((252, 224, 48), "hat", 2.5, 4.4, 2.6, 1.07), (164, 92, 255)),
    "rivet": (Look((48, 124, 255), "screen", 3.2, 6.4, 3.1, 0.92), (236, 236, 242)),
}
ROSTER: dict[str, Look] = {}
for _name, (_look, _second) in _CHARACTERS.items():
    ROSTER[_name] = _look
    ROSTER[f"{_name}-alt"] = Look(**{**vars(_look), "colour": _second})
STREET_ROSTER = {name: replace(look, outline=1.0, skin=(232, 176, 136)) for name, look in ROSTER.items()}
"""The same cast, with one skin colour, and an outline of a whole pixel at 128x96."""

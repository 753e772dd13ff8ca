"""Which keys of a keyboard the two players use. A key is named after what a US keyboard has in its place."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from ...episodes.keys import KEY_NAMES, Key, KeyName
from ...episodes.stored import Config

_ROWS = {
    2: "1 2 3 4 5 6 7 8 9 0 minus equals backspace tab q w e r t y u i o p left_bracket right_bracket enter left_ctrl",
    30: "a s d f g h j k l semicolon quote backquote left_shift backslash z x c v b n m comma period slash right_shift",
    56: "left_alt space",
    71: "keypad_7 keypad_8 keypad_9",
    75: "keypad_4 keypad_5 keypad_6",
    79: "keypad_1 keypad_2 keypad_3 keypad_0",
    103: "up",
    105: "left right",
    108: "down",
}
CODES = {name: code for first, names in _ROWS.items() for code, name in enumerate(names.split(), start=first)}
"""As Linux numbers the keys."""


def _known(name: object) -> str:
    if str(name).lower() not in CODES:
        raise ValueError(f"the keyboard has no key {name}; its keys are {', '.join(CODES)}")
    return str(name).lower()


_Bindings = dict[KeyName, Annotated[str, BeforeValidator(_known)]]


class Keyboard(Config):
    """For each player, the keyboard's key for each of the eight. One that is left out is never held."""

    p1: _Bindings
    p2: _Bindings = Field(default_factory=dict)

    @model_validator(mode="after")
    def _each_key_is_used_once(self) -> Self:
        names = [*self.p1.values(), *self.p2.values()]
        if not names:
            raise ValueError("give at least one key")
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"the key {twice[0]} is given twice")
        return self

    def codes(self) -> list[int | None]:
        """In the order of a row."""
        return [CODES[player[key]] if key in player else None for player in (self.p1, self.p2) for key in Key]


def _preset(**players: str) -> Keyboard:
    return Keyboard.model_validate(
        {player: dict(zip(KEY_NAMES, names.split(), strict=True)) for player, names in players.items()}
    )


PRESETS = {
    "keypad": _preset(p1="w a s d u i j k", p2="up left down right keypad_7 keypad_8 keypad_4 keypad_5"),
    "laptop": _preset(p1="w a s d r t f g", p2="up left down right i o k l"),
}
"""Those of the page."""

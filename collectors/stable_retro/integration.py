"""Reads a stable-retro integration: its states, the variables of data.json, and the end that scenario.json gives."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...episodes.errors import WanToFightError
from ..discovery.findings import Fields
from ..libretro.cartridge import unpacked, without_header
from ..libretro.files import package_folder
from .platforms import Platform, platform

_COMPARISONS = {
    "equal": ("equals", 0), "zero": ("equals", 0), "negative": ("at_most", -1), "positive": ("at_least", 1),
    "nonzero": ("at_least", 1), "less-than": ("at_most", -1), "greater-than": ("at_least", 1),
    "less-or-equal": ("at_most", 0), "greater-or-equal": ("at_least", 0),
}  # fmt: skip
"""For each operation, a condition's limit and how far that lies from the reference."""
_PAIRS = [
    (first.format(word), second.format(word))
    for word in ("health", "hp", "life", "score")
    for first, second in (("{}", "enemy_{}"), ("{}", "opponent_{}"), ("p1_{}", "p2_{}"), ("{}1", "{}2"), ("{}", "{}2"))
]


@dataclass(frozen=True)
class Integration:
    folder: Path
    name: str
    platform: Platform

    @classmethod
    def find(cls, name: str) -> "Integration":
        """A folder, or the name of one that the installed stable-retro has."""
        installed = package_folder("stable_retro")
        shelves = [installed / "data" / shelf for shelf in ("stable", "contrib", "experimental")] if installed else []
        folders = [Path(name).expanduser(), *(shelf / f"{name}{end}" for shelf in shelves for end in ("", "-v0"))]
        if (folder := next((folder.resolve() for folder in folders if (folder / "data.json").is_file()), None)) is None:
            raise WanToFightError(
                f"{name} is not a folder with a data.json, nor an integration of the installed stable-retro."
            )
        if not (parts := re.fullmatch(r"(.+)-(\w+)", re.sub(r"-v\d+$", "", folder.name))):
            raise WanToFightError(f"The name of {folder} must end in its console, as in Game-Genesis. Rename it.")
        return cls(folder, parts[1].lower(), platform(parts[2], folder))

    def rom(self) -> Path:
        """The one that stable-retro's own import put there."""
        if (rom := next((path for path in sorted(self.folder.glob("rom.*")) if path.suffix != ".sha"), None)) is None:
            raise WanToFightError(f"{self.folder} holds no ROM. Give yours with --rom.")
        return rom

    def check_rom(self, rom: Path) -> None:
        listed, data = self.folder / "rom.sha", rom.read_bytes()
        # An NES ROM is known by what follows its header, and an arcade game by its archive.
        bodies = (
            [data] if self.platform.core == "fbneo" else [data := unpacked(rom).data, without_header(data), data[16:]]
        )
        hashes = {hashlib.sha1(body).hexdigest() for body in bodies}
        if listed.is_file() and hashes.isdisjoint(listed.read_text().split()):
            raise WanToFightError(
                f"{rom} is not the ROM that {listed} names, so the states and addresses would not suit it. Use that "
                "version, or run `wantofight discover` on yours."
            )

    def states(self) -> list[Path]:
        """Those that are named as being for two players come first."""
        return sorted(self.folder.glob("*.state"), key=lambda path: ("2p" not in path.name.lower(), path.name))

    def layout(self) -> Fields:
        return {"base": self.platform.ram_base} | ({"swapped": True} if self.platform.is_68000 else {})

    def variables(self) -> dict[str, Fields | None]:
        """None for one that a game file cannot describe."""
        try:
            return {name: self._value(entry) for name, entry in self._json("data.json").get("info", {}).items()}
        except (AttributeError, KeyError, TypeError) as error:
            raise WanToFightError(f"A variable in {self.folder / 'data.json'} is malformed: {error!r}.") from None

    def health_names(self) -> tuple[str, str] | None:
        variables = self.variables()
        return next((pair for pair in _PAIRS if all(variables.get(name) for name in pair)), None)

    def round_over(self) -> list[list[Fields]]:
        done, variables, conditions = self._json("scenario.json").get("done", {}), self.variables(), list[Fields]()
        for name, test in done.get("variables", {}).items():
            if (value := variables.get(name)) and test.get("op") in _COMPARISONS and test.get("measurement") != "delta":
                limit, step = _COMPARISONS[test["op"]]
                conditions.append({**value, limit: test.get("reference", 0) + step})
        if done.get("condition") == "all":
            return [conditions] * (len(conditions) == len(done.get("variables", ())) > 0)
        return [[condition] for condition in conditions]

    def _value(self, entry: Fields) -> Fields | None:
        if not (parts := re.fullmatch(r"([<>|=])([uid])([124])", entry["type"])):
            return None
        order, form, size = parts[1], parts[2], int(parts[3])
        if (size > 1 and (order == ">") != self.platform.is_68000) or entry["address"] < self.platform.ram_base:
            return None
        fields = {
            "bytes": size if size > 1 else None,
            "mask": entry.get("mask"),
            "signed": form == "i",
            "bcd": form == "d",
        }
        return {"address": entry["address"], **{name: value for name, value in fields.items() if value}}

    def _json(self, name: str) -> dict[str, Any]:
        try:
            fields = json.loads(path.read_bytes()) if (path := self.folder / name).is_file() else {}
        except (ValueError, RecursionError) as error:
            raise WanToFightError(f"{self.folder / name} is not valid JSON: {error}.") from None
        if not isinstance(fields, dict):
            raise WanToFightError(f"{self.folder / name} must hold a JSON object.")
        return fields

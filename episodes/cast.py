"""A game's portraits and some of its starts: what training and play need from a game that they cannot run."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import Field, field_serializer

from .forbidden import Forbidden
from .frames import Frames
from .game import Box, Game, GameInfo, Player, Start
from .stored import Config, Document, load_arrays, save_arrays

_STARTS_A_PAIR, _FEWEST_STARTS, _MOST_STARTS = 3, 32, 256
_NO_MOVES = Forbidden()


def start_count(game: Game) -> int:
    """Enough for a few of each pair of identities."""
    return min(max(_STARTS_A_PAIR * game.matchups, _FEWEST_STARTS), _MOST_STARTS)


class _StoredStart(Config):
    state: str
    """Base64."""
    names: tuple[str, ...]
    boxes: tuple[Box | None, ...]


class CastHeader(Document):
    format: int = 2
    """A cast with no forbidden moves is written as format 1, since its hash decides whether a codec is kept."""
    game: GameInfo
    identities: tuple[str, ...]
    starts: tuple[_StoredStart, ...]
    forbidden: Forbidden = Field(_NO_MOVES, exclude_if=lambda moves: moves == _NO_MOVES)

    @field_serializer("forbidden")
    def _with_key_names(self, moves: Forbidden) -> dict[str, object]:
        return moves.model_dump(mode="json") | {"chords": [[key.name.lower() for key in keys] for keys in moves.chords]}


@dataclass(frozen=True)
class Cast:
    game: GameInfo
    portraits: dict[str, Frames]
    starts: Sequence[Start]
    forbidden: Forbidden = _NO_MOVES

    @classmethod
    def of(cls, game: Game) -> "Cast":
        """Start i is the game's `reset(seed=i)`."""
        return cls(game.info, game.portraits, [game.reset(seed) for seed in range(start_count(game))], game.forbidden)

    def pack(self) -> tuple[CastHeader, dict[str, Frames]]:
        """The part that goes in JSON, and the pictures."""
        starts = tuple(
            _StoredStart(
                state=base64.b64encode(start.state).decode(),
                names=tuple(player.name for player in start.players),
                boxes=tuple(player.box for player in start.players),
            )
            for start in self.starts
        )
        pictures = {f"portrait.{index}": portrait for index, portrait in enumerate(self.portraits.values())}
        pictures["starts"] = np.stack([start.frame for start in self.starts])
        version, names = 1 if self.forbidden == _NO_MOVES else 2, tuple(self.portraits)
        header = CastHeader(format=version, game=self.game, identities=names, starts=starts, forbidden=self.forbidden)
        return header, pictures

    @classmethod
    def unpack(cls, header: CastHeader, pictures: Mapping[str, Frames]) -> "Cast":
        portraits = {name: pictures[f"portrait.{index}"] for index, name in enumerate(header.identities)}
        starts = [
            Start(
                frame,
                base64.b64decode(start.state),
                tuple(Player(name, portraits[name], box) for name, box in zip(start.names, start.boxes, strict=True)),
            )
            for start, frame in zip(header.starts, pictures["starts"], strict=True)
        ]
        return cls(header.game, portraits, starts, header.forbidden)

    def save(self, folder: Path) -> None:
        header, pictures = self.pack()
        save_arrays(folder / "pictures.npz", pictures)
        header.write(folder / "cast.json")

    @classmethod
    def load(cls, folder: Path) -> "Cast":
        return cls.unpack(CastHeader.read(folder / "cast.json"), load_arrays(folder / "pictures.npz"))

"""What is added to a bundle after it is packed. Each addition is a folder with a header and one file of weights."""

from pathlib import Path
from typing import ClassVar, Self, TypedDict

from ..episodes.errors import WanToFightError
from ..episodes.frames import Size
from ..episodes.game import GameInfo
from ..episodes.stored import Document, file_hash
from ..models.bundle import Bundle
from ..models.config import bundle_id

BESIDE = "agents"
"""The stages of a workspace cannot write in `engine/`, which is another stage's output, so they write in this."""


class Origin(TypedDict):
    engine: str
    game: GameInfo
    size: Size
    identities: tuple[str, ...]


def origin_of(bundle: Bundle) -> Origin:
    header, engine = bundle.header, bundle_id(bundle.folder)
    return Origin(engine=engine, game=header.cast.game, size=header.size, identities=header.cast.identities)


class Addition(Document):
    FOLDER: ClassVar[str]
    WEIGHTS: ClassVar[str]

    engine: str
    """The id of the engine that it was made with."""
    game: GameInfo
    size: Size
    identities: tuple[str, ...]
    hash: str
    """Of the weights."""

    @classmethod
    def folder_for(cls, bundle: Bundle) -> Path | None:
        """In the bundle, or else beside it, if that one was made with this very engine."""
        inside, beside = bundle.folder / cls.FOLDER, bundle.folder.resolve().parent / BESIDE / cls.FOLDER
        if inside.exists():
            return inside
        is_ours = cls._file_in(beside).exists() and cls.read(cls._file_in(beside)).engine == bundle_id(bundle.folder)
        return beside if is_ours else None

    @classmethod
    def open(cls, folder: Path, bundle: Bundle) -> Self:
        header, weights, wanted = cls.read(cls._file_in(folder)), folder / cls.WEIGHTS, origin_of(bundle)
        if not weights.is_file() or file_hash(weights) != header.hash:
            raise WanToFightError(f"{folder} is damaged: {cls.WEIGHTS} is missing or has changed. Copy it again.")
        if (header.game, header.size, header.identities) != (wanted["game"], wanted["size"], wanted["identities"]):
            raise WanToFightError(f"{folder} is for another game, size or cast than the engine's. Delete it.")
        return header

    def save(self, folder: Path) -> None:
        self.write(self._file_in(folder))

    @classmethod
    def _file_in(cls, folder: Path) -> Path:
        return folder / f"{cls.FOLDER}.json"

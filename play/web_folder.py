"""Writes an exported folder. It replaces only what an earlier export wrote, so a host's own files can lie beside it."""

from collections.abc import Mapping
from pathlib import Path

from ..episodes.errors import WanToFightError
from ..episodes.stored import Document

INDEX_FILE = "wantofight-export.json"


class _Index(Document):
    files: tuple[str, ...]


def earlier_files(folder: Path) -> set[str]:
    """Refuses a folder that is neither empty nor an export. Hidden entries, such as .git, do not count."""
    if folder.exists() and not folder.is_dir():
        raise WanToFightError(f"{folder} is a file. Name a new or empty folder.")
    if not (index := folder / INDEX_FILE).exists():
        if any(folder.glob("[!.]*")):
            raise WanToFightError(f"{folder} holds files, and is not an earlier export. Name a new or empty folder.")
        return set()
    names = set(_Index.read(index).files)
    for name in names:
        if folder.resolve() not in (folder / name).resolve().parents:
            raise WanToFightError(f"{index} is damaged: {name} is outside its folder. Name a new or empty folder.")
    return names


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    earlier = earlier_files(folder)
    for name in files.keys() - earlier:
        if (folder / name).exists():
            raise WanToFightError(f"{folder / name} is in the way, and no export wrote it. Move it, and export again.")
    # First, so that an export that is cut short can be run again.
    _Index(files=tuple(sorted({*earlier, *files}))).write(folder / INDEX_FILE)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    for name in earlier - files.keys():
        (folder / name).unlink(missing_ok=True)
        for parent in (folder / part for part in Path(name).parents[:-1]):
            if parent.is_dir() and not any(parent.iterdir()):
                parent.rmdir()
    _Index(files=tuple(sorted(files))).write(folder / INDEX_FILE)

"""The workspace's `engines/`: a copy of every engine that it has made, with its scores, under a name."""

import shutil
from pathlib import Path

from ...episodes.stored import Document, atomic, remove
from ...models.config import BUNDLE_FILE, bundle_id
from . import paths

_ID_DIGITS = 8
_STAND_IN = paths.KEPT / "stand_in.json"


class StandIn(Document):
    """What is played by default while the workspace's own engine is one that must not be."""

    instead_of: str
    engine: str | None
    """The champion's name, if there is one."""
    reason: str

    @classmethod
    def of(cls, root: Path) -> "StandIn | None":
        if (root / _STAND_IN).exists() and (root / paths.ENGINE / BUNDLE_FILE).exists():
            stand_in = cls.read(root / _STAND_IN)
            return stand_in if stand_in.instead_of == bundle_id(root / paths.ENGINE) else None
        return None

    def save(self, root: Path) -> None:
        self.write(root / _STAND_IN)

    @staticmethod
    def clear(root: Path) -> None:
        (root / _STAND_IN).unlink(missing_ok=True)


def kept_engines(root: Path) -> list[Path]:
    """Oldest first. Each folder holds `engine/`, and `report/` once it is scored."""
    headers = (root / paths.KEPT).glob(f"[!.]*/{paths.ENGINE.name}/{BUNDLE_FILE}")
    return [header.parents[1] for header in sorted(headers, key=lambda path: path.stat().st_mtime_ns)]


def kept_copy(root: Path, engine_id: str) -> Path | None:
    return next((folder for folder in kept_engines(root) if folder.name.endswith(engine_id[:_ID_DIGITS])), None)


def find_kept(root: Path, name: str) -> Path | None:
    """By its whole name, by its id, or by the name of its run, which means the latest."""
    for folder in reversed(kept_engines(root)):
        if name in (folder.name, *folder.name.rsplit("-", 1), bundle_id(folder / paths.ENGINE)):
            return folder
    return None


def keep(root: Path, bundle: Path, name: str) -> Path:
    if (folder := kept_copy(root, engine_id := bundle_id(bundle))) is None:
        with atomic((folder := root / paths.KEPT / f"{name}-{engine_id[:_ID_DIGITS]}") / paths.ENGINE) as partial:
            shutil.copytree(bundle, partial, copy_function=shutil.copyfile)
    return folder


def keep_report(root: Path, folder: Path) -> None:
    for path in filter(Path.is_file, (root / paths.REPORT).glob("[!.]*")):
        with atomic(folder / paths.REPORT / path.name) as partial:
            shutil.copyfile(path, partial)


def keep_additions(root: Path, outputs: list[str], folder: Path) -> None:
    """Puts the reward reader, the opponent or its scores in the kept bundle, which so carries them."""
    for path in (root / output for output in outputs):
        with atomic(target := folder / paths.ENGINE / path.name) as partial:
            if path.is_dir():
                shutil.copytree(path, partial, copy_function=shutil.copyfile)
                remove(target)
            else:
                shutil.copyfile(path, partial)

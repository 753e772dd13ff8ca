"""Turns what a user calls an engine into its bundle's folder."""

import atexit
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

from ..episodes.errors import WanToFightError
from ..episodes.stored import file_hash
from ..models.bundle import BUNDLE_FILE
from . import paths
from .environment import configure

SHIPPED = Path(__file__).parents[1] / "models" / "shipped"


def find_engine(source: Path | None, workspace: Path = paths.DEFAULT_WORKSPACE) -> Path:
    """The folder of a bundle, a workspace's engine, `shipped`, or `models:/NAME@ALIAS` in the workspace's registry.

    None is the engine of `workspace`. Where that is the default one and has none, it is the shipped engine.
    """
    if source is None:
        untrained = workspace == paths.DEFAULT_WORKSPACE and _bundle_in(workspace) is None
        return SHIPPED if untrained else find_bundle(workspace)
    if source == Path("shipped") and not source.exists():
        return SHIPPED
    if source.as_posix().startswith("models:"):
        configure(workspace.resolve())
        from .registry import download_engine

        atexit.register(rmtree, scratch := mkdtemp(prefix="wantofight-"), ignore_errors=True)
        return download_engine(workspace.resolve(), source.as_posix(), Path(scratch))
    return find_bundle(source.expanduser())


def _bundle_in(folder: Path) -> Path | None:
    return next((own for own in (folder, folder / paths.ENGINE) if (own / BUNDLE_FILE).is_file()), None)


def find_bundle(folder: Path) -> Path:
    """`folder` is a bundle or a workspace."""
    if (bundle := _bundle_in(folder)) is None:
        raise WanToFightError(
            f"{folder} holds no engine: it has neither {BUNDLE_FILE} nor {paths.ENGINE / BUNDLE_FILE}. "
            "Train one with `wantofight run`, or name a bundle or a workspace."
        )
    return bundle


def bundle_id(bundle: Path) -> str:
    """The same for every copy of an engine, and for no other: its header holds the hashes of its other files."""
    return file_hash(bundle / BUNDLE_FILE)[:12]

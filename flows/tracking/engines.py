"""Turns what a user calls an engine into its bundle's folder."""

import atexit
import logging
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp

from ...episodes.errors import WanToFightError
from ...models.config import BUNDLE_FILE
from ..workspace import paths
from ..workspace.environment import configure
from ..workspace.kept import StandIn, find_kept
from .hub import download_from_hub

SHIPPED = Path(__file__).parents[2] / "models" / "shipped"
SHIPPED_ENGINES = {"tournament": SHIPPED.with_name("tournament"), "shipped": SHIPPED}
"""By name. `play` opens on the first."""
_log = logging.getLogger(__name__)


def find_engine(source: Path | None, workspace: Path = paths.DEFAULT_WORKSPACE, or_shipped: bool = False) -> Path:
    """The folder of a bundle, a workspace's engine, a shipped one, a kept one, `models:/NAME@ALIAS` or `hf://`.

    None is the engine of `workspace`. With `or_shipped`, the default workspace may have none yet.
    """
    if source is None:
        return _default_engine(workspace, or_shipped)
    if source.as_posix().startswith("models:"):
        configure(workspace.resolve())
        from .registry import download_engine

        atexit.register(rmtree, scratch := mkdtemp(prefix="wantofight-"), ignore_errors=True)
        return download_engine(workspace.resolve(), source.as_posix(), Path(scratch))
    if source.as_posix().startswith("hf:/"):
        return download_from_hub(source.as_posix().removeprefix("hf:/"))
    if source.expanduser().exists():
        return find_bundle(source.expanduser())
    return SHIPPED_ENGINES.get(source.as_posix()) or find_bundle(find_kept(workspace, str(source)) or source)


def shipped_name(bundle: Path) -> str | None:
    return next((name for name, folder in SHIPPED_ENGINES.items() if folder == bundle), None)


def _default_engine(workspace: Path, or_shipped: bool) -> Path:
    if or_shipped and workspace == paths.DEFAULT_WORKSPACE and _bundle_in(workspace) is None:
        _log.warning("./%s has no engine yet, so this is the shipped one.", workspace)
        return SHIPPED
    if (stand_in := StandIn.of(workspace)) is None:
        return find_bundle(workspace)
    if stand_in.engine is None:
        raise WanToFightError(
            f"{stand_in.reason} There is no champion. To use it all the same, pass --engine {workspace / paths.ENGINE}."
        )
    _log.warning("%s This is the champion.", stand_in.reason)
    return find_bundle(workspace / paths.KEPT / stand_in.engine)


def _bundle_in(folder: Path) -> Path | None:
    return next((place for place in (folder, folder / paths.ENGINE) if (place / BUNDLE_FILE).is_file()), None)


def find_bundle(folder: Path) -> Path:
    """`folder` is a bundle or a workspace."""
    if (bundle := _bundle_in(folder)) is None:
        raise WanToFightError(
            f"{folder} holds no engine: it has neither {BUNDLE_FILE} nor {paths.ENGINE / BUNDLE_FILE}. Train one with "
            "`wantofight run`, or name a bundle, a workspace, one that `wantofight engines` lists, hf://OWNER/NAME, "
            "`tournament` or `shipped`. To score a model of your own, use `wantofight evaluate --model`."
        )
    return bundle

"""Turns what a user calls an engine into its bundle's folder."""

from pathlib import Path

from ..episodes.errors import WanToFightError
from ..models.bundle import BUNDLE_FILE
from . import paths


def find_bundle(folder: Path) -> Path:
    """`folder` is a bundle or a workspace."""
    for bundle in (folder, folder / paths.ENGINE):
        if (bundle / BUNDLE_FILE).is_file():
            return bundle
    raise WanToFightError(
        f"{folder} holds no engine: it has neither {BUNDLE_FILE} nor {paths.ENGINE / BUNDLE_FILE}. "
        "Train one with `wantofight run`, or name a bundle or a workspace."
    )

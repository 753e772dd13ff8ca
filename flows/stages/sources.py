"""The stage that writes the other stages' fingerprints, since a workspace has no source files for DVC to watch."""

from ...episodes.stored import atomic, remove
from ..workspace import paths
from .context import Context
from .fingerprints import stage_fingerprints


def code(context: Context) -> None:
    folder, fingerprints = context.root / paths.CODE, stage_fingerprints(context.root, context.params)
    for path in folder.glob("[!.]*"):
        if path.name not in fingerprints:
            remove(path)
    for stage, fingerprint in fingerprints.items():
        with atomic(folder / stage) as partial:
            partial.write_text(fingerprint, encoding="utf-8")

"""An ablation's variants. Each is a small workspace inside the main one, and borrows its data and codec."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...episodes.stored import atomic, remove
from ...episodes.yaml_file import read_yaml, write_yaml
from ...training.latents import LatentIndex
from ..workspace import paths
from ..workspace.params import assign
from ..workspace.workspace import Workspace

RETRAINED = ("bidirectional", "causal", "distill", "engine")
_FOLDER = paths.WORK / "ablations"


def variant_workspace(
    main: Workspace, name: str, changes: dict[str, object], retrained: Sequence[str] = RETRAINED
) -> Workspace:
    """A workspace with `changes` to the parameters, and every input of the `retrained` stages."""
    root, document = main.root / _FOLDER / name, read_yaml(main.root / paths.PARAMS)
    for parameter, value in changes.items():
        assign(document, parameter, value)
    write_yaml(root / paths.PARAMS, document)
    stages = [main.stage(stage) for stage in retrained]
    inputs = {path for stage in stages for path in stage["deps"]} - {path for stage in stages for path in stage["outs"]}
    for path in (paths.GRAPH, *map(Path, inputs)):
        remove(root / path)
        with atomic(root / path) as partial:
            (shutil.copytree if (main.root / path).is_dir() else shutil.copyfile)(main.root / path, partial)
    index = LatentIndex.read(main.root / paths.LATENTS)
    folder = Path(os.path.relpath(main.root / index.folder, root)).as_posix()
    index.model_copy(update={"folder": folder}).write(root / paths.LATENTS)
    return Workspace(root)

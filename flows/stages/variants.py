"""The variants of `ablate`. Each is a small workspace inside the main one, and borrows its data and codec."""

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from ...episodes.errors import WanToFightError
from ...episodes.stored import atomic, remove, short_hash
from ...episodes.yaml_file import read_yaml, write_yaml
from ...evaluation.ablations import FULL, PAPERS_VARIANTS
from ...evaluation.stats.results import RESULTS_FILE
from ...training.latents import LatentIndex
from ..workspace import paths
from ..workspace.params import apply_setting
from ..workspace.workspace import Workspace, params_for

RETRAINED = ("bidirectional", "causal", "distill", "engine")
NAME = re.compile(r"\w[\w.=+,-]{0,99}")
"""Of a variant or a model. It names a folder."""
_FOLDER = paths.WORK / "ablations"
_VARIED = ("transformer", "sampler", "bidirectional", "causal", "distill")
_READ_BY_SHARED_STAGES = ("transformer.backbone", "bidirectional.frames")
Variants = dict[str, list[str] | Path]
"""By name: the settings to train with, or another workspace that has trained its own."""


def results_folder(root: Path, name: str, seed: int) -> Path:
    return root / paths.ABLATIONS / f"{name}-{seed}"


def read_variants(main: Workspace, given: Sequence[str], seeds: Sequence[int]) -> Variants:
    """Each of `given` is NAME:SETTING, NAME:WORKSPACE or one of the paper's names. None at all means the paper's."""
    params, variants = main.params(), Variants({FULL: []})
    usual = (
        name for name, setting in PAPERS_VARIANTS.items() if params_for(main.root, None, None, [setting]) != params
    )
    for text in given or usual:
        if text == FULL:
            continue
        name, _, value = (
            f"{text}:{PAPERS_VARIANTS[text]}".partition(":") if text in PAPERS_VARIANTS else text.partition(":")
        )
        is_folder, settings = "=" not in value or Path(value).is_dir(), variants.setdefault(name, [])
        if (
            not NAME.fullmatch(name)
            or name == FULL
            or not value
            or isinstance(settings, Path)
            or (is_folder and settings)
        ):
            raise WanToFightError(
                f"{text!r} is no variant. Give NAME:section.name=value once for each value, or one NAME:WORKSPACE, "
                f"or one of: {', '.join([FULL, *PAPERS_VARIANTS])}."
            )
        variants[name] = Path(value).resolve() if is_folder else [*settings, value]
    for name, variant in variants.items():
        if isinstance(variant, Path):
            _check_scored(variant, seeds)
        elif name != FULL:
            _check_settings(main, name, variant)
    return variants


def _check_scored(root: Path, seeds: Sequence[int]) -> None:
    for seed in seeds:
        if not (results_folder(root, FULL, seed) / RESULTS_FILE).is_file():
            raise WanToFightError(
                f"{root} has no scores from seed {seed}. In its own checkout, run `wantofight ablate --variant {FULL} "
                f"--set seed={seeds[0]} --seeds {len(seeds)}` on it."
            )


def _check_settings(main: Workspace, name: str, settings: Sequence[str]) -> None:
    own, theirs = main.params().flat(), params_for(main.root, None, None, settings).flat()
    if not (changed := [key for key in theirs if theirs[key] != own.get(key)]):
        raise WanToFightError(f"The variant {name} has the workspace's own values, so it would be {FULL} again.")
    for key in changed:
        is_fixed = key.startswith("transformer.") and own["start_from"] is not None
        if key.split(".")[0] not in _VARIED or key in _READ_BY_SHARED_STAGES or is_fixed:
            raise WanToFightError(
                f"The variant {name} changes {key}, but all variants share the data, the codec, the suite and any "
                f"start_from. Train it in another workspace, and pass --variant {name}:WORKSPACE."
            )


def _copy(names: Sequence[str], source: Path, target: Path) -> None:
    for path in names:
        remove(target / path)
        with atomic(target / path) as partial:
            (shutil.copytree if (source / path).is_dir() else shutil.copyfile)(source / path, partial)


def recipe_of(workspace: Workspace, stage: str) -> str:
    """Variants with one recipe get the same weights from that stage."""
    return short_hash([workspace.stage_params(name) for name in RETRAINED[: RETRAINED.index(stage) + 1]])


def borrow_stage(variant: Workspace, stage: str, lender: Workspace) -> None:
    _copy(variant.stage(stage)["outs"], lender.root, variant.root)


def variant_workspace(main: Workspace, name: str, settings: Sequence[str]) -> Workspace:
    """A workspace with those `settings`, and every input of the stages that it retrains."""
    root, document = main.root / _FOLDER / name, read_yaml(main.root / paths.PARAMS)
    for setting in settings:
        apply_setting(document, setting)
    write_yaml(root / paths.PARAMS, document)
    stages = [main.stage(stage) for stage in RETRAINED]
    inputs = {path for stage in stages for path in stage["deps"]} - {path for stage in stages for path in stage["outs"]}
    _copy([str(paths.GRAPH), *inputs], main.root, root)
    index = LatentIndex.read(main.root / paths.LATENTS)
    folder = Path(os.path.relpath(main.root / index.folder, root)).as_posix()
    index.model_copy(update={"folder": folder}).write(root / paths.LATENTS)
    return Workspace(root)

"""`wantofight.evaluate`: scores a model that is not one of our engines, or a folder of its videos."""

import sys
from collections.abc import Mapping, Sequence
from importlib.util import module_from_spec, spec_from_file_location
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import JsonValue, TypeAdapter, ValidationError

from ..episodes.errors import WanToFightError, explain
from ..evaluation.subjects.outside import model_subject
from ..evaluation.subjects.videos import VideoFolder
from .launch import launch_evaluation
from .stages.evaluating import Outsider
from .stages.variants import NAME
from .workspace import paths


def evaluate(
    model: object,
    workspace: str | PathLike[str] = paths.DEFAULT_WORKSPACE,
    *,
    name: str | None = None,
    short: bool = False,
    settings: Sequence[str] = (),
    parameters: Mapping[str, JsonValue] | None = None,
) -> dict[str, Any]:
    """Score `model` against the workspace's real game, log it to MLflow, and give what `evaluate --json` prints.

    `model.start(start, seed)` gives a match, whose `step(keys)` turns keys [8, 2, 8] into uint8 frames [8, H, W, 3].
    `model` may also be the folder of an exported suite with videos. `parameters` are logged with the scores.
    """
    overrides = [settings] if isinstance(settings, str) else settings
    return launch_evaluation(Path(workspace), _outsider(model, name, parameters or {}), None, overrides, short)


def named_outsider(text: str, name: str | None) -> Outsider:
    """`text` is a folder of videos, or FILE.py:NAME, which is a model or makes one when it is called."""
    file, _, member = text.rpartition(":")
    if not file.endswith(".py") and not text.endswith(".py"):
        return _outsider(text, name, {})
    if not (path := Path(file)).is_file() or not member.isidentifier():
        raise WanToFightError(f"{text} names no model. Give FILE.py:NAME, with a file that exists.")
    # As for a script, so that it can import the files beside it.
    sys.path.insert(0, str(path.resolve().parent))
    if (spec := spec_from_file_location(f"_model_{path.stem}", path)) and spec.loader:
        sys.modules[spec.name] = module = module_from_spec(spec)
        spec.loader.exec_module(module)
    if (model := getattr(module, member, None)) is None:
        raise WanToFightError(f"{path} has no {member}.")
    is_maker = isinstance(model, type) or (callable(model) and not hasattr(model, "start"))
    if is_maker and any(
        one.default is one.empty and one.kind < one.VAR_POSITIONAL for one in signature(model).parameters.values()
    ):
        raise WanToFightError(
            f"{text} needs arguments. Name a model with `start(start, seed)`, or what makes one with no arguments."
        )
    return _outsider(model() if is_maker else model, name or path.stem, {})


def _outsider(model: object, name: str | None, parameters: Mapping[str, JsonValue]) -> Outsider:
    try:
        values = TypeAdapter(dict[str, JsonValue]).validate_python(parameters)
    except ValidationError as error:
        raise WanToFightError(f"`parameters` are JSON values by name: {explain(error)}.") from None
    if isinstance(model, str | PathLike):
        videos = VideoFolder(folder := Path(model).resolve())
        outsider = Outsider(name or folder.name, videos.subject(), values, videos.suite)
    else:
        outsider = Outsider(name or type(model).__name__, model_subject(model), values)
    if not NAME.fullmatch(outsider.name):
        raise WanToFightError(f"{outsider.name!r} cannot name a run. Give a name of letters, digits and dashes.")
    return outsider

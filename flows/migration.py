"""Brings a workspace of format 1 up to date. It only adds, so the user's values, comments and stages stay."""

from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

from ..episodes.errors import WanToFightError
from ..episodes.yaml_file import read_yaml, write_yaml
from . import paths
from .params import FORMAT, PROFILES, TEMPLATES, apply_profile, assign, lookup

_NEW_PARAMETERS = (
    "pretrained", "identity.kind", "codec_model.kind", "transformer.backbone", "transformer.text_width",
    "transformer.shift", "bidirectional.control_boost", "causal.control_boost", "decoder.kind", "decoder.light_width",
    "cluster", "evaluation.drift_seconds", "protocols", "sessions", "examples", "reader", "perceptual", "judge",
)  # fmt: skip
_NEW_STAGES = ("backbone", "protocols", "sessions", "examples", "reader")
_WIDER_STAGES = ("codec", "latents", "bidirectional", "engine", "evaluate")


def current_document(folder: Path) -> tuple[MutableMapping[str, Any], bool]:
    """The folder's parameters in today's format, and whether its file is older. New ones get the profile's values."""
    document = read_yaml(folder / paths.PARAMS)
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise WanToFightError(
            f"{folder / paths.PARAMS} has format {version}, newer than this release. Upgrade wantofight."
        )
    if version == 1:
        template = read_yaml(TEMPLATES / paths.PARAMS)
        if (profile := str(document.get("profile"))) in read_yaml(PROFILES):
            apply_profile(template, profile)
        for name in ("format", *_NEW_PARAMETERS):
            assign(document, name, lookup(template, name))
    return document, version == 1


def upgrade_graph(root: Path) -> None:
    graph, template = read_yaml(root / paths.GRAPH), read_yaml(TEMPLATES / paths.GRAPH)["stages"]
    stages = graph["stages"]
    for name in _NEW_STAGES:
        stages.setdefault(name, template[name])
    for name in filter(stages.__contains__, _WIDER_STAGES):
        for field in ("deps", "params", "outs"):
            own = stages[name].setdefault(field, [])
            own.extend([entry for entry in template[name][field] if entry not in own])
    write_yaml(root / paths.GRAPH, graph)

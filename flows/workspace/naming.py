"""Names a run or an engine by its game, its profile, and the values in which it differs from that profile."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...episodes.stored import short_hash
from ...episodes.yaml_file import read_yaml
from ...models.config import renamed
from ...models.transformer_config import with_backbone_choices
from . import paths
from .params import PROFILES, Params, leaves, profile_params

SCORING_SECTIONS = ("suite", "evaluation", "protocols", "sessions", "examples", "reader", "perceptual", "judge")
_AGENT_SECTIONS = ("rewards", "opponent", "duels")
_UNATTENDED_SECTIONS = ("operations", "mending", "promotion")
_UNNAMED = ("format", "profile", "engine", "cluster", *_UNATTENDED_SECTIONS, *SCORING_SECTIONS, *_AGENT_SECTIONS)
_TRAINED_BY = (
    "recordings", "policy", "playback", "identities", "backbone", "codec", "bidirectional", "causal", "distill",
    "decoder",
)  # fmt: skip
_LONGEST_CHANGES = 80


def run_name(values: Mapping[str, Any]) -> str:
    """`values` are parameters by their dotted names. The name is fit for a shell and for a folder."""
    profile = values["profile"]
    usual = profile_params(profile if profile in read_yaml(PROFILES) else "quick").flat()
    changes = "+".join(
        f"{name}={json.dumps(values[name], separators=(',', ':')).strip(chr(34) + '[]')}"
        for name, value in usual.items()
        if name.split(".")[0] not in _UNNAMED and name != "game.name" and values.get(name, value) != value
    )
    if len(changes) > _LONGEST_CHANGES:
        changes = f"{changes[:_LONGEST_CHANGES].rpartition('+')[0]}+{short_hash(changes)[:4]}"
    return re.sub(r"[^\w.=+,-]", "_", "-".join(filter(None, [Path(values["game.name"]).stem, profile, changes])))


def trained_values(root: Path, params: Params) -> dict[str, Any]:
    """What DVC recorded, since params.yaml may have been edited after training. A stage that was left out has none."""
    stages = read_yaml(root / paths.LOCK).get("stages", {}) if (root / paths.LOCK).exists() else {}
    recorded = (stages[name].get("params", {}).get(str(paths.PARAMS), {}) for name in _TRAINED_BY if name in stages)
    values = params.flat() | {name: value for sections in recorded for name, value in leaves(_filled(sections))}
    inputs = stages.get("bidirectional", {}).get("deps", ())
    if any(entry["path"] == paths.WARM_START.name and entry.get("nfiles") for entry in inputs):
        return without_stage_1(values)
    return values


def _filled(sections: Mapping[str, Any]) -> Mapping[str, Any]:
    """DVC records a null where the backbone chooses, and may have done so before format 8."""
    if "codec_model" in sections:
        sections = {**sections, "codec_model": renamed(sections["codec_model"])}
    if "transformer" not in sections:
        return sections
    return {**sections, "transformer": with_backbone_choices(renamed(sections["transformer"]))}


def without_stage_1(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not name.startswith("bidirectional.")}

"""Brings an older workspace up to date. The user's values, comments and stages stay."""

from collections.abc import MutableMapping
from pathlib import Path
from typing import Any

from ...episodes.dataset import BatchName, Manifest
from ...episodes.errors import WanToFightError
from ...episodes.stored import Document
from ...episodes.yaml_file import read_yaml, write_yaml
from ...models.config import renamed
from . import paths
from .params import FORMAT, PROFILES, TEMPLATES, apply_profile, assign, drop_other_kinds, leaves, lookup

# By the format that they came with.
_NEW_PARAMETERS = {
    2: (
        "pretrained", "identity.kind", "codec_model.kind", "transformer.backbone", "transformer.text_width",
        "transformer.shift", "bidirectional.control_boost", "causal.control_boost", "decoder.kind",
        "decoder.light_width", "cluster", "evaluation.drift_seconds", "protocols", "sessions", "examples", "reader",
        "perceptual", "judge",
    ),
    3: (
        "dataset", "operations", "promotion", "transformer.weigh_input", "distill.rollout_frames", "protocols.assault",
    ),
    4: ("causal.edges", "promotion.least_gain", "promotion.floors"),
    5: (
        "engine", "codec.memory_gb", "cluster.deterministic",
        *(f"transformer.{name}" for name in ("predicts", "prompt", "positions", "gelu", "time_features")),
        *(
            f"{stage}.{name}"
            for stage in ("codec", "bidirectional", "causal", "distill", "decoder", "reader")
            for name in ("warm_up", "decay", "clip", "betas")
        ),
    ),
    6: ("protocols.throw", "protocols.feint", "protocols.clock", "rewards", "opponent", "duels"),
    7: ("causal.changes", "causal.weight_decay", "suite.blows", "suite.matches", "suite.seconds"),
    8: (
        "playback.exploring", "mending", "bidirectional.motion", "causal.motion", "distill.lost", "causal.faults",
        "protocols.block", "protocols.wall_block", "protocols.chords", "protocols.timeout", "playback.lunging",
    ),
}  # fmt: skip
_AS_BEFORE = {
    "transformer.weigh_input": False, "playback.exploring": 0, "mending.minutes": 0, "causal.edges": 0,
    "causal.weight_decay": 0, "causal.motion": 0, "distill.betas": [0.0, 0.99], "playback.lunging": 0,
}  # fmt: skip
"""What a workspace did before it had these parameters."""
_LAYERED_RECIPE = (
    "codec_model.channels", "codec.steps", "codec.batch", "causal.weight_decay", "distill.steps",
    "distill.batch", "distill.optimizer", "distill.rate", "distill.betas", "distill.lost",
)  # fmt: skip
"""These meant something else to format 6's layered codec and its stage 3, so such a workspace gets today's."""
_SPRITE_RECIPE = ("codec_model", "sampler", "codec", "bidirectional", "causal", "distill")
"""The sections that a workspace with the sprite codec gets anew, since it trains a layered one now."""
_OLD_DEFAULTS = {
    "promotion.gain": "psnr",
    "promotion.guards": {"swap_test": 0.02, "attack_swap_test": 0.05, "both_found": 0.05, "found_over_time": 0.05},
}
"""Blind to combat. A user who has not changed them gets today's."""
_FORMAT_6_PROMOTION = {
    "promotion.gain": [
        "combat/hits_land", "combat/stuns", "combat/false_drops", "combat/knockouts", "attack_swap_test",
        "control/both_whole", "swap_test",
    ],
    "promotion.floors": {"swap_test": 0.9, "both_found": 0.5, "control/both_whole": 0.5, "combat/false_drops": 0.5},
    "promotion.guards": {
        "swap_test": 0.02, "attack_swap_test": 0.05, "both_found": 0.05, "drift/whole": 0.05,
        "control/both_whole": 0.05, "combat/hits_land": 0.1, "combat/stuns": 0.1, "combat/false_drops": 0.1,
        "combat/knockouts": 0.15,
    },
}  # fmt: skip
"""Nearly blind without telemetry, and replaced likewise."""
_NEW_STAGES = ("backbone", "validation", "protocols", "sessions", "examples", "reader", "rewards", "opponent", "duels")
_WIDER_STAGES = (
    "identities", "recordings", "playback", "codec", "latents", "bidirectional", "decoder", "engine", "evaluate",
    "validation", "ground_truth",
)  # fmt: skip
_UNNEEDED = (("evaluate", "deps", paths.READER.as_posix()), ("ground_truth", "params", "evaluation.drift_seconds"))
_OLD_HASHES = {f"{paths.CODE.as_posix()}/{name}" for name in ("games", "training", "evaluation", "staging")}
"""Before format 4, stages shared these hashes of source files."""


def current_document(folder: Path) -> tuple[MutableMapping[str, Any], bool]:
    """The folder's parameters in today's format, and whether its file is older. New ones get the profile's values."""
    document = read_yaml(folder / paths.PARAMS)
    version = document.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise WanToFightError(
            f"{folder / paths.PARAMS} has format {version}, newer than this release. Upgrade wantofight."
        )
    if not isinstance(version, int) or version not in range(1, FORMAT):
        return document, False
    for section in (document.get("codec_model"), document.get("transformer")):
        if isinstance(section, MutableMapping):
            section.update({name: value for name, value in renamed(section).items() if value is not section[name]})
    template = read_yaml(TEMPLATES / paths.PARAMS)
    # That recipe has this name now.
    if version < 4 and document.get("profile") == "quick":
        document["profile"] = "blocks"
    # Today's `small` is another model. An older one keeps its own, so it gets the defaults.
    if (profile := str(document.get("profile"))) in read_yaml(PROFILES) and profile != "small":
        apply_profile(template, profile)
    # Before there was a choice, a workspace's own codec was a grid of blocks.
    if lookup(template, "codec_model.kind") == "layered":
        assign(template, "codec_model.kind", "blocks")
    for name, value in _AS_BEFORE.items():
        assign(template, name, value)
    for name in ("format", *(name for since, names in _NEW_PARAMETERS.items() if since > version for name in names)):
        assign(document, name, lookup(template, name))
    for name, old in _OLD_DEFAULTS.items():
        if version < 4 and lookup(document, name) == old:
            assign(document, name, lookup(template, name))
    if version < 5:
        _to_format_5(document, lookup(template, "cluster.checkpoint_minutes"))
    for name, old in _FORMAT_6_PROMOTION.items():
        if version < 7 and lookup(document, name) == old:
            assign(document, name, lookup(template, name))
    if version < 7 and lookup(document, "codec_model.kind") == "layered":
        drop_other_kinds(document)
        today = read_yaml(TEMPLATES / paths.PARAMS)
        apply_profile(today, "smoke" if profile == "smoke" else "quick")
        for name in _LAYERED_RECIPE:
            assign(document, name, lookup(today, name))
    if lookup(document, "codec_model.kind") == "sprites":
        today = read_yaml(TEMPLATES / paths.PARAMS)
        apply_profile(today, profile if profile in ("smoke", "small") else "quick")
        for name, value in leaves({section: today[section] for section in _SPRITE_RECIPE}):
            assign(document, name, value)
        drop_other_kinds(document)
    return document, True


def _to_format_5(document: MutableMapping[str, Any], checkpoint_minutes: float) -> None:
    drop_other_kinds(document)
    # A lone process saved every 30 s, whatever this said.
    if document["cluster"].get("processes") is None and document["cluster"].get("checkpoint_minutes") == 15:
        document["cluster"]["checkpoint_minutes"] = checkpoint_minutes
    promotion, old, new = document["promotion"], "found_over_time", "drift/whole"
    for limits in (promotion["floors"], promotion["guards"]):
        if old in limits:
            limits[new] = limits.pop(old)
    gain = promotion["gain"]
    if old in ([gain] if isinstance(gain, str) else gain):
        promotion["gain"] = new if isinstance(gain, str) else [new if name == old else name for name in gain]


def _replace_hashes(stage: MutableMapping[str, Any], name: str | None) -> None:
    """One of ours gets its own fingerprint. A user's stage, whose `name` is None, gets all in place of an old hash."""
    deps = stage.get("deps") or []
    old = _OLD_HASHES | ({f"{paths.CODE.as_posix()}/policy"} if name == "playback" else set())
    places = [place for place, dep in enumerate(deps) if isinstance(dep, str) and dep in old]
    for place in reversed(places):
        del deps[place]
    new = (paths.CODE / (name or "")).as_posix()
    if new not in deps and (places or name not in (None, "code")):
        deps.insert(0, new)
        stage["deps"] = deps


def _upgrade_graph(root: Path) -> None:
    graph, template = read_yaml(root / paths.GRAPH), read_yaml(TEMPLATES / paths.GRAPH)["stages"]
    stages = graph["stages"]
    for name in _NEW_STAGES:
        stages.setdefault(name, template[name])
    for name, stage in stages.items():
        _replace_hashes(stage.get("do", stage), name if name in template else None)
    for name in filter(stages.__contains__, _WIDER_STAGES):
        for field in ("deps", "params", "outs"):
            entries = stages[name].setdefault(field, [])
            entries.extend([entry for entry in template[name][field] if entry not in entries])
    # The short suite needs no reader.
    for name in ("examples", "reader"):
        if "meta" not in stages[name]:
            stages[name].insert(1, "meta", {"on_request": True})
    for name, field, entry in _UNNEEDED:
        if entry in stages.get(name, {}).get(field, ()):
            stages[name][field].remove(entry)
    if stages.get("code", {}).get("desc", "").startswith("Hash the installed code"):
        stages["code"]["desc"] = template["code"]["desc"]
    write_yaml(root / paths.GRAPH, graph)


class EarlierBatches(Document):
    """Those of bots and of playback that the last run before an upgrade used."""

    batches: tuple[BatchName, ...]


def upgrade_files(root: Path) -> None:
    """All but params.yaml, whose format says whether this is still to do."""
    if not (root / paths.GRAPH).exists():
        return
    _upgrade_graph(root)
    manifests = [Manifest.read(root / path) for path in (paths.DATASET, paths.RECORDINGS) if (root / path).exists()]
    names = {entry.name for manifest in manifests for entry in manifest.batches}
    if earlier := sorted(name for name in names if name.startswith(("bots-", "playback-"))):
        EarlierBatches(batches=tuple(earlier)).write(root / paths.EARLIER_BATCHES)

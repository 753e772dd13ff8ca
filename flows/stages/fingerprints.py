"""A fingerprint for each stage, which changes when the code or the game could change what the stage makes.

Collection is known by what short rollouts produce. Any other stage is known by the modules that its own imports,
directly or not.
"""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ...collectors.arena.game import ArenaStage
from ...collectors.config import PlaybackConfig, RecordingConfig
from ...collectors.game_file import ARENA
from ...collectors.rollouts.collection import bot_jobs, playback_jobs
from ...collectors.rollouts.probes import arena_digest, game_identity, play_digest
from ...episodes.errors import WanToFightError
from ...episodes.stored import short_hash, tree_hash
from ...episodes.yaml_file import read_yaml
from ...policy.corpus import CHORDS
from ...policy.sampler import CHANGES, Sampler
from ..data.ledger import HostedGame, Ledger
from ..workspace import paths
from ..workspace.params import TEMPLATES, Params
from .syntax import module_hashes
from .table import PLAYED, RENDERED, STAGES

_MODULES = {stage: f"flows.stages.{module}" for module, stages in STAGES.items() for stage in stages}
_WORKSPACE = "flows.workspace"
"""It imports every section's class, where a stage counts only those of its own sections."""
_ARENA, _EMULATOR = "collectors.arena.game", "collectors.libretro.game"
_TEMPLATES = {"evaluation.reports.page": "evaluation/reports/templates/*"}
"""The files, other than code, that a module reads."""
_TEMPLATE_COMMENT = re.compile(r"\{#.*?#\}|<!--.*?-->", re.DOTALL)


def hosted_game(root: Path, params: Params) -> str:
    if params.operations.role != "trainer":
        return game_identity(params.game.name)
    if (hosted := Ledger(root).latest(HostedGame)) is None:
        raise WanToFightError(
            "A trainer has no game, and no emulator host has reported one. "
            "Start `wantofight worker --role emulator` on a host with the same remote."
        )
    return hosted.version


def _template_lines(folder: Path, pattern: str) -> dict[str, list[str]]:
    """Of the files that match, without their comments, blank lines and line endings."""
    texts = {file.name: _TEMPLATE_COMMENT.sub("", file.read_text("utf-8-sig")) for file in folder.glob(pattern)}
    if not texts:
        raise WanToFightError(f"A fingerprint names {pattern}, which matches no file in {folder}.")
    return {name: list(filter(None, map(str.rstrip, text.splitlines()))) for name, text in texts.items()}


def code_fingerprints(is_arena: bool, folder: Path = TEMPLATES) -> dict[str, str]:
    """For the stages that do not collect, from the package in `folder`. Arena itself is left to its rollout."""
    graph, fingerprints = read_yaml(folder / paths.GRAPH)["stages"], {}
    skipped = (_WORKSPACE, _ARENA, *([_EMULATOR] if is_arena else []))
    for stage in _MODULES.keys() - {"code", "recordings", "playback"}:
        sections = Params.model_fields.keys() & graph[stage].get("params", ())
        owners = (Params.model_fields[section].annotation.__module__.partition(".") for section in sections)
        roots = [_MODULES[stage], *(module for package, _, module in owners if package == "wantofight")]
        hashes = module_hashes(folder, roots, skipped)
        files = [_template_lines(folder, pattern) for module, pattern in _TEMPLATES.items() if module in hashes]
        fingerprints[stage] = short_hash(hashes, files)
    return fingerprints


def _untrained_policy(width: int = 4, window: int = 8) -> Sampler:
    shapes: dict[str, tuple[int, ...]] = {"chord.weight": (CHORDS, width), "length.weight": (window + 1, width)}
    for layer, shape in {0: (width, 2 * CHANGES * width), 2: (width, width), 4: (CHORDS + 1, width)}.items():
        shapes |= {f"layers.{layer}.weight": shape, f"layers.{layer}.bias": shape[:1]}
    random = np.random.default_rng(0)
    weights = {name: random.random(shape, np.float32) - np.float32(0.5) for name, shape in shapes.items()}
    # It holds a chord for a few frames, as a trained one does.
    weights["layers.4.bias"][CHORDS] = 6
    return Sampler(weights)


@cache
def collection_fingerprints(arena: ArenaStage | None) -> dict[str, str]:
    """Of how bots and traces are played and stored. `arena` is Arena's stage, or None for an emulated game."""
    bots = bot_jobs(RecordingConfig(minutes=5, episode_frames=600), seed=1)
    playback = PlaybackConfig(
        minutes={"single": 0.01, "both": 0.01, "full": 0.2},
        episode_frames={"single": 16, "both": 16, "full": 450},
        steering=0.6,
        exploring=0,
    )
    traces = playback_jobs(playback, 1, _untrained_policy().sample)
    # Exploring would hide the steering of so short an episode, so it has one of its own.
    explored = play_digest([replace(traces[-1], exploring=0.5, lunging=0.5)], arena)
    return {"recordings": play_digest(bots, arena), "playback": short_hash(play_digest(traces, arena), explored)}


def stage_fingerprints(root: Path, params: Params) -> dict[str, str]:
    game = hosted_game(root, params)
    # A trainer has Arena too, since it is code.
    arena = params.game.stage if game == ARENA else None
    game = arena_digest(arena) if arena else game
    code, collection = code_fingerprints(arena is not None), collection_fingerprints(arena)
    # With `start_from`, these two hand on that engine's.
    for stage, given in {"codec": paths.START_CODEC, "identities": paths.START_IDENTITIES}.items():
        code[stage] = short_hash(code[stage], tree_hash(root / given)) if (root / given).exists() else code[stage]
    return code | {stage: short_hash(game, (code | collection)[stage]) for stage in (*RENDERED, *PLAYED, *collection)}


def host_fingerprint(root: Path, params: Params) -> str:
    """What a host must share with the machine that asks it for work.

    Arena counts by its source here, since another processor or release of Pillow may round a pixel differently.
    """
    roots = ["flows.data.orders", "evaluation.search.searching", *(_MODULES[stage] for stage in RENDERED)]
    return short_hash(hosted_game(root, params), module_hashes(TEMPLATES, roots, [_WORKSPACE]))

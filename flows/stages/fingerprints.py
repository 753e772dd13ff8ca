"""A fingerprint for each stage, which changes when the code or the game could change what the stage makes.

Collection is known by what short rollouts produce. Any other stage is known by the definitions that its function
reaches, so a new module counts as soon as a stage uses it.
"""

import ast
from functools import cache
from pathlib import Path

import numpy as np

from ...collectors.arena.game import ArenaStage
from ...collectors.config import PlaybackConfig, RecordingConfig
from ...collectors.game_file import ARENA
from ...collectors.rollouts.collection import bot_jobs, playback_jobs
from ...collectors.rollouts.probes import arena_digest, game_identity, play_digest
from ...episodes.errors import WanToFightError
from ...episodes.stored import short_hash
from ...episodes.yaml_file import read_yaml
from ...policy.corpus import CHORDS
from ...policy.sampler import CHANGES, Sampler
from ..data.ledger import HostedGame, Ledger
from ..workspace import paths
from ..workspace.params import TEMPLATES, Params
from .definitions import Source
from .table import PLAYED, RENDERED, STAGES

_FUNCTIONS = {stage: f"flows.stages.{module}.{stage}" for module, stages in STAGES.items() for stage in stages}
_PARAMETERS = ("flows.workspace.params.Params", "flows.workspace.workspace.params_for")
"""These lead to every section's class, where a stage gets only the sections that it reads."""
_GIVEN_BY_A_GAME = ("episodes.game",)
_ARENA, _EMULATOR = "collectors.arena.game.Arena", "collectors.libretro.game.LibretroGame"
_TEMPLATES = {"evaluation.page": "evaluation/templates/*"}
"""The files, other than code, that a module reads."""


def hosted_game(root: Path, params: Params) -> str:
    if params.operations.role != "trainer":
        return game_identity(params.game.name)
    if (hosted := Ledger(root).latest(HostedGame)) is None:
        raise WanToFightError(
            "A trainer has no game, and no emulator host has reported one. "
            "Start `wantofight worker --role emulator` on a host with the same remote."
        )
    return hosted.version


def _section_classes(folder: Path) -> dict[str, str]:
    """The class of each section of the parameters, by the name under which `Params` has it."""
    module = ast.parse((folder / "flows/workspace/params.py").read_bytes())
    params = next(node for node in module.body if isinstance(node, ast.ClassDef) and node.name == Params.__name__)
    fields = (node for node in params.body if isinstance(node, ast.AnnAssign))
    return {ast.unparse(field.target): f"flows.workspace.params.{ast.unparse(field.annotation)}" for field in fields}


def code_fingerprints(is_arena: bool, folder: Path = TEMPLATES) -> dict[str, str]:
    """For the stages that do not collect, from the package in `folder`. Arena itself is left to its rollout."""
    source, graph, fingerprints = Source(folder), read_yaml(folder / paths.GRAPH)["stages"], {}
    classes = {section: name for section, name in _section_classes(folder).items() if source.defines(name)}
    skipped = (*_PARAMETERS, _ARENA, *([_EMULATOR] if is_arena else []))
    for stage in _FUNCTIONS.keys() - {"code", "recordings", "playback"}:
        roots = [_FUNCTIONS[stage], *(_GIVEN_BY_A_GAME if stage in (*RENDERED, *PLAYED) else ())]
        sections = {name.partition(".")[0] for name in graph[stage].get("params", ())}
        sections = sections.union(*(definition.sections for definition in source.reach(roots, skipped).values()))
        reached = source.reach([*roots, *(classes[section] for section in sections & classes.keys())], skipped)
        files = [
            source.templates(pattern) for module, pattern in _TEMPLATES.items() if source.find(module) & reached.keys()
        ]
        fingerprints[stage] = short_hash(source.digest(reached), files)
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
    )
    traces = playback_jobs(playback, 1, _untrained_policy().sample)
    return {"recordings": play_digest(bots, arena), "playback": play_digest(traces, arena)}


def stage_fingerprints(root: Path, params: Params) -> dict[str, str]:
    game = hosted_game(root, params)
    # A trainer has Arena too, since it is code.
    arena = params.game.stage if game == ARENA else None
    game = arena_digest(arena) if arena else game
    code, collection = code_fingerprints(arena is not None), collection_fingerprints(arena)
    return code | {stage: short_hash(game, (code | collection)[stage]) for stage in (*RENDERED, *PLAYED, *collection)}


def host_fingerprint(root: Path, params: Params) -> str:
    """What a host must share with the machine that asks it for work.

    Arena counts by its source here, since another processor or release of Pillow may round a pixel differently.
    """
    source = Source(TEMPLATES)
    roots = ["flows.data.orders.Order", *(_FUNCTIONS[stage] for stage in RENDERED)]
    return short_hash(hosted_game(root, params), source.digest(source.reach(roots, _PARAMETERS)))

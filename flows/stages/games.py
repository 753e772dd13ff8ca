"""The stages that run the real game and need no torch."""

import math

from ...collectors.collection import bot_jobs, collect
from ...collectors.game_file import load_game
from ...episodes.cast import Cast
from ...episodes.dataset import BATCHES, Manifest, finished_batches
from ...episodes.game import Game
from ...episodes.stored import short_hash, tree_hash
from ...evaluation.suite import render_suite
from ...policy.corpus import active_minutes
from .. import paths
from .context import Context


def _open(context: Context) -> Game:
    game = context.params.game
    return load_game(game.name, game.size, game.stage)


def cast(context: Context) -> None:
    with _open(context) as game:
        Cast.of(game).save(context.root / paths.CAST)


def recordings(context: Context) -> None:
    root, params = context.root, context.params
    batches = finished_batches(root, "recorded")
    recorded = active_minutes(Manifest.of(batches).episodes(root))
    # In whole minutes, so that a short recording leaves the bots' batch as it is.
    lacking = params.recordings.minutes - math.floor(recorded)
    if lacking > 0:
        config = params.recordings.model_copy(update={"minutes": lacking})
        name = short_hash(params.seed, params.game, config, tree_hash(root / paths.CODE / "games"))
        batches.append(root / BATCHES / f"bots-{name}")
        collect(batches[-1], "bots", params.game, lambda: bot_jobs(config, params.seed))
    manifest = Manifest.of(batches)
    episodes = manifest.episodes(root)
    manifest.write(root / paths.RECORDINGS)
    context.log(0, {"recorded_minutes": recorded, "episodes": len(episodes)})


def ground_truth(context: Context) -> None:
    with _open(context) as game:
        render_suite(game, context.params.suite, context.root / paths.SUITE)

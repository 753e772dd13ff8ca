"""The stages that run the real game and need no torch."""

import math
from typing import get_args

from ...collectors.collection import bot_jobs, collect
from ...collectors.game_file import load_game
from ...collectors.recording import at_size, recover
from ...episodes.cast import Cast
from ...episodes.dataset import BATCHES, Manifest, finished_batches, in_split
from ...episodes.game import Game
from ...episodes.header import Split
from ...episodes.stored import short_hash, tree_hash
from ...evaluation.suite import render_suite
from ...policy.corpus import active_minutes
from .. import paths
from .context import Context


def open_sized(context: Context) -> Game:
    game = context.params.game
    return load_game(game.name, game.size, game.stage)


def cast(context: Context) -> None:
    with open_sized(context) as game:
        Cast.of(game).save(context.root / paths.CAST)


def recordings(context: Context) -> None:
    root, params = context.root, context.params
    recover(root)
    batches = [at_size(batch, params.game) for batch in finished_batches(root, "recorded")]
    rounds = Manifest.of(batches).episodes(root)
    by_split = [active_minutes(in_split(rounds, split)) for split in get_args(Split)]
    recorded = sum(by_split)
    # In whole minutes, so that a short recording leaves the bots' batch as it is.
    lacking = params.recordings.minutes - math.floor(recorded)
    if not all(by_split):
        # The policy needs play to learn from and play to be scored on. The smallest batch of bots has both.
        lacking = max(lacking, 1 / 60)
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
    with open_sized(context) as game:
        render_suite(game, context.params.suite, context.root / paths.SUITE)

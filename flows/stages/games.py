"""The stages that run the real game. They need no torch."""

from ...collectors.game_file import load_game
from ...collectors.rollouts.recording import recover
from ...episodes.cast import Cast
from ...episodes.dataset import BATCHES, Manifest, batch_episodes
from ...episodes.game import Game
from ..data.ledger import COLLECTED, Ledger
from ..data.orders import bots_order, playback_order, recorded_batches, recorded_minutes
from ..data.stale_batches import retire_stale
from ..workspace import paths
from .context import Context


def open_sized(context: Context) -> Game:
    game = context.params.game
    return load_game(game.name, game.size, game.stage)


def cast(context: Context) -> None:
    with open_sized(context) as game:
        Cast.of(game).save(context.root / paths.CAST)


def recordings(context: Context) -> None:
    root, params, figures = context.root, context.params, {}
    if params.dataset.version:
        entries = Ledger(root).version(params.dataset.version).manifest.batches
        # A version of nothing but collected batches was played by bots.
        recorded = tuple(entry for entry in entries if not entry.name.startswith(("playback-", COLLECTED)))
        manifest = Manifest(batches=recorded or entries)
    else:
        recover(root)
        retire_stale(root, params)
        minutes = recorded_minutes(root, batches := recorded_batches(root, params))
        if order := bots_order(root, params, minutes):
            batches.append(order.fill(root, params))
        manifest, figures = Manifest.of(batches), {"recorded_minutes": sum(minutes)}
    episodes = manifest.episodes(root)
    manifest.write(root / paths.RECORDINGS)
    context.log(0, figures | {"episodes": len(episodes)})


def playback(context: Context) -> None:
    root, params, ledger = context.root, context.params, Ledger(context.root)
    if params.dataset.version:
        manifest = ledger.version(params.dataset.version).manifest
        episodes = manifest.episodes(root)
    else:
        order = playback_order(root, params, context.work.name)
        base = Manifest.read(root / paths.RECORDINGS).batches + Manifest.of([order.fill(root, params)]).batches
        header = batch_episodes(root / BATCHES / base[0].name)[0].header
        manifest = ledger.with_collected(base, header.game, header.size)
        episodes = manifest.episodes(root)
        ledger.add_version(manifest, order.recipe)
    manifest.write(root / paths.DATASET)
    context.log(0, {"episodes": len(episodes), "frames": sum(episode.header.frames for episode in episodes)})

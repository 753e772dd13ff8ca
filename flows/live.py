"""Finds what `play`, `record` and `bench` serve, from a workspace or an engine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import torch

from ..collectors.arena.game import Stage
from ..collectors.game_file import load_game, load_native, portable_name
from ..episodes.cast import Cast
from ..episodes.errors import WanToFightError
from ..models.engine import StreamingEngine
from ..play.recorder import Recorder
from ..play.venues import EngineVenue, GameVenue
from ..policy.model import Policy
from . import paths
from .workspace import Workspace


def engine_venue(engine: StreamingEngine, game: str | None) -> EngineVenue:
    """`game` is what to show beside the engine. None is the engine's own game, if that is built in and installed."""
    # The browser needs cores too.
    torch.set_num_threads(max(torch.get_num_threads() // 2, 1))
    info = engine.bundle.cast.game
    stage: Stage = "scrolling" if info.variant == "scrolling" else "still"
    open_game = partial(load_game, game or info.name, engine.size, stage)
    try:
        with open_game() as opened:
            if opened.info != info:
                raise WanToFightError(f"The engine learnt {info}, but {game} is {opened.info}.")
    except WanToFightError:
        if game is not None:
            raise
        return EngineVenue(engine, None)
    return EngineVenue(engine, open_game)


@contextmanager
def recording_venue(folder: Path, game: str | None) -> Iterator[GameVenue]:
    """Makes the workspace if it is new. On leaving, every round has been saved."""
    workspace = Workspace.prepare(folder, game=None if (folder / paths.PARAMS).exists() else game)
    root, config = workspace.root, workspace.params().game
    if game is not None and portable_name(game) != config.name:
        raise WanToFightError(f"{folder} is a workspace for {config.name}. Record {game} in another --workspace.")
    with load_native(config) as opened:
        cast = Cast.of(opened)
    policy = Policy.load(root / paths.POLICY) if (root / paths.POLICY).exists() else None
    with closing(Recorder(root, config)) as recorder:
        yield GameVenue(cast, partial(load_game, config.name, None, config.stage), policy, recorder)

"""The stages that give an engine its reward reader and its opponent, and that score the opponent."""

import sys
from dataclasses import dataclass
from pathlib import Path

from ...agents.additions import BESIDE
from ...agents.learning import train_opponent
from ...agents.opponent import Opponent, OpponentHeader
from ...agents.reward_fitting import make_reader
from ...agents.reward_reader import ReaderHeader, RewardReader
from ...agents.scores import SCORES_FILE, score_opponent
from ...collectors.game_file import load_game
from ...episodes.errors import WanToFightError
from ...episodes.frames import Size
from ...episodes.game import Game
from ...episodes.stored import Document, remove
from ...models.backends.choice import open_backend
from ...models.bundle import Bundle
from ...models.codecs.layered.config import GraphsOnlyConfig
from ...models.engine import StreamingEngine
from ..workspace import paths
from .context import Context

_NO_HEALTH = "This game's telemetry has no health, so it gets no reward reader or opponent. Add it to the game file."


class _Unavailable(Document):
    unavailable: str


@dataclass(frozen=True)
class Outfitting:
    context: Context
    engine: StreamingEngine
    folder: Path
    """Where the additions go."""

    @classmethod
    def of(cls, context: Context, bundle: Path, folder: Path) -> "Outfitting":
        opened = Bundle.open(bundle)
        graphs_only = isinstance(opened.header.codec, GraphsOnlyConfig)
        return cls(context, StreamingEngine(opened, open_backend(opened, "onnx" if graphs_only else "torch")), folder)

    def open_game(self, size: Size) -> Game:
        config, wanted = self.context.params.game, self.engine.bundle.cast.game
        if (game := load_game(config.name, size, config.stage)).info != wanted:
            game.close()
            raise WanToFightError(f"The engine learnt {wanted}, but {config.name} is {game.info}.")
        return game

    def reader(self) -> RewardReader:
        return RewardReader.open(self.folder / ReaderHeader.FOLDER, self.engine.bundle)


def _in_workspace(context: Context) -> Outfitting:
    return Outfitting.of(context, context.root / paths.ENGINE, context.root / BESIDE)


def add_reader(job: Outfitting) -> None:
    context, folder = job.context, job.folder / ReaderHeader.FOLDER
    with job.open_game(job.engine.size) as game:
        make_reader(job.engine, game, context.params.rewards, folder, context.work, context.log)


def add_opponent(job: Outfitting) -> None:
    context, params, folder = job.context, job.context.params, job.folder / OpponentHeader.FOLDER
    train_opponent(job.engine, job.reader(), params.opponent, params.seed, folder, context.work, context.log)


def add_scores(job: Outfitting) -> None:
    context, bundle, reader = job.context, job.engine.bundle, job.reader()
    agent, blank = Opponent.open(job.folder / OpponentHeader.FOLDER, bundle), context.work / "blank"
    if (training := agent.header.training) is None:
        raise WanToFightError(f"{agent.folder} was never trained. Delete it, and train one.")
    if not blank.exists():
        train_opponent(job.engine, reader, training, agent.header.seed, blank, context.work, context.log, blank=True)
    agents = agent, Opponent.open(blank, bundle)
    scores = score_opponent(job.engine, reader, job.open_game, agents, context.params.duels, context.work)
    scores.write(job.folder / SCORES_FILE)
    context.log(0, scores.flat())


def _stands_down(context: Context, output: str) -> bool:
    """A game with no health has no rewards. Plain `dvc repro` runs these stages too, so they say so and go on."""
    if not (context.root / paths.NO_REWARDS).exists():
        return False
    print(_NO_HEALTH, file=sys.stderr)
    _Unavailable(unavailable=_NO_HEALTH).write(context.root / BESIDE / output)
    return True


def rewards(context: Context) -> None:
    job = _in_workspace(context)
    with job.open_game(job.engine.size) as game:
        game.reset()
        has_health = any(fighter.health is not None for fighter in game.telemetry.players)
    if has_health:
        remove(context.root / paths.NO_REWARDS)
        add_reader(job)
    else:
        print(_NO_HEALTH, file=sys.stderr)
        _Unavailable(unavailable=_NO_HEALTH).write(context.root / paths.NO_REWARDS)


def opponent(context: Context) -> None:
    if not _stands_down(context, f"{OpponentHeader.FOLDER}/{paths.NO_REWARDS.name}"):
        add_opponent(_in_workspace(context))


def duels(context: Context) -> None:
    if not _stands_down(context, SCORES_FILE):
        add_scores(_in_workspace(context))

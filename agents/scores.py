"""Scores the opponent in the real game, beside players that cannot see and beside itself inside the engine."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from ..episodes.frames import Size
from ..episodes.game import Game
from ..episodes.stored import Config, Document, load_arrays, save_arrays
from ..evaluation.stats.intervals import Figure, difference, figure
from ..evaluation.stats.samples import Series
from ..models.config import bundle_id
from ..models.engine import StreamingEngine
from .config import DuelConfig, Rival
from .duels import play_rounds
from .opponent import Opponent
from .patterns import best_pattern, describe
from .players import Player, fixed, named, trained
from .reward_reader import RewardReader
from .rounds import EngineRounds, GameRounds, Rounds

Entrant = Literal["agent", "agent_in_engine", "blank_agent", "best_pattern"]
SCORES_FILE = "duels.json"
_FIRST_SEEDS = {"validation": 1_000_000, "test": 2_000_000, "search": 3_000_000}
_SMALLEST: Size = (16, 16)
_ENGINE_MATCHES = 16


class Score(Config):
    wins: Figure
    """A draw is not a win."""
    lead: Figure
    """Its health less the rival's, when the round ends."""
    margin: Figure | None = None
    """How much more often the agent wins the same real rounds."""


class Scores(Document):
    engine: str
    opponent: str
    """The hash of its graph."""
    config: DuelConfig
    against: dict[Rival, dict[Entrant, Score]]
    patterns: dict[Rival, str]

    def flat(self) -> dict[str, float]:
        rows = ((rival, name, score) for rival, row in self.against.items() for name, score in row.items())
        return {f"wins/{rival}/{name}": score.wins.value for rival, name, score in rows}


def score_opponent(
    engine: StreamingEngine,
    reader: RewardReader,
    open_game: Callable[[Size], Game],
    agents: tuple[Opponent, Opponent],
    config: DuelConfig,
    work: Path,
) -> Scores:
    """`agents` are the one that saw and the one that was shown blank frames. `work` keeps what is finished."""
    seeds, agent, blank = range(first := _FIRST_SEEDS[config.suite], first + config.rounds), *agents
    rivals = {name: named(name, engine.bundle) for name in get_args(Rival)}
    leads: dict[Rival, dict[Entrant, NDArray[np.float32]]] = {name: {} for name in rivals}
    patterns = {}

    def enter(entrant: Entrant, player: Player, rounds: Rounds, name: Rival) -> None:
        play = partial(play_rounds, rounds, player, rivals[name], seeds)
        leads[name][entrant] = _kept(work / f"{entrant}-{name}.npz", play)

    with open_game(engine.size) as game:
        for name in rivals:
            enter("agent", trained(agent), GameRounds(game, None, 1, config.seconds), name)
    inside = EngineRounds(engine, reader, min(_ENGINE_MATCHES, config.rounds), config.seconds)
    # Those who do not look play the same rounds faster in small frames.
    with open_game(_SMALLEST) as game:
        real = GameRounds(game, None, 1, config.seconds)
        for name, rival in rivals.items():
            enter("agent_in_engine", trained(agent), inside, name)
            enter("blank_agent", trained(blank, blank=True), real, name)
            if name != "keyboard":
                search = partial(best_pattern, real, rival, config.patterns, _FIRST_SEEDS["search"])
                patterns[name] = _kept(work / f"pattern-{name}.npz", search)
                enter("best_pattern", fixed(patterns[name]), real, name)
    return Scores(
        engine=bundle_id(engine.bundle.folder),
        opponent=agent.header.hash,
        config=config,
        against={name: scores_of(row) for name, row in leads.items()},
        patterns={name: describe(pattern) for name, pattern in patterns.items()},
    )


def scores_of(leads: Mapping[Entrant, NDArray[np.float32]]) -> dict[Entrant, Score]:
    def series(values: NDArray[Any]) -> Series:
        return Series(np.arange(len(values)).astype(str), values.astype(float))

    wins = {entrant: series(values > 0) for entrant, values in leads.items()}
    return {
        entrant: Score(
            wins=figure(wins[entrant], "share"),
            lead=figure(series(values), "mean"),
            margin=None if entrant.startswith("agent") else difference(wins["agent"], wins[entrant], "mean"),
        )
        for entrant, values in leads.items()
    }


def _kept(path: Path, make: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    if not path.exists():
        save_arrays(path, {"values": make()})
    return load_arrays(path)["values"]

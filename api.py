"""The public Python interface: it turns names into folders and leaves the work to the folders below."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from .agents.config import ROUND_SECONDS
from .episodes.cast import start_count
from .episodes.errors import WanToFightError
from .episodes.frames import Size
from .episodes.game import Game, Start
from .flows.tracking.engines import find_engine
from .flows.workspace import paths
from .models.backends.choice import open_backend
from .models.bundle import Bundle
from .models.config import BackendName
from .models.engine import StreamingEngine

if TYPE_CHECKING:
    from .agents.duels import Duels
    from .agents.environments import FightEnv, FightParallelEnv, FightVectorEnv, Policy
    from .agents.rounds import Rounds

__all__ = ["Engine", "Start", "WanToFightError", "gym_env", "open_game", "parallel_env", "vector_env"]
_MOST_STEPS = 100


class Engine(StreamingEngine):
    checks_starts = True
    _options: dict[str, Any]

    @classmethod
    def load(
        cls,
        source: str | PathLike[str] | None = None,
        device: str | None = None,
        *,
        backend: BackendName = "auto",
        fp8: bool = False,
        steps: int | None = None,
    ) -> Self:
        """Load a bundle, a workspace's engine, a kept one, `models:/NAME@champion`, `hf://OWNER/NAME` or `shipped`.

        By default it is the engine of ./workspace, or the shipped one if that has none. `fp8` does the blocks' matrix
        products in 8-bit floats. `steps` is the number of sampling steps, by default the bundle's own.
        """
        bundle = Bundle.open(find_engine(None if source is None else Path(source), or_shipped=True))
        if steps is not None:
            if not isinstance(steps, Integral) or not 1 <= steps <= _MOST_STEPS:
                raise WanToFightError(f"`steps` is a whole number from 1 to {_MOST_STEPS}; got {steps!r}.")
            sampler = bundle.header.sampler.with_steps(steps)
            bundle = replace(bundle, header=bundle.header.model_copy(update={"sampler": sampler}))
        engine = cls(bundle, open_backend(bundle, backend, device, fp8))
        options = {"device": device, "backend": engine.backend, "fp8": fp8, "steps": steps}
        engine._options = {"source": bundle.folder.resolve(), **options}
        return engine

    def __reduce__(self) -> tuple[Callable[..., "Engine"], tuple[object, ...]]:
        """A worker loads the same folder, which spares sending it weights and sessions."""
        return _load_again, (self._options, self.bundle.header.hashes)


def _load_again(options: dict[str, Any], hashes: dict[str, str]) -> Engine:
    if (engine := Engine.load(**options)).bundle.header.hashes != hashes:
        raise WanToFightError(f"{options['source']} holds another engine than the one that was pickled.")
    return engine


def open_game(
    name: str | PathLike[str] = "arena",
    size: Size | None = None,
    stage: Literal["still", "scrolling", "tournament", "street"] = "still",
) -> Game:
    """Open a built-in game or a game file in this process. `size` is (width, height), by default the game's own."""
    from .collectors.game_file import load_game
    from .flows.workspace.games import game_in

    return load_game(game_in(paths.DEFAULT_WORKSPACE, fspath(name)), size, stage)


Source = Engine | Game | str | PathLike[str]
"""An engine or a game, or what `Engine.load` or `open_game` takes. An environment plays on its own copy of a game."""
RenderMode = Literal["rgb_array"] | None


def parallel_env(
    source: Source,
    *,
    engine: Engine | None = None,
    seconds: float = ROUND_SECONDS,
    render_mode: RenderMode = "rgb_array",
) -> "FightParallelEnv":
    """A PettingZoo parallel environment, in which a round is cut short after `seconds`.

    A real game's rewards come from its telemetry, unless `engine` is given to lend its reward reader.
    """
    from .agents.environments import FightParallelEnv

    return FightParallelEnv(_open_rounds(source, engine, 1, seconds)[0], render_mode)


def gym_env(
    source: Source,
    opponent: "str | Policy" = "bot",
    *,
    player: int | None = 0,
    engine: Engine | None = None,
    seconds: float = ROUND_SECONDS,
    render_mode: RenderMode = "rgb_array",
) -> "FightEnv":
    """A Gymnasium environment for one `player`, or with None for either, against `opponent`.

    That is `idle`, `keyboard`, `bot`, `wary_bot`, `darting_bot`, `trained`, or a function from observation to action.
    """
    from .agents.environments import FightEnv

    return FightEnv(_open_duels(source, opponent, player, engine, 1, seconds), render_mode)


def vector_env(
    source: Source,
    count: int,
    opponent: "str | Policy" = "bot",
    *,
    player: int | None = 0,
    engine: Engine | None = None,
    seconds: float = ROUND_SECONDS,
    render_mode: RenderMode = "rgb_array",
) -> "FightVectorEnv":
    """`count` of `gym_env`'s rounds, which an engine draws as one batch."""
    from .agents.environments import FightVectorEnv

    return FightVectorEnv(_open_duels(source, opponent, player, engine, count, seconds), render_mode)


def _open_duels(
    source: Source, opponent: "str | Policy", player: int | None, engine: Engine | None, count: int, seconds: float
) -> "Duels":
    from .agents.duels import Duels
    from .agents.environments import from_policy
    from .agents.players import named

    rounds, engine = _open_rounds(source, engine, count, seconds)
    rival = from_policy(opponent) if callable(opponent) else named(opponent, engine.bundle if engine else None)
    return Duels(rounds, [rival], player)


def _open_rounds(source: Source, engine: Engine | None, count: int, seconds: float) -> tuple["Rounds", Engine | None]:
    """With the engine that plays them or lends them its reader."""
    from .agents.reward_reader import RewardReader
    from .agents.rounds import EngineRounds, GameRounds
    from .collectors.game_file import ARENA, BUILT_IN

    if isinstance(source, str | PathLike):
        is_game = fspath(source) in (ARENA, *BUILT_IN) or Path(source).suffix in (".yaml", ".yml")
        source = open_game(source, engine.size if engine else None) if is_game else Engine.load(source)
    elif isinstance(source, Game):
        source = deepcopy(source)
    if not isinstance(source, Engine | Game) or not isinstance(engine, Engine | None):
        raise WanToFightError("A source is an `Engine`, a game, or the name of either, and `engine` is an `Engine`.")
    if isinstance(source, Game):
        reader = RewardReader.of(engine.bundle) if engine else None
        # The starts that its engines have, so that a seed means the same in both.
        return GameRounds(source, reader, count, seconds, len(engine.starts) if engine else start_count(source)), engine
    if engine is not None:
        raise WanToFightError("`engine` lends its reader to a real game, and this source is an engine itself.")
    return EngineRounds(source, RewardReader.of(source.bundle), count, seconds), source

"""Rounds behind PettingZoo's and Gymnasium's interfaces. A step is one chunk."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray
from pettingzoo import ParallelEnv

from ..collectors.bots.controllers import Controller
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.game import Start
from ..episodes.keys import CHUNK_FRAMES, PLAYERS, Key, Keys, as_keys
from .duels import Duels, SavedRival
from .players import Player, Side
from .rounds import Rounds, SavedRound

Observation = dict[str, Any]
Policy = Callable[[Observation], ArrayLike]
Info = dict[str, Any]
AGENTS = [f"player_{player}" for player in range(PLAYERS)]
_FIRST_NUMBERS = 2**40


class Snapshot(NamedTuple):
    rounds: tuple[tuple[SavedRound, SavedRival], ...]
    next_number: int = 0
    """Of the round that is to replace the first that ends in a batch."""


def _saved_rounds(snapshot: Snapshot, count: int) -> tuple[tuple[SavedRound, SavedRival], ...]:
    """One for each slot."""
    if not isinstance(snapshot, Snapshot) or len(snapshot.rounds) not in (1, count):
        raise WanToFightError("`restore` takes the `snapshot()` of an environment of one round, or of as many as this.")
    return snapshot.rounds * (count // len(snapshot.rounds))


def _save(duels: Duels, next_number: int = 0) -> Snapshot:
    if not duels.theirs:
        raise _not_begun()
    slots = range(duels.rounds.count)
    return Snapshot(tuple((duels.rounds.save(slot), duels.theirs[slot].save()) for slot in slots), next_number)


def _restore(duels: Duels, snapshot: Snapshot) -> None:
    for slot, (saved, rival) in enumerate(_saved_rounds(snapshot, duels.rounds.count)):
        duels.rounds.restore(slot, saved)
        duels.seat(slot, rival)


def _number(seed: int | None, random: np.random.Generator) -> int:
    """A round's, from which its start and all its chance follow."""
    return int(random.integers(_FIRST_NUMBERS) if seed is None else seed)


def from_policy(policy: Policy) -> Player:
    def play(side: Side) -> Controller:
        while True:
            yield from side.ask(lambda: _rows(policy(_observation(side.rounds, side.slot, side.player))))

    return play


def _observation_space(rounds: Rounds) -> spaces.Dict:
    frame, identities = spaces.Box(0, 255, rounds.frames.shape[1:], np.uint8), [len(rounds.names)] * PLAYERS
    return spaces.Dict(frame=frame, identities=spaces.MultiDiscrete(identities), player=spaces.Discrete(PLAYERS))


def _observation(rounds: Rounds, slot: int, player: int) -> Observation:
    identities = rounds.identities[slot, [player, 1 - player]]
    return {"frame": rounds.frames[slot].copy(), "identities": identities, "player": np.int64(player)}


def _info(rounds: Rounds, slot: int, player: int) -> Info:
    return {"health": rounds.health[slot, [player, 1 - player]]}


def _rows(action: ArrayLike) -> Keys:
    """One player's rows [8, 8]."""
    try:
        shape = np.shape(action)
        keys = as_keys(np.array(action), shape if shape == (len(Key),) else (CHUNK_FRAMES, len(Key)))
    except ValueError:
        raise WanToFightError(
            f"An action is {len(Key)} keys, each 0 or 1, or a row of them for each of {CHUNK_FRAMES} frames; "
            f"got {action!r}."
        ) from None
    return np.broadcast_to(keys, (CHUNK_FRAMES, len(Key)))


def _start_in(options: Mapping[str, Any] | None) -> Start | None:
    return (options or {}).get("start")


def _metadata(rounds: Rounds) -> dict[str, Any]:
    return {"name": "wantofight_v0", "render_modes": ["rgb_array"], "render_fps": rounds.info.fps / CHUNK_FRAMES}


def _checked(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise WanToFightError(
            f'`render_mode` is "rgb_array" or None; got {render_mode!r}. Gymnasium\'s `HumanRendering` adds a window.'
        )
    return render_mode


def _not_begun() -> WanToFightError:
    return WanToFightError("No round is going on. Call `reset` first, and again when a round ends.")


class FightParallelEnv(ParallelEnv):  # type: ignore[misc]
    def __init__(self, rounds: Rounds, render_mode: str | None) -> None:
        self.render_mode = _checked(render_mode)
        self._rounds, self._random, self.metadata = rounds, np.random.default_rng(), _metadata(rounds)
        self.possible_agents, self.agents, self.identities = list(AGENTS), list[str](), rounds.names
        self.observation_spaces = {agent: _observation_space(rounds) for agent in AGENTS}
        self.action_spaces = {agent: spaces.MultiBinary(len(Key)) for agent in AGENTS}
        self._rival: SavedRival | None = None
        """For an environment with an opponent that goes on from a snapshot of this one."""

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.MultiBinary:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[dict[str, Observation], dict[str, Info]]:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        self._rounds.reset(0, number := _number(seed, self._random), _start_in(options))
        self.agents, self._rival = list(AGENTS), SavedRival(number)
        return self._each(_observation), self._each(_info)

    def snapshot(self) -> Snapshot:
        if self._rival is None:
            raise _not_begun()
        return Snapshot(((self._rounds.save(0), self._rival),))

    def restore(self, snapshot: Snapshot) -> tuple[dict[str, Observation], dict[str, Info]]:
        ((saved, rival),), rounds = _saved_rounds(snapshot, 1), self._rounds
        rounds.restore(0, saved)
        self.agents, self._rival = [] if rounds.over[0] or rounds.cut_short[0] else list(AGENTS), SavedRival(rival.seed)
        return self._each(_observation), self._each(_info)

    def step(
        self, actions: Mapping[str, ArrayLike]
    ) -> tuple[dict[str, Observation], dict[str, float], dict[str, bool], dict[str, bool], dict[str, Info]]:
        if not self.agents:
            raise _not_begun()
        if not isinstance(actions, Mapping) or set(actions) != set(AGENTS):
            raise WanToFightError(f"`step` takes a dictionary with an action for each of {' and '.join(AGENTS)}.")
        rounds = self._rounds
        rewards = dict(
            zip(AGENTS, rounds.step([[iter(_rows(actions[agent])) for agent in AGENTS]])[0].tolist(), strict=True)
        )
        over, cut_short = bool(rounds.over[0]), bool(rounds.cut_short[0])
        self.agents = [] if over or cut_short else self.agents
        ends = dict.fromkeys(AGENTS, over), dict.fromkeys(AGENTS, cut_short)
        return self._each(_observation), rewards, *ends, self._each(_info)

    def render(self) -> Frames | None:
        return np.array(self._rounds.frames[0]) if self.render_mode else None

    def close(self) -> None:
        self._rounds.close()

    def _each(self, describe: Callable[[Rounds, int, int], dict[str, Any]]) -> dict[str, dict[str, Any]]:
        return {agent: describe(self._rounds, 0, player) for player, agent in enumerate(AGENTS)}


class FightEnv(gymnasium.Env[Observation, NDArray[np.int8]]):
    def __init__(self, duels: Duels, render_mode: str | None) -> None:
        self.render_mode = _checked(render_mode)
        self._duels, self._rounds, self._going = duels, duels.rounds, False
        self.metadata, self.identities = _metadata(duels.rounds), duels.rounds.names
        self.observation_space, self.action_space = _observation_space(duels.rounds), spaces.MultiBinary(len(Key))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self._duels.reset(0, _number(seed, self.np_random), _start_in(options))
        return self._observe()

    def snapshot(self) -> Snapshot:
        return _save(self._duels)

    def restore(self, snapshot: Snapshot) -> tuple[Observation, Info]:
        _restore(self._duels, snapshot)
        return self._observe()

    def _observe(self) -> tuple[Observation, Info]:
        self._going, seat = not self._duels.ended[0], (self._rounds, 0, self._duels.players[0])
        return _observation(*seat), _info(*seat)

    def step(self, action: ArrayLike) -> tuple[Observation, float, bool, bool, Info]:
        if not self._going:
            raise _not_begun()
        reward, rounds = float(self._duels.step([iter(_rows(action))])[0]), self._rounds
        observation, info = self._observe()
        return observation, reward, bool(rounds.over[0]), bool(rounds.cut_short[0]), info

    def render(self) -> Any:
        return np.array(self._rounds.frames[0]) if self.render_mode else None

    def close(self) -> None:
        self._rounds.close()


class FightVectorEnv(VectorEnv[Observation, NDArray[np.int8], NDArray[Any]]):
    """A round that ends is replaced in the same step, and its last observation is in the info's `final_obs`."""

    def __init__(self, duels: Duels, render_mode: str | None) -> None:
        self.render_mode = _checked(render_mode)
        self._duels, self._rounds, self.num_envs = duels, duels.rounds, duels.rounds.count
        self.metadata = _metadata(duels.rounds) | {"autoreset_mode": AutoresetMode.SAME_STEP}
        self.single_observation_space = _observation_space(duels.rounds)
        self.single_action_space, self.identities = spaces.MultiBinary(len(Key)), duels.rounds.names
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._next_number = 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        if options and "reset_mask" in options:
            raise WanToFightError("`reset_mask` is not taken, since a round that ends is replaced by itself.")
        first, self._next_number = _number(seed, self.np_random), _number(None, self.np_random)
        for slot in range(self.num_envs):
            self._duels.reset(slot, first + slot, _start_in(options))
        return self._batch({})

    def snapshot(self) -> Snapshot:
        return _save(self._duels, self._next_number)

    def restore(self, snapshot: Snapshot) -> tuple[Observation, Info]:
        """A snapshot of one round goes into every slot."""
        _restore(self._duels, snapshot)
        self._next_number = snapshot.next_number
        return self._batch({})

    def step(self, actions: ArrayLike) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        if len(self._duels.theirs) < self.num_envs or self._duels.ended.any():
            raise _not_begun()
        if len(each := np.atleast_1d(actions)) != self.num_envs:
            raise WanToFightError(f"`step` takes an action for each of {self.num_envs} rounds; got {len(each)}.")
        duels, rounds, infos = self._duels, self._rounds, dict[str, Any]()
        rewards = duels.step([iter(_rows(action)) for action in each])
        over, cut_short = rounds.over.copy(), rounds.cut_short
        for slot in np.flatnonzero(over | cut_short).tolist():
            seat = rounds, slot, duels.players[slot]
            infos = self._add_info(infos, {"final_obs": _observation(*seat), "final_info": _info(*seat)}, slot)
            duels.reset(slot, self._next_number)
            self._next_number += 1
        observations, infos = self._batch(infos)
        return observations, rewards, over, cut_short, infos

    def render(self) -> Any:
        return tuple(self._rounds.frames.copy()) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        self._rounds.close()

    def _batch(self, infos: Info) -> tuple[Observation, Info]:
        duels, rounds = self._duels, self._rounds
        observations = {
            "frame": rounds.frames.copy(),
            "identities": duels.own_first(rounds.identities),
            "player": duels.players.copy(),
        }
        return observations, infos | {"health": duels.own_first(rounds.health), "_health": np.ones(rounds.count, bool)}

"""Trains the opponent inside the engine, with Stable-Baselines3's PPO. Nothing here can reach the real game."""

import math
from collections import defaultdict, deque
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn
from torch import Tensor, nn

from ..episodes.progress import progress
from ..episodes.stored import atomic
from ..models.engine import StreamingEngine
from ..training.loop import Log
from .config import OpponentConfig
from .duels import Duels
from .moves import BY_SIDE, MOVES
from .network import FEATURES, Agent, Trunk, save_opponent
from .players import named
from .reward_reader import RewardReader
from .rounds import EngineRounds
from .view import MEMORY, WIDTH, View, view_of

_REWARD_SCALE, _RECENT_ROUNDS, _CHECKPOINT = 4, 100, "ppo.pt"


class _Sparring(VecEnv):
    """The agent's side of the rounds: it is shown views, and answers with moves."""

    render_mode = None

    def __init__(self, rounds: EngineRounds, duels: Duels, first_seed: int, blank: bool) -> None:
        self._rounds, self._duels, self._numbers, self._blank = rounds, duels, count(first_seed), blank
        self._memory = torch.zeros(rounds.count, MEMORY)
        self.leads: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT_ROUNDS))
        """Those of the latest rounds against each rival."""
        super().__init__(rounds.count, spaces.Box(-np.inf, np.inf, (WIDTH,)), spaces.Discrete(len(MOVES)))

    def reset(self) -> NDArray[np.float32]:
        return self._observe(np.arange(self.num_envs))

    def step_async(self, actions: NDArray[np.int64]) -> None:
        self._moves = actions

    def step_wait(self) -> VecEnvStepReturn:
        duels = self._duels
        rewards = duels.step(list(map(iter, BY_SIDE[self._view.sides.numpy(), self._moves])))
        self._memory = self._view.remember(self._memory, torch.from_numpy(self._moves))
        ended, infos = duels.ended, [dict[str, Any]() for _ in rewards]
        for slot in np.flatnonzero(ended):
            self.leads[int(duels.drawn[slot])].append(float(duels.leads[slot]))
            # The view shows neither health nor the clock, so to the agent a round's end is a cut in an endless fight.
            last = self._look([slot]).observations[0].numpy()
            infos[slot] = {"terminal_observation": last, "TimeLimit.truncated": True}
        return self._observe(np.flatnonzero(ended)), _REWARD_SCALE * rewards, ended, infos

    def _observe(self, new: NDArray[np.intp]) -> NDArray[np.float32]:
        for slot in new.tolist():
            self._duels.reset(slot, next(self._numbers))
            self._memory[slot] = 0
        self._view = self._look(slice(None))
        return self._view.observations.numpy()

    def _look(self, slots: Any) -> View:
        frames, identities = self._rounds.frames[slots], self._duels.own_first(self._rounds.identities)[slots]
        shown = torch.from_numpy(np.zeros_like(frames) if self._blank else frames)
        return view_of(self._rounds.sight(shown, torch.from_numpy(identities)), self._memory[slots])

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **options: Any) -> list[Any]:
        return [method(*arguments, **options) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def close(self) -> None:
        """An engine holds nothing to release."""


class _Features(BaseFeaturesExtractor):
    def __init__(self, observation_space: spaces.Box) -> None:
        super().__init__(observation_space, FEATURES)
        self.trunk = Trunk()

    def forward(self, observations: Tensor) -> Tensor:
        features: Tensor = self.trunk(observations)
        return features


def train_opponent(
    engine: StreamingEngine,
    reader: RewardReader,
    config: OpponentConfig,
    seed: int,
    folder: Path,
    work: Path,
    log: Log,
    blank: bool = False,
) -> None:
    """`work` is for these arguments alone. With `blank`, the agent is shown black frames, and all else is the same."""
    rollout, checkpoint = config.matches * config.horizon, work / _CHECKPOINT
    saved = torch.load(checkpoint, weights_only=True) if checkpoint.exists() else None
    updates, done = math.ceil(config.steps / rollout), saved["updates"] if saved else 0
    rounds = EngineRounds(engine, reader, config.matches)
    players = {name: named(name, engine.bundle) for name in config.rivals}
    duels = Duels(rounds, [players[name] for name in config.rivals])
    sparring = _Sparring(rounds, duels, int(np.random.default_rng([seed, done]).integers(2**40, 2**41)), blank)
    ppo = PPO(
        "MlpPolicy",
        sparring,
        learning_rate=lambda _: config.rate * min(2 * (1 - done / updates), 1),
        n_steps=config.horizon,
        batch_size=config.batch,
        n_epochs=config.epochs,
        gamma=config.discount,
        gae_lambda=0.8,
        ent_coef=config.entropy,
        policy_kwargs={"features_extractor_class": _Features, "net_arch": {"pi": [], "vf": [64]}},
        seed=seed,
        device="cpu",
    )
    # Its own logger would make a temporary folder for each update.
    ppo.set_logger(Logger(None, []))
    policy = ppo.policy
    if saved:
        policy.load_state_dict(saved["policy"])
        policy.optimizer.load_state_dict(saved["optimizer"])
    with progress("blank opponent" if blank else "opponent", updates * rollout, done * rollout) as bar:
        while done < updates:
            ppo.learn(rollout, reset_num_timesteps=False)
            done += 1
            state = {"updates": done, "policy": policy.state_dict(), "optimizer": policy.optimizer.state_dict()}
            with atomic(checkpoint) as partial:
                torch.save(state, partial)
            leads = sorted(sparring.leads.items())
            figures = {f"wins/{config.rivals[rival]}": fmean(np.greater(recent, 0)) for rival, recent in leads}
            figures["reward"] = float(ppo.rollout_buffer.rewards.mean())
            figures["entropy"] = -float(ppo.logger.name_to_value["train/entropy_loss"])
            log(done * rollout, {"blank/" * blank + name: value for name, value in figures.items()})
            bar.set_postfix(figures, refresh=False)
            bar.update(rollout)
    agent = Agent(rounds.sight, nn.Sequential(policy.features_extractor, policy.action_net))
    save_opponent(agent, engine.bundle, config, seed, folder)

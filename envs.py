"""Importing this registers the Gymnasium ids. It is apart, so that the package imports without Gymnasium."""

from typing import Any

from gymnasium import register

from .agents.environments import FightEnv, FightVectorEnv
from .api import gym_env, open_game, vector_env


def _make(num_envs: int | None = None, **options: Any) -> FightEnv | FightVectorEnv:
    if "source" not in options:
        options["source"] = open_game("arena", (128, 96), "tournament")
    return gym_env(**options) if num_envs is None else vector_env(count=num_envs, **options)


_ENTRY = f"{__name__}:_make"
register("WanToFight/Engine-v0", _ENTRY, vector_entry_point=_ENTRY, kwargs={"source": "tournament"})
register("WanToFight/Game-v0", _ENTRY, vector_entry_point=_ENTRY)

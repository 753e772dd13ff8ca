"""WanToFight turns a two-player fighting game into a neural game. Only the names in `__all__` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import Engine, Start, WanToFightError, gym_env, open_game, parallel_env, vector_env

__all__ = ["Engine", "Start", "WanToFightError", "gym_env", "open_game", "parallel_env", "vector_env"]


def __getattr__(name: str) -> object:
    # Late, so that importing a folder of the package does not import the others.
    if name in __all__:
        from . import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

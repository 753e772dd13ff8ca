"""WanToFight turns a two-player fighting game into a neural game. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api import Engine, Start, WanToFightError, gym_env, open_game, parallel_env, vector_env
    from .flows.data.clip_dataset import ClipDataset
    from .flows.outsiders import evaluate

__all__ = [
    "ClipDataset",
    "Engine",
    "Start",
    "WanToFightError",
    "evaluate",
    "gym_env",
    "open_game",
    "parallel_env",
    "vector_env",
]
_NEED_TORCH = {"ClipDataset": ".flows.data.clip_dataset", "evaluate": ".flows.outsiders"}


def __getattr__(name: str) -> object:
    # Late, so that importing a folder of the package does not import the others.
    if name in __all__:
        return getattr(import_module(_NEED_TORCH.get(name, ".api"), __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

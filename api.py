"""The public Python interface: it turns names into folders and leaves the work to the folders below."""

from os import PathLike, fspath
from pathlib import Path
from typing import Literal, Self

from .episodes.errors import WanToFightError
from .episodes.frames import Size
from .episodes.game import Game
from .flows.tracking.engines import find_engine
from .flows.workspace import paths
from .models.backends.choice import open_backend
from .models.bundle import Bundle
from .models.config import BackendName
from .models.engine import StreamingEngine

__all__ = ["Engine", "WanToFightError", "open_game"]


class Engine(StreamingEngine):
    @classmethod
    def load(
        cls,
        source: str | PathLike[str] | None = None,
        device: str | None = None,
        *,
        backend: BackendName = "auto",
        fast: bool = False,
        fp8: bool = False,
    ) -> Self:
        """Load a bundle, a workspace's engine, a kept one, `models:/NAME@champion` or `shipped`.

        By default it is the engine of ./workspace, or the shipped one if that has none. `fast` is short for the
        backend of that name. `fp8` does the blocks' matrix products in 8-bit floats.
        """
        if fast and backend not in ("auto", "fast"):
            raise WanToFightError(f"Ask for the fast backend or for {backend}, and not for both.")
        bundle = Bundle.open(find_engine(None if source is None else Path(source), or_shipped=True))
        return cls(bundle, open_backend(bundle, "fast" if fast else backend, device, fp8))


def open_game(
    name: str | PathLike[str] = "arena",
    size: Size | None = None,
    stage: Literal["still", "scrolling", "tournament"] = "still",
) -> Game:
    """Open a built-in game or a game file in this process. `size` is (width, height), by default the game's own."""
    from .collectors.game_file import load_game
    from .flows.workspace.workspace import game_in

    return load_game(game_in(paths.DEFAULT_WORKSPACE, fspath(name)), size, stage)

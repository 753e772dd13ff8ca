"""The public Python interface: it turns names into folders and leaves the work to the folders below."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from os import PathLike, fspath
from pathlib import Path
from typing import Any, Literal, Self

from .episodes.errors import WanToFightError
from .episodes.frames import Size
from .episodes.game import Game, Start
from .flows.tracking.engines import find_engine
from .flows.workspace import paths
from .models.backends.choice import open_backend
from .models.bundle import Bundle
from .models.config import BackendName
from .models.engine import StreamingEngine

__all__ = ["Engine", "Start", "WanToFightError", "open_game"]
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
        fast: bool = False,
        fp8: bool = False,
        steps: int | None = None,
    ) -> Self:
        """Load a bundle, a workspace's engine, a kept one, `models:/NAME@champion` or `shipped`.

        By default it is the engine of ./workspace, or the shipped one if that has none. `fast` is short for the
        backend of that name. `fp8` does the blocks' matrix products in 8-bit floats. `steps` is the number of
        sampling steps, by default the bundle's own.
        """
        if fast and backend not in ("auto", "fast"):
            raise WanToFightError(f"Ask for the fast backend or for {backend}, and not for both.")
        bundle = Bundle.open(find_engine(None if source is None else Path(source), or_shipped=True))
        if steps is not None:
            if not isinstance(steps, Integral) or not 1 <= steps <= _MOST_STEPS:
                raise WanToFightError(f"`steps` is a whole number from 1 to {_MOST_STEPS}; got {steps!r}.")
            sampler = bundle.header.sampler.with_steps(steps)
            bundle = replace(bundle, header=bundle.header.model_copy(update={"sampler": sampler}))
        engine = cls(bundle, open_backend(bundle, "fast" if fast else backend, device, fp8))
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
    stage: Literal["still", "scrolling", "tournament"] = "still",
) -> Game:
    """Open a built-in game or a game file in this process. `size` is (width, height), by default the game's own."""
    from .collectors.game_file import load_game
    from .flows.workspace.workspace import game_in

    return load_game(game_in(paths.DEFAULT_WORKSPACE, fspath(name)), size, stage)

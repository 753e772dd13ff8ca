"""Checks that this machine can collect a workspace's game, and names the fix for each fault."""

import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from ...collectors.config import GameConfig
from ...collectors.game_file import game_sources, is_desktop, load_native, load_on_backend
from ...episodes.checks import Check, run_checks
from ...episodes.dataset import check_same_files
from ...episodes.errors import WanToFightError
from ..workspace.config import Role
from ..workspace.params import Params

_LIBRARIES, _TRAINING_LIBRARIES = ("prefect", "dvc", "duckdb", "av"), ("torch", "mlflow")
_LEAST_FREE_GB = 2


def examine(folder: Path, game: GameConfig, role: Role = "all") -> list[Check]:
    checks: dict[str, Callable[[], str]] = {"libraries": partial(_libraries, role), "disk": partial(_disk, folder)}
    on_game: dict[str, Callable[[GameConfig], str]] = {
        "files": _files,
        "game": partial(_game, folder),
        "starts": _starts,
        "backend": _backend,
    }
    results = run_checks(checks)
    # Each of these needs the one before, whose fault it would only repeat.
    for name, check in on_game.items() if role != "trainer" else ():
        results += run_checks({name: partial(check, game)})
        if not results[-1].passed:
            break
    return results


def examine_room(folder: Path, params: Params) -> list[Check]:
    """Estimates of what training needs, against what this machine has."""
    from ...models.weights import best_device
    from .estimates import disk_bytes, memory_of, play_bytes, training_bytes

    def check(name: str, needs: dict[str, float], need: float, has: float, how: str, advice: str) -> Check:
        parts = ", ".join(f"{part} {size / 1e9:.1f}" for part, size in needs.items())
        finding = f"{need / 1e9:.1f} GB, {how} ({parts}); this machine has {has / 1e9:.0f}"
        return Check(name, need <= has, finding if need <= has else f"{finding}. {advice}")

    device, processes = best_device(), (params.cluster.processes or 1) * params.cluster.nodes
    training, how = training_bytes(params, processes, device)
    memory, disk = training | {"play": play_bytes(params, device)}, disk_bytes(params)
    # A GPU serves one process, and the host's memory all of them.
    room = memory_of(device) / (1 if device.type == "cuda" else params.cluster.processes or 1)
    return [
        check(
            "memory",
            memory,
            max(memory.values()),
            room,
            how,
            f"That is for each of {processes} processes. See docs/training.md.",
        ),
        check(
            "storage",
            disk,
            sum(disk.values()),
            shutil.disk_usage(_nearest(folder)).free,
            "estimated",
            "Pass another --workspace.",
        ),
    ]


def _nearest(folder: Path) -> Path:
    return next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())


def _libraries(role: Role) -> str:
    needed = _LIBRARIES + (() if role == "emulator" else _TRAINING_LIBRARIES)
    if missing := [name for name in needed if find_spec(name) is None]:
        raise WanToFightError(f"Missing: {', '.join(missing)}. Run `pip install .` in the checkout.")
    return "all installed"


def _disk(folder: Path) -> str:
    nearest = _nearest(folder)
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise WanToFightError(f"Cannot write in {nearest}: {error.strerror}. Pass another --workspace.") from None
    if (free := shutil.disk_usage(nearest).free / 1e9) < _LEAST_FREE_GB:
        raise WanToFightError(f"{nearest} has {free:.1f} GB free. Free {_LEAST_FREE_GB}, or pass another --workspace.")
    return f"{free:.0f} GB free"


def _files(game: GameConfig) -> str:
    return f"{len(game_sources(game.name))} needed, all found"


def _game(folder: Path, config: GameConfig) -> str:
    with load_native(config) as game:
        check_same_files(folder, game.info)
        return f"{game.info.name} loads: {game.size[0]}x{game.size[1]}, {game.info.fps:g} frames a second"


def _starts(config: GameConfig) -> str:
    with load_native(config) as game:
        for seed in range(2 * game.matchups):
            game.reset(seed)
        game.reset()
        return f"{game.matchups}, with {', '.join(game.portraits)}"


def _backend(config: GameConfig) -> str:
    if not is_desktop(config):
        return "in process"
    with load_on_backend(config) as game:
        game.reset()
        game.step([[False] * 8] * 2)
    return "RetroArch opens, steps and is grabbed"

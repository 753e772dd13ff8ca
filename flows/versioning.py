"""The workspace as a DVC repository."""

import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, TimeoutExpired

import psutil

from ..episodes.dataset import finished_batches
from ..episodes.errors import WanToFightError
from .processes import stop_family

_IGNORED = ("/work/", "/mlartifacts/", "/.prefect/", ".partial-*")
_POLL_SECONDS = 5


def initialise(root: Path) -> None:
    from dvc.repo import Repo

    if not (root / ".dvc").is_dir():
        if not dvc(root, "init", "--no-scm"):
            raise WanToFightError(f"DVC could not set up {root}; its error is above.")
        with Repo(str(root)) as repository, repository.config.edit() as config:
            config["core"]["check_update"] = False
            # Links, so that the cache does not hold a second copy of every episode.
            config["cache"]["type"] = "reflink,hardlink,copy"
        (root / ".dvcignore").write_text("\n".join(_IGNORED) + "\n", encoding="utf-8")


def track_batches(root: Path) -> None:
    """Give each finished batch its own .dvc file."""
    new = [batch for batch in finished_batches(root) if not batch.with_name(f"{batch.name}.dvc").exists()]
    if new and not dvc(root, "add", *(str(batch.relative_to(root)) for batch in new)):
        raise WanToFightError("DVC could not add the new batches; its error is above. The episodes are safe.")


def stages_until(root: Path, *wanted: str) -> list[str]:
    """The `wanted` stages and those that they need, in an order that DVC's graph allows."""
    from dvc.repo import Repo

    with Repo(str(root)) as repository:
        graph = repository.index.graph
    needs = {
        stage.name: [other.name for other in graph.successors(stage)] for stage in graph if not stage.is_data_source
    }
    ordered: dict[str, None] = {}

    def visit(name: str) -> None:
        if name not in ordered:
            for other in needs[name]:
                visit(other)
            ordered[name] = None

    for name in needs:
        # DVC names the members of a `foreach` stage NAME@ITEM.
        if name.partition("@")[0] in wanted:
            visit(name)
    return list(ordered)


def dvc(root: Path, *arguments: str, meanwhile: Callable[[], None] = lambda: None) -> bool:
    """Run a DVC command and say whether it succeeded. Progress and errors show; DVC's hints do not."""
    process = psutil.Popen([sys.executable, "-m", "dvc", "--wait-for-lock", *arguments], cwd=root, stdout=DEVNULL)
    try:
        while True:
            with suppress(TimeoutExpired, psutil.TimeoutExpired):
                return bool(process.wait(_POLL_SECONDS) == 0)
            meanwhile()
    finally:
        if process.poll() is None:
            stop_family(process)

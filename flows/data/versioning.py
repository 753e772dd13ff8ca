"""The workspace as a DVC repository."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_state_path

from ...episodes.errors import WanToFightError, is_disk_full
from ...episodes.stored import atomic, short_hash
from ..workspace import paths

_IGNORED = ("/work/", "/mlartifacts/", "/.prefect/", ".partial-*")
_CONFIG: dict[str, dict[str, object]] = {
    "core": {"no_scm": True, "check_update": False, "analytics": False},
    # Links, so that the cache does not hold a second copy of every episode.
    "cache": {"type": "reflink,hardlink,copy"},
}


@contextmanager
def repository(root: Path) -> Iterator[Any]:
    """DVC's own interface, which spares a process for each command. Its errors become ours."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    # Its remarks are about commands that the user did not give, and some go to standard output.
    logging.getLogger("dvc").setLevel(logging.ERROR)
    # DVC makes paths relative to the working folder, which Windows cannot do from another drive.
    is_elsewhere = bool(root.drive) and root.drive.lower() != Path.cwd().drive.lower()
    try:
        with chdir(root) if is_elsewhere else nullcontext(), Repo(str(root), _wait_for_lock=True) as opened:
            yield opened
    except DvcException as error:
        if is_disk_full(error):
            raise
        raise WanToFightError(f"DVC failed in {root}: {' '.join(str(error).split())}") from error


def initialise(root: Path) -> None:
    """Each step is taken if it is still to do, so the next call completes one that was stopped."""
    from dvc.config import Config

    (root / ".dvc").mkdir(exist_ok=True)
    if not (ignored := root / ".dvcignore").exists() or _IGNORED[0] not in ignored.read_text("utf-8"):
        with atomic(ignored) as partial:
            earlier = ignored.read_text("utf-8").splitlines() if ignored.exists() else []
            partial.write_text("\n".join([*earlier, *_IGNORED]) + "\n", encoding="utf-8")
    config = Config(str(root / ".dvc"))
    stored = config.load_one("repo")
    if any(name not in stored[section] for section, values in _CONFIG.items() for name in values):
        with config.edit() as editing:
            for section, values in _CONFIG.items():
                editing[section] = values | editing[section]
    _link_cache(root, config)


def _link_cache(root: Path, config: Any) -> None:
    """DVC takes its cache's path for a format string, so one with braces is reached through a link that has none."""
    links, now = user_state_path("wantofight") / "caches", config.load_one("local")["cache"].get("dir")
    link = links / short_hash(str(root)) if set("{}") & set(str(root)) else None
    if link is not None and not link.is_symlink():
        for folder in (links, root / ".dvc/cache"):
            folder.mkdir(parents=True, exist_ok=True)
        link.symlink_to(root / ".dvc/cache")
    if (link if now is None else Path(now).parent == links) and now != str(link):
        with config.edit("local") as editing:
            editing["cache"] = {} if link is None else {"dir": str(link)}


def mend_rwlock(root: Path) -> None:
    """DVC rewrites its list of paths in use in place, and stops for good if a kill or a full disk cuts that short."""
    try:
        json.loads((rwlock := root / ".dvc/tmp/rwlock").read_bytes())
    except (FileNotFoundError, ValueError):
        rwlock.unlink(missing_ok=True)


def mend_lock(root: Path) -> None:
    """So too with dvc.lock. This copies a whole one, and puts the copy back over one that was cut short."""
    from dvc.dvcfile import Lockfile
    from dvc.exceptions import DvcException

    with repository(root) as opened:
        try:
            whole = bool(Lockfile(opened, str(root / paths.LOCK)).load())
        except DvcException:
            whole = False
    if whole:
        with atomic(root / paths.LOCK_COPY) as partial:
            partial.write_bytes((root / paths.LOCK).read_bytes())
    elif (root / paths.LOCK).exists():
        (root / paths.LOCK).unlink()
        with suppress(FileNotFoundError):
            (root / paths.LOCK_COPY).rename(root / paths.LOCK)


def status(root: Path, stages: Iterable[str]) -> dict[str, list[Any]]:
    """What DVC finds changed in each of those stages. One that is up to date is absent."""
    with repository(root) as opened:
        wanted = set(stages)
        named = (stage for stage in opened.index.stages if not stage.is_data_source and stage.name in wanted)
        with opened.lock:
            return {stage.name: changes for stage in named for changes in stage.status().values()}


def stage_needs(root: Path) -> dict[str, list[str]]:
    """DVC's graph: for each stage, those whose outputs it reads."""
    with repository(root) as opened:
        graph = opened.index.graph
    return {
        stage.name: [other.name for other in graph.successors(stage)] for stage in graph if not stage.is_data_source
    }


def stages_until(root: Path, *wanted: str) -> list[str]:
    """The `wanted` stages and those that they need, in the order of dvc.yaml as far as its graph allows."""
    import networkx

    needs = stage_needs(root)
    graph = networkx.DiGraph(needs)
    # DVC names the members of a `foreach` stage NAME@ITEM.
    named = {name for name in needs if name.partition("@")[0] in wanted}
    needed = graph.subgraph(named.union(*(networkx.descendants(graph, name) for name in named)))
    return list(networkx.lexicographical_topological_sort(needed.reverse(), key=list(needs).index))

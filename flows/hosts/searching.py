"""Searches an engine for faults where the game is: on this machine, or for a trainer on an emulator host."""

from pathlib import Path
from shutil import make_archive, unpack_archive
from tempfile import TemporaryDirectory

from pydantic import NonNegativeInt, PositiveFloat

from ...collectors.game_file import load_game
from ...collectors.rollouts.mending import Trace
from ...episodes.errors import WanToFightError
from ...episodes.stored import Document, short_hash
from ...evaluation.search.faults import FAULTS_FILE, Faults
from ...evaluation.search.searching import MOST_CUT, search
from ...models.backends.choice import open_backend
from ...models.bundle import Bundle
from ...models.engine import StreamingEngine
from ..data.remote import Remote
from ..workspace import paths
from ..workspace.config import Hours
from ..workspace.workspace import Workspace
from .dispatch import follow, submit
from .emulator import game_code
from .server import require_hosts, server
from .supply import collect_faults

_ORDER_FILE, _ENGINE_FILE = "order.json", "engine.zip"


class SearchOrder(Document):
    engine: str
    """Its id."""
    seed: NonNegativeInt
    minutes: PositiveFloat
    hours: Hours = 0
    """Of the faults that are found and their neighbours, which join the dataset."""
    old: tuple[Trace, ...] = ()
    """The faults of earlier engines, which are tried again."""

    @property
    def name(self) -> str:
        return short_hash(self)


def find_faults(workspace: Workspace, order: SearchOrder, engine: Path) -> Faults:
    """An order is carried out once."""
    folder = workspace.root / paths.SEARCHED / order.name
    if not (folder / FAULTS_FILE).exists():
        if workspace.params().operations.role == "trainer":
            _ask_a_host(workspace, order, engine, folder)
        else:
            _carry_out(workspace, order, engine).write(folder / FAULTS_FILE)
    return Faults.read(folder / FAULTS_FILE)


def search_for_trainer(workspace: Workspace, name: str) -> None:
    """The order and the engine are on the remote, and the faults go beside them."""
    remote = _remote(workspace)
    with TemporaryDirectory(prefix=".arriving-", dir=workspace.root / paths.WORK) as scratch:
        remote.get(_key(name), [_ORDER_FILE, _ENGINE_FILE], folder := Path(scratch))
        unpack_archive(folder / _ENGINE_FILE, folder / paths.ENGINE)
        found = _carry_out(workspace, SearchOrder.read(folder / _ORDER_FILE), folder / paths.ENGINE)
    remote.write(found, f"{_key(name)}/{FAULTS_FILE}")


def _carry_out(workspace: Workspace, order: SearchOrder, engine: Path) -> Faults:
    params, bundle = workspace.params(), Bundle.open(engine)
    with load_game(params.game.name, bundle.header.size, params.game.stage) as game:
        if game.info != bundle.cast.game:
            raise WanToFightError("The champion has another game, stage, core or ROM. Use another operations.name.")
        played, cuts = StreamingEngine(bundle, open_backend(bundle)), MOST_CUT if order.hours else 0
        found = search(game, played, order.minutes, order.seed, cuts, order.old)
    if order.hours and found.faults:
        collect_faults(workspace, order.hours, order.name, found.traces())
    return found


def _ask_a_host(workspace: Workspace, order: SearchOrder, engine: Path, folder: Path) -> None:
    remote, key, name = _remote(workspace), _key(order.name), workspace.params().operations.name
    if not remote.has(f"{key}/{FAULTS_FILE}"):
        with server() as client:
            require_hosts(client, name, "search")
        with TemporaryDirectory(prefix=".champion-", dir=workspace.root / paths.WORK) as scratch:
            order.write(Path(scratch, _ORDER_FILE))
            make_archive(str(Path(scratch, _ENGINE_FILE).with_suffix("")), "zip", engine)
            remote.put(Path(scratch), [_ORDER_FILE, _ENGINE_FILE], key)
        follow([submit(name, "search", {"name": order.name, "code": game_code(workspace)}, f"search-{order.name}")])
    remote.delete(key, remote.names(key) - {FAULTS_FILE})
    remote.get(key, [FAULTS_FILE], folder)


def _key(name: str) -> str:
    return f"searches/{name}"


def _remote(workspace: Workspace) -> Remote:
    if (remote := Remote.of(workspace.root)) is None:
        raise WanToFightError("A trainer and its hosts need a remote. Give it with `wantofight init --remote ADDRESS`.")
    return remote

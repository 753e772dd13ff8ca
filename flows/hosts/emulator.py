"""What a machine with the game does for others: fills orders, and renders a stage's ground truth."""

from pathlib import Path
from shutil import make_archive
from tempfile import TemporaryDirectory

from ...episodes.errors import WanToFightError
from ...episodes.progress import Report
from ...episodes.stored import remove
from ..data.batches import is_published, publish, read_ledger
from ..data.hosted_game import match_core, report_game
from ..data.ledger import HostedGame, Ledger
from ..data.orders import Order
from ..data.remote import Remote
from ..stages.context import Context
from ..stages.fingerprints import host_fingerprint
from ..stages.runner import RENDER_FILE, call_stage
from ..stages.table import RENDERED
from ..workspace import paths
from ..workspace.params import Params
from ..workspace.workspace import Workspace

_ORDERS = Path("data/orders")


def game_code(workspace: Workspace) -> str:
    return host_fingerprint(workspace.root, workspace.params())


def catch_up(workspace: Workspace, remote: Remote | None) -> Params:
    """Read what other hosts have published, and hold this one's core to theirs. That may change the game file."""
    if remote is not None:
        read_ledger(remote)
        match_core(Ledger(workspace.root), workspace.root, workspace.params().game.name)
    return workspace.params()


def check_game_code(workspace: Workspace, expected: str) -> None:
    # Of two hosts that start together, neither has seen the other's core.
    catch_up(workspace, Remote.of(workspace.root))
    if game_code(workspace) != expected:
        raise WanToFightError(
            "This host has another release of wantofight, or other game files, than the machine that asked. "
            "Install the same release and game everywhere, and restart the workers."
        )


def _note(root: Path, order: Order) -> Path:
    return root / _ORDERS / f"{order.batch}.json"


def drop_order(root: Path, order: Order) -> None:
    """Its episodes stay where they are, and join no dataset."""
    _note(root, order).unlink(missing_ok=True)


def fill_orders(workspace: Workspace, orders: list[Order], report: Report = lambda _: None) -> None:
    """Collect and publish these, after any that this host began and did not finish."""
    params = catch_up(workspace, remote := Remote.of(root := workspace.root))
    unfinished = [Order.read(path) for path in sorted((root / _ORDERS).glob("[!.]*.json"))]
    if remote is not None and Ledger(root).latest(HostedGame) is None:
        report_game(root, params)
    for order in orders:
        order.write(_note(root, order))
    for order in {order.batch: order for order in unfinished + orders}.values():
        if remote is None or not is_published(remote, order.batch):
            order.fill(root, params, report if order in orders else lambda _: None)
        elif not order.is_filled(root):
            # Another host took it over, and played the same episodes.
            remove(order.folder(root))
        publish(root, remote)
        drop_order(root, order)


def render_key(folder: str) -> str:
    return f"renders/{folder}"


def render(workspace: Workspace, stage: str, folder: str, params: Params) -> None:
    """Run `stage` with a trainer's parameters on this host's game, and put its outputs on the remote."""
    if stage not in RENDERED or (remote := Remote.of(workspace.root)) is None:
        raise WanToFightError(f"A host renders {', '.join(RENDERED)}, and needs the trainer's remote to do so.")
    game = params.game.model_copy(update={"name": workspace.params().game.name})
    with TemporaryDirectory(prefix=".render-", dir=workspace.root / paths.WORK) as name:
        scratch = Path(name)
        call_stage(stage, Context(scratch / "outputs", params.model_copy(update={"game": game}), scratch))
        make_archive(str((scratch / RENDER_FILE).with_suffix("")), "zip", scratch / "outputs")
        remote.put(scratch, [RENDER_FILE], render_key(folder))

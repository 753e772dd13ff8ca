"""Commands that look at the dataset, and at its versions."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..flows.workspace import paths
from .options import Folder, Json
from .printing import print_json, print_table

if TYPE_CHECKING:
    from ..episodes.episode import Episode

app = typer.Typer(help="Look at the dataset and its versions, and share them.", no_args_is_help=True)


def _dataset(folder: Path) -> "tuple[str, list[Episode]]":
    from ..flows.data.current import current_dataset
    from ..flows.workspace.workspace import Workspace

    workspace = Workspace.open(folder)
    manifest = current_dataset(workspace)
    return manifest.version, manifest.episodes(workspace.root)


@app.command()
def stats(workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """Hours, contact, hits, side swaps and KOs by source and stage; characters; keys and chords; what is too little."""
    from ..episodes.cast import Cast
    from ..episodes.catalog import Catalog
    from ..episodes.combinations import Combinations
    from ..episodes.coverage import left_out, warnings
    from ..episodes.dataset import batch_episodes, finished_batches
    from ..flows.data.ledger import Ledger

    version, episodes = _dataset(workspace)
    tables, combinations = Catalog(episodes).stats(), Combinations.of(episodes)
    tables["combinations"] = [{"play": name, "share": round(share, 4)} for name, share in combinations.shares.items()]
    roster = Cast.load(workspace / paths.CAST).portraits if (workspace / paths.CAST).exists() else {}
    retired = Ledger(workspace).retired()
    batches = [batch for batch in finished_batches(workspace, "recorded") if batch.name not in retired]
    recorded = [episode for batch in batches for episode in batch_episodes(batch)]
    lacking = [*left_out(recorded, episodes), *warnings(tables, list(roster)), *combinations.warnings()]
    if as_json:
        print_json({"version": version, **tables, "warnings": lacking})
        return
    print(f"Dataset version {version}")
    for rows in tables.values():
        print_table(rows)
    for warning in lacking:
        print(f"Warning: {warning}")


@app.command()
def sql(query: str, workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """Run a DuckDB query over the tables `episodes` and `steps`."""
    from ..episodes.catalog import Catalog

    (print_json if as_json else print_table)(Catalog(_dataset(workspace)[1]).query(query))


@app.command()
def show(
    episode: Annotated[
        str | None, typer.Argument(help="An id from the `episodes` table. By default the first.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="A .mp4, .gif or .npy file. By default ID.mp4.")] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Write an episode as a video, with its keys drawn on."""
    from ..episodes.dataset import batch_episodes, finished_batches
    from ..episodes.errors import WanToFightError
    from ..episodes.video import write_episode_video

    # A recording can be watched before a run has taken it into the dataset.
    recorded = (round_ for batch in finished_batches(workspace, "recorded") for round_ in batch_episodes(batch))
    chosen = next(
        (candidate for candidate in chain(_dataset(workspace)[1], recorded) if episode in (None, candidate.header.id)),
        None,
    )
    if chosen is None:
        raise WanToFightError(f"No episode {episode!r}. List them with: wantofight data sql 'select id from episodes'")
    out = out or Path(f"{chosen.folder.name}.mp4")
    write_episode_video(out, chosen)
    print(f"Wrote {chosen.header.frames} frames of {chosen.header.id} to {out}")


@app.command()
def track(workspace: Folder = paths.DEFAULT_WORKSPACE) -> None:
    """Put each finished batch under DVC. The pipeline does this after it collects."""
    from ..flows.data.batches import track_batches
    from ..flows.workspace.environment import configure
    from ..flows.workspace.workspace import Workspace

    root = Workspace.open(workspace).root
    configure(root)
    track_batches(root)


@app.command()
def versions(workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """List the dataset's versions, oldest first."""
    from ..flows.data.history import listing

    with listing(workspace) as history:
        (print_json if as_json else print_table)(history.versions())


@app.command()
def batches(workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """List every batch, here or on the remote."""
    from ..flows.data.history import listing

    with listing(workspace) as history:
        (print_json if as_json else print_table)(history.batches())


@app.command()
def diff(old: str, new: str, workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """Show the batches that one version has and the other lacks."""
    from ..flows.data.history import listing

    with listing(workspace) as history:
        (print_json if as_json else print_table)(history.difference(old, new))


@app.command()
def retire(
    batch: str,
    reason: Annotated[str, typer.Option(help="Kept in the ledger.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Put it back in service.")] = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Leave a batch out of new versions. It is not deleted, and older versions keep it."""
    from ..flows.data.history import History

    version = History(workspace).retire(batch, reason or "No reason was given.", undo)
    after = f"The dataset is now version {version}." if version else "The next run makes the new version."
    print(f"{batch} is {'back in service' if undo else 'retired'}. {after}")


@app.command()
def push(workspace: Folder = paths.DEFAULT_WORKSPACE) -> None:
    """Publish the batches that the remote lacks, such as people's recordings."""
    from ..flows.data.history import History

    print(f"Published batches: {len(History(workspace).push())}")


@app.command()
def fetch(
    version: Annotated[
        str | None, typer.Argument(help="A dataset version, or the start of one. By default the workspace's own.")
    ] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Fetch a version from the remote. A workspace with no dataset of its own then trains on it."""
    from ..flows.data.history import History

    pinned = (history := History(workspace)).fetch(version)
    if version is None:
        print("The workspace's dataset is here.")
    elif pinned:
        print(f"Version {version} is here. `run` trains on it until you retrain, collect, record or import.")
    else:
        whole = history.ledger.version(version).manifest.version
        print(f"Version {whole} is here. To train on it alone: wantofight run --set dataset.version={whole}")

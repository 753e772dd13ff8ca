"""The command that takes in a video with its key trace."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..flows.workspace import paths
from .options import Folder, Players

if TYPE_CHECKING:
    from ..collectors.importing import Imported

app = typer.Typer()
_REPLACED = "Replaced by "


@app.command("import")
def import_(
    video: Annotated[Path, typer.Argument(help="The game's picture, at a constant 30 or 60 frames a second.")],
    keys: Annotated[Path, typer.Option(help="A key trace with a time column, or with 30 rows a second.")],
    players: Players,
    offset: Annotated[
        int | None, typer.Option(help="The video's frame during which the first row is held. By default 0, the first.")
    ] = None,
    frames_per_row: Annotated[
        int | None, typer.Option(min=1, help="Rows count frames, as in an emulator's log: each lasts this many.")
    ] = None,
    rows_per_second: Annotated[
        float | None, typer.Option(min=1, max=1000, help="The rate of a trace with no time column. By default 30.")
    ] = None,
    crop: Annotated[
        str | None, typer.Option(help="The game's part of the picture, as WIDTH:HEIGHT:LEFT:TOP in pixels.")
    ] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Add a video and its key trace to the recordings, in place of any earlier import of the two."""
    from ..collectors.cropping import Crop
    from ..collectors.importing import import_video
    from ..collectors.pairing import Timing
    from ..episodes.dataset import batch_episodes
    from ..flows.data.version_pin import open_to_new_data
    from ..flows.workspace.workspace import Workspace

    opened, timing = Workspace.open(workspace), Timing(offset, frames_per_row, rows_per_second)
    part = None if crop is None else Crop.parse(crop)
    open_to_new_data(opened)
    done = import_video(opened.root, opened.params().game, video, keys, players or (), timing, part)
    notes, pairing, episodes = list(_replace_copies(opened.root, done)), done.pairing, batch_episodes(done.batch)
    print(f"Imported {len(pairing.keys)} rows as {len(episodes)} episodes, paired {pairing.rule}.")
    if pairing.left_out:
        print(f"Left out {pairing.left_out} rows for which the video has no frames.")
    if done.crop is not None:
        print(f"Cropped the picture to {done.crop}.")
    print(*notes, f"Check: wantofight data show {episodes[0].header.id}", sep="\n")
    print(f"Take it back: wantofight data retire {done.batch.name}")


def _replace_copies(root: Path, done: "Imported") -> Iterator[str]:
    """Leave this import as the only one of its video and keys that is in service, and say what that took."""
    from filelock import FileLock

    from ..episodes.dataset import finished_batches
    from ..flows.data.ledger import Ledger, Retirement

    ledger, name = Ledger(root), done.batch.name
    with FileLock(root / paths.WORK / "imports.lock"):
        retired = ledger.retired()
        if name in retired:
            if not retired[name].startswith(_REPLACED):
                yield f"{name} was retired, and stays so. To put it back: wantofight data retire {name} --undo"
                return
            ledger.add(Retirement(batch=name, retired=False, reason="Imported again."), name)
        known = {*ledger.batches(), *(batch.name for batch in finished_batches(root))}
        copies = {other for other in known if other.startswith(done.family)} | set(done.older_copies)
        for other in sorted(copies - {name, *retired}):
            ledger.add(Retirement(batch=other, retired=True, reason=f"{_REPLACED}{name}."), other)
            yield f"Retired {other}, an earlier import of the same video and keys."

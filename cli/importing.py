"""The command that takes in a video with its key trace, or a stable-retro movie."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..flows.workspace import paths
from .options import Folder, Players, refuse_unused

app = typer.Typer()
_REPLACED = "Replaced by "


@app.command("import")
def import_(
    context: typer.Context,
    video: Annotated[Path, typer.Argument(help="A video at 30 or 60 frames a second, or a stable-retro .bk2 movie.")],
    players: Players,
    keys: Annotated[
        Path | None,
        typer.Option(help="A video's key trace, with a time column or a row for each of the game's frames."),
    ] = None,
    offset: Annotated[
        int | None, typer.Option(help="The video's frame during which the first row is held. By default 0, the first.")
    ] = None,
    frames_per_row: Annotated[
        int | None, typer.Option(min=1, help="Rows count frames, as in an emulator's log: each lasts this many.")
    ] = None,
    rows_per_second: Annotated[
        float | None,
        typer.Option(min=1, max=1000, help="The rate of a trace with no time column. By default the game's."),
    ] = None,
    crop: Annotated[
        str | None, typer.Option(help="The game's part of the picture, as WIDTH:HEIGHT:LEFT:TOP in pixels.")
    ] = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """Add a video and its key trace, or a .bk2 movie, to the recordings, in place of any earlier import of them."""
    from ..collectors.video.cropping import Crop
    from ..collectors.video.importing import import_video
    from ..collectors.video.pairing import Timing
    from ..episodes.dataset import batch_episodes
    from ..flows.data.version_pin import open_to_new_data
    from ..flows.workspace.workspace import Workspace

    if video.suffix.lower() == ".bk2":
        refuse_unused(context, "with a .bk2 movie", "keys", "offset", "frames_per_row", "rows_per_second", "crop")
        return _import_movie(video, players or (), workspace)
    if keys is None:
        raise typer.BadParameter("A video needs --keys, the key trace that was played during it.")
    opened, timing = Workspace.open(workspace), Timing(offset, frames_per_row, rows_per_second)
    part = None if crop is None else Crop.parse(crop)
    open_to_new_data(opened)
    done = import_video(opened.root, opened.params().game, video, keys, players or (), timing, part)
    notes = list(_replace_copies(opened.root, done.batch.name, done.family, done.older_copies))
    pairing, episodes = done.pairing, batch_episodes(done.batch)
    print(f"Imported {len(pairing.keys)} rows as {len(episodes)} episodes, paired {pairing.rule}.")
    if pairing.left_out:
        print(f"Left out {pairing.left_out} rows for which the video has no frames.")
    if done.crop is not None:
        print(f"Cropped the picture to {done.crop}.")
    print(*notes, f"Check: wantofight data show {episodes[0].header.id}", sep="\n")
    print(f"Take it back: wantofight data retire {done.batch.name}")


def _import_movie(movie: Path, players: Sequence[str], workspace: Path) -> None:
    from ..collectors.stable_retro.replaying import import_movie
    from ..episodes.dataset import batch_episodes, in_lockstep
    from ..flows.data.version_pin import open_to_new_data
    from ..flows.workspace.workspace import Workspace

    open_to_new_data(opened := Workspace.open(workspace))
    batch, family = import_movie(opened.root, opened.params().game, movie, players)
    notes, episodes = list(_replace_copies(opened.root, batch.name, family, ())), batch_episodes(batch)
    print(f"Imported {sum(episode.header.frames - 1 for episode in episodes)} rows as {len(episodes)} episodes.")
    if loose := len(episodes) - len(in_lockstep(episodes)):
        print(f"In {loose} of them the rows do not replay the movie exactly, so those teach only the keyboard policy.")
    print(*notes, f"Check: wantofight data show {episodes[0].header.id}", sep="\n")
    print(f"Take it back: wantofight data retire {batch.name}")


def _replace_copies(root: Path, name: str, family: str, older_copies: Sequence[str]) -> Iterator[str]:
    """Leave this import as the only one of its video and keys that is in service, and say what that took."""
    from filelock import FileLock

    from ..episodes.dataset import finished_batches
    from ..flows.data.ledger import Ledger, Retirement

    ledger = Ledger(root)
    with FileLock(root / paths.WORK / "imports.lock"):
        retired = ledger.retired()
        if name in retired:
            if not retired[name].startswith(_REPLACED):
                yield f"{name} was retired, and stays so. To put it back: wantofight data retire {name} --undo"
                return
            ledger.add(Retirement(batch=name, retired=False, reason="Imported again."), name)
        known = {*ledger.batches(), *(batch.name for batch in finished_batches(root))}
        copies = {other for other in known if other.startswith(family)} | set(older_copies)
        for other in sorted(copies - {name, *retired}):
            ledger.add(Retirement(batch=other, retired=True, reason=f"{_REPLACED}{name}."), other)
            yield f"Retired {other}, an earlier import of the same video and keys."

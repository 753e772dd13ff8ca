"""A finished match as one archive: its video, its key trace, and the command that draws it again."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from ..episodes.trace import write_trace
from ..episodes.video import enlarge, write_video
from ..models.engine import StreamingEngine, play_trace
from .session import Trace


def write_replay(folder: Path, engine: StreamingEngine, trace: Trace) -> Path:
    """The video is what `generate` draws, enlarged if small. It has none of the frames that rollback took back."""
    keys = trace.keys()
    write_trace(folder / "keys.csv", keys)
    frames = play_trace(engine, engine.starts[trace.start], keys, seed=0)
    write_video(folder / "match.mp4", map(enlarge, frames), len(keys) + 1)
    with ZipFile(folder / "match.zip", "w") as archive:
        archive.write(folder / "match.mp4", "match.mp4")
        archive.write(folder / "keys.csv", "keys.csv", ZIP_DEFLATED)
        archive.writestr("replay.txt", f"wantofight generate --keys keys.csv --start {trace.start} --out replay.mp4\n")
    return folder / "match.zip"

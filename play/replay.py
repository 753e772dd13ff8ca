"""A match as one archive: its key trace, its videos, and the commands that draw them again."""

import os
import shlex
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from subprocess import list2cmdline
from zipfile import ZIP_DEFLATED, ZipFile

from ..episodes.frames import Frames
from ..episodes.trace import write_trace
from ..episodes.video import enlarge, write_video
from ..models.engine import play_trace
from .environments import Environment
from .session import Trace

_command_line = list2cmdline if os.name == "nt" else shlex.join


def write_replay(folder: Path, environment: Environment, trace: Trace) -> Path:
    """The videos are what `generate` and `render` draw, so they have none of the frames that rollback took back."""
    assert environment.engine is not None
    keys, start, commands = trace.keys(), environment.start(trace.start), []
    write_trace(folder / "keys.csv", keys)
    with ZipFile(folder / "match.zip", "w") as archive:

        def add(video: str, frames: Iterable[Frames], command: str, again: str) -> None:
            write_video(folder / video, map(enlarge, frames), len(keys) + 1, environment.cast.game.rate)
            archive.write(folder / video, video)
            options = ["--keys", "keys.csv", "--start", str(trace.start), *environment.options[command]]
            commands.append(_command_line(["wantofight", command, *options, "--enlarge", "--out", again]) + "\n")

        add("match.mp4", play_trace(environment.engine, start, keys, seed=0), "generate", "replay.mp4")
        if environment.open_game is not None:
            with environment.game_at(start) as game:
                add("real.mp4", chain([start.frame], map(game.step, keys)), "render", "replay-real.mp4")
        archive.write(folder / "keys.csv", "keys.csv", ZIP_DEFLATED)
        archive.writestr("replay.txt", "".join(commands))
    return folder / "match.zip"

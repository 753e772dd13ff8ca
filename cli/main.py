"""The entry point, which turns faults that a user can mend into one line."""

import errno
import sys

import typer

from ..episodes.errors import WanToFightError
from . import bench, data, hosts, live, pipeline, scores, traces

app = typer.Typer(
    help="Turn a two-player fighting game into a neural game.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(pipeline.app)
app.add_typer(scores.app)
app.add_typer(live.app)
app.add_typer(bench.app)
app.add_typer(hosts.app)
app.add_typer(traces.app)
app.add_typer(data.app, name="data")


def main() -> None:
    try:
        app()
    except WanToFightError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            sys.exit("Error: the disk is full. Finished episodes and checkpoints are whole. Free space and run again.")
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()

"""The entry point, which turns faults that a user can mend into one line."""

import atexit
import gc
import sys

import typer

from ..episodes.errors import WanToFightError, is_disk_full
from . import agents, bench, data, discovery, hosts, importing, live, operations, pipeline, scores, sharing, traces
from .installing import install_line

app = typer.Typer(
    help="Turn a two-player fighting game into a neural game.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(pipeline.app)
app.add_typer(operations.app)
app.add_typer(scores.app)
app.add_typer(agents.app)
app.add_typer(live.app)
app.add_typer(bench.app)
app.add_typer(hosts.app)
app.add_typer(discovery.app)
app.add_typer(importing.app)
app.add_typer(traces.app)
app.add_typer(data.app, name="data")
app.add_typer(sharing.app, name="share")


def main() -> None:
    # Python's last search for garbage goes through all of PyTorch, which would cost each stage half a second.
    atexit.register(gc.freeze)
    # Its searches during imports find nothing, and would take a fifth of their time.
    gc.set_threshold(50_000)
    try:
        app()
    except WanToFightError as error:
        sys.exit(f"Error: {error}")
    except ModuleNotFoundError as error:
        line = install_line(str(error.name))
        sys.exit(f"Error: this command needs {error.name}, which is not installed. Run `{line}` in the checkout.")
    except Exception as error:
        if is_disk_full(error):
            sys.exit("Error: the disk is full. Finished episodes and checkpoints are whole. Free space and run again.")
        if isinstance(error, OSError):
            sys.exit(f"Error: {error}")
        if type(error).__module__.startswith("mlflow."):
            sys.exit(f"Error: MLflow failed: {' '.join(str(error).split())} Check its server, and run again.")
        raise


if __name__ == "__main__":
    main()

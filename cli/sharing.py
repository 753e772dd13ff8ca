"""Commands that write a Hugging Face repository."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..flows.workspace import paths
from .options import EngineSource, Folder, chosen_engine

app = typer.Typer(help="Write a folder for the Hugging Face Hub, with its card.", no_args_is_help=True)
NewFolder = Annotated[Path, typer.Argument(help="The folder to write.")]
WithGameContent = Annotated[
    bool, typer.Option("--with-game-content", help="Write out pictures of a game other than Arena.")
]


def _say_how(out: Path, kind: str) -> None:
    print(f"Wrote {out}. Read its README.md and give it a licence. Nothing is uploaded until you run:")
    print(f"hf upload OWNER/NAME {shlex.quote(str(out))} . --repo-type {kind}")


@app.command()
def engine(
    out: NewFolder,
    engine: EngineSource = None,
    with_game_content: WithGameContent = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """An engine, with its reward reader and opponent. Others then load it as hf://OWNER/NAME."""
    from ..flows.sharing import share_engine
    from ..models.bundle import Bundle

    share_engine(Bundle.open(chosen_engine(engine, workspace)), out, with_game_content)
    _say_how(out, "model")


@app.command()
def dataset(
    out: NewFolder,
    version: Annotated[str | None, typer.Option(help="One from `data versions`. By default the workspace's.")] = None,
    with_game_content: WithGameContent = False,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
) -> None:
    """A dataset version, with its splits."""
    from ..flows.sharing import share_dataset
    from ..flows.workspace.workspace import Workspace

    share_dataset(Workspace.open(workspace), version, out, with_game_content)
    _say_how(out, "dataset")

"""Options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

import typer

Folder = Annotated[Path, typer.Option("--workspace", help="The workspace's folder.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="Write section.name=value into params.yaml. Can be repeated.")
]
Profile = Annotated[str | None, typer.Option(help="smoke, quick or small. A new workspace gets quick.")]
GameName = Annotated[str | None, typer.Option(help="arena, boxing or a game file. A new workspace gets arena.")]
EngineSource = Annotated[Path | None, typer.Option(help="A bundle or a workspace. By default the workspace.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Out = Annotated[Path, typer.Option(help="The file to write: .mp4, .gif or .npy.")]

"""Options that mean the same in every command."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..models.config import DEVICE_VARIABLE, BackendName


def _use_device(name: str | None) -> str | None:
    """Through the environment, so that the processes that a run starts use it too."""
    if name is not None:
        if name != "cpu":
            from ..models.weights import best_device

            best_device(name)
        os.environ[DEVICE_VARIABLE] = name
    return name


Folder = Annotated[Path, typer.Option("--workspace", help="The workspace's folder.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", help="Write section.name=value into params.yaml. Can be repeated.")
]
Profile = Annotated[
    str | None,
    typer.Option(help="smoke, quick, tournament, blocks, small, gpu, lora or paper. A new workspace gets quick."),
]
GameName = Annotated[str | None, typer.Option(help="A built-in game or a game file. A new workspace gets arena.")]
OtherGame = Annotated[str | None, typer.Option(help="A built-in game or a game file. By default the workspace's.")]
Rom = Annotated[str | None, typer.Option(help="A built-in game's ROM.")]
Bios = Annotated[str | None, typer.Option(help="A built-in game's BIOS.")]
Core = Annotated[str | None, typer.Option(help="A built-in game's libretro core.")]
Players = Annotated[tuple[str, str] | None, typer.Option(help="The two characters, as the game file names them.")]
EngineSource = Annotated[
    Path | None,
    typer.Option(
        help="A folder, a name from `engines`, models:/NAME@champion, hf://OWNER/NAME, tournament or shipped."
    ),
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")]
RealGame = Annotated[str | None, typer.Option(help="The engine's game file, if its game is not built in.")]
Backend = Annotated[
    BackendName, typer.Option(help="What runs a match. `auto` is onnx for a small engine, and otherwise torch.")
]
Device = Annotated[
    str | None, typer.Option(callback=_use_device, help="cpu, cuda, cuda:1 or mps. By default the best there is.")
]
Fp8 = Annotated[bool, typer.Option("--fp8", help="Do the large matrix products in 8-bit floats.")]
OnHosts = Annotated[bool, typer.Option("--remote", help="Have a worker on the Prefect server do it. Ctrl-C cancels.")]
Detach = Annotated[bool, typer.Option("--detach", help="With --remote, do not wait.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only say what would be done.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Out = Annotated[Path, typer.Option(help="The file to write: .mp4, .gif or .npy.")]


def game_files(rom: str | None, bios: str | None, core: str | None) -> dict[str, str]:
    return {field: path for field, path in {"rom": rom, "bios": bios, "core": core}.items() if path is not None}


def refuse_unused(context: typer.Context, when: str, *names: str) -> None:
    """An option that would be ignored is a mistake. `names` are the command's parameters that have no use `when`."""
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if parameter.name in names and source is not None and source.name == "COMMANDLINE":
            raise typer.BadParameter(f"{parameter.opts[0]} has no use {when}.")


def chosen_engine(source: Path | None, workspace: Path, or_shipped: bool = False) -> Path:
    """The bundle's folder, which is named on standard error."""
    from ..flows.tracking.engines import find_engine, shipped_name
    from ..models.config import bundle_id

    bundle = find_engine(source, workspace, or_shipped)
    name = shipped_name(bundle) or (source if str(source).startswith(("models:", "hf:")) else bundle)
    print(f"Engine: {name}, with the id {bundle_id(bundle)}", file=sys.stderr, flush=True)
    return bundle

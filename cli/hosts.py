"""Commands that check the machine that has the game."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..flows.workspace import paths
from .options import Device, Folder, Json, OtherGame
from .printing import print_json

if TYPE_CHECKING:
    from ..episodes.checks import Check

app = typer.Typer()


def _report(checks: "list[Check]", as_json: bool) -> None:
    if as_json:
        print_json([check._asdict() for check in checks])
    else:
        for name, passed, finding in checks:
            print(f"{'ok' if passed else 'FAILED':7}{name:11}{finding}")
    raise typer.Exit(not all(check.passed for check in checks))


@app.command()
def doctor(
    game: OtherGame = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    as_json: Json = False,
    profile: Annotated[
        str | None, typer.Option(help="Also estimate the memory and disk that it takes to train.")
    ] = None,
    device: Device = None,
) -> None:
    """Check that this machine can collect the game, and name the fix for each fault."""
    from ..flows.diagnostics.doctor import examine, examine_room
    from ..flows.workspace.workspace import params_for

    params = params_for(workspace, game, profile)
    room = examine_room(workspace, params) if profile else []
    _report(examine(workspace, params.game, params.operations.role) + room, as_json)


@app.command()
def verify(game: OtherGame = None, workspace: Folder = paths.DEFAULT_WORKSPACE, as_json: Json = False) -> None:
    """Prove that the game is frame-locked, and that its keys, pads and telemetry are right."""
    from ..collectors.rollouts.collection import verify_backend
    from ..flows.workspace.workspace import params_for

    _report(verify_backend(params_for(workspace, game).game), as_json)

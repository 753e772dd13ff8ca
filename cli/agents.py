"""The command that gives a bundle a reward reader and an opponent."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ..flows.workspace import paths
from .options import Device, Folder, Json, RealGame, chosen_engine
from .printing import print_json, print_table

app = typer.Typer()


@app.command()
def equip(
    engine: Annotated[Path, typer.Option(help="A bundle, or a name from `engines`. It is added to in place.")],
    until: Annotated[Literal["rewards", "opponent", "duels"], typer.Option(help="Stop after this.")] = "duels",
    game: RealGame = None,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    settings: Annotated[
        list[str] | None, typer.Option("--set", help="Use section.name=value, for this command only.")
    ] = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Give an engine a reward reader, train an opponent inside it, and score that in the real game."""
    from ..agents.reward_reader import RewardReader
    from ..agents.scores import SCORES_FILE, Scores
    from ..flows import equipping
    from ..models.bundle import Bundle

    if engine.as_posix().startswith(("models:", "hf:")):
        raise typer.BadParameter("A registered or fetched engine cannot be added to. Name a folder that holds a copy.")
    equipping.equip(folder := chosen_engine(engine, workspace), until, game, workspace, settings or ())
    errors = RewardReader.of(Bundle.open(folder)).header.errors
    scores = Scores.read(folder / SCORES_FILE) if until == "duels" else None
    if as_json:
        print_json({"reader": errors, "duels": scores and scores.model_dump(exclude={"format"})})
        return
    print_table([{"reward reader on": kind, **row} for kind, row in errors.items()])
    if scores:
        print_table(
            [
                {"against": rival, "player": name} | {column: value and value.text() for column, value in score}
                for rival, row in scores.against.items()
                for name, score in row.items()
            ]
        )
        print(*(f"The best pattern against {rival}: {keys}" for rival, keys in scores.patterns.items()), sep="\n")

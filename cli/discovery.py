"""Commands that write or check a game file by experiment."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..episodes.errors import WanToFightError
from ..flows.workspace import paths
from .options import Folder, Json, OtherGame, game_files, refuse_unused
from .printing import print_json

if TYPE_CHECKING:
    from ..collectors.discovery.experiments import Discovery, Progress

app = typer.Typer()
_Core = Annotated[str | None, typer.Option(help="A libretro core's name, such as stella, or its path.")]
_Rom = Annotated[str | None, typer.Option(help="The game's ROM.")]
_Bios = Annotated[str | None, typer.Option(help="The BIOS, if the core needs one.")]
_Effort = Annotated[float, typer.Option(min=0.05, max=20, help="Scales the number of trials, and the time taken.")]


@app.command()
def discover(
    context: typer.Context,
    core: _Core = None,
    rom: _Rom = None,
    bios: _Bios = None,
    state: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A saved two-player fight. By default, power-on.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The game file to write. With --check, a corrected copy.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Test a game file, and propose corrections.")] = False,
    game: OtherGame = None,
    effort: _Effort = 1,
    workspace: Folder = paths.DEFAULT_WORKSPACE,
    as_json: Json = False,
) -> None:
    """Write a game file by experiment: its keys, timing, boxes, health and endings."""
    from ..collectors.discovery import experiments, writing
    from ..collectors.discovery.audit import with_full_paths

    if check:
        refuse_unused(context, "with --check, which reads the game file", "core", "rom", "bios")
        return _check(game, workspace, state, out, effort, as_json)
    refuse_unused(context, "without --check", "game", "workspace")
    if core is None or rom is None or out is None:
        raise typer.BadParameter("Give --core, --rom and --out, or --check to test a game file.")
    writing.check_free(out)
    files, starts = game_files(rom, bios, core), [{"state": str(state)}] if state else []
    given = with_full_paths({"name": Path(rom).stem, **files, "starts": starts}, Path.cwd())
    with _progress() as progress:
        found = experiments.discover(given, effort, progress)
    writing.write_game(found, out, files)
    _report(found, out, as_json)


@app.command("import-game")
def import_game(
    integration: Annotated[str, typer.Argument(help="A stable-retro integration's folder, or its name.")],
    out: Annotated[Path, typer.Option(help="The game file to write.")],
    rom: _Rom = None,
    core: _Core = None,
    bios: _Bios = None,
    health: Annotated[
        tuple[str, str] | None, typer.Option(help="The variables of data.json for each player's health or score.")
    ] = None,
    effort: _Effort = 1,
    as_json: Json = False,
) -> None:
    """Write a game file from a stable-retro integration, and find by experiment what that does not say."""
    from ..collectors.discovery import writing
    from ..collectors.discovery.audit import with_full_paths
    from ..collectors.stable_retro.adopting import adopt_integration
    from ..collectors.stable_retro.integration import Integration

    source = Integration.find(integration)
    writing.check_free(out)
    files = game_files(rom or str(source.rom()), bios, core or source.platform.core)
    with _progress() as progress:
        found = adopt_integration(source, with_full_paths(files, Path.cwd()), health, effort, progress)
    named = ", ".join(f"{name} at 0x{value['address']:X}" for name, value in source.variables().items() if value)
    writing.write_game(
        found, out, files, f"From stable-retro's {source.folder.name}" + f": {named}" * bool(named) + "."
    )
    _report(found, out, as_json)


def _report(found: "Discovery", out: Path, as_json: bool) -> None:
    from ..collectors.discovery.writing import sheet_path

    failed = [check for check in found.checks if not check.passed]
    if as_json:
        findings, checks = list(map(asdict, found.findings)), [check._asdict() for check in found.checks]
        print_json({"game": out, "sheet": sheet_path(out), "findings": findings, "verify": checks})
    else:
        for finding in found.findings:
            print(f"{finding.confidence:11}{finding.name:12}{finding.evidence}")
        print(f"Wrote {out}. Look at the boxes in {sheet_path(out)}.")
    if failed:
        raise WanToFightError(f"{out} does not pass `verify` yet. {failed[0].finding}")
    if not as_json:
        print(f"It passes `verify`. Next: wantofight run --game {shlex.quote(str(out))}")


def _check(
    game: str | None, workspace: Path, state: Path | None, out: Path | None, effort: float, as_json: bool
) -> None:
    from ..collectors.discovery.audit import audit, with_full_paths
    from ..collectors.discovery.writing import as_yaml, check_free, sheet_path, write_sheet
    from ..collectors.game_file import ARENA, game_file
    from ..episodes.yaml_file import read_yaml, write_yaml
    from ..flows.workspace.workspace import params_for

    if (name := params_for(workspace, game).game.name) == ARENA:
        raise WanToFightError("Arena has no game file. Name one with --game, or a workspace that has one.")
    path = game_file(name)
    if out is not None:
        check_free(out)
    with _progress() as progress:
        done = audit(path, state, effort, progress)
    if out is not None:
        document = done.corrected(read_yaml(path))
        if out.resolve().parent != path.resolve().parent:
            document.update(with_full_paths(document, path.parent))
        write_sheet(done.found, out)
        write_yaml(out, document)
    if as_json:
        print_json({"checks": [check._asdict() for check in done.checks], "corrections": done.corrections})
    else:
        for name, passed, finding in done.checks:
            print(f"{'ok' if passed else 'FAILED':7}{name:11}{finding}")
        if done.corrections:
            print(f"Proposed for {path}, where null takes a field out:\n{as_yaml(done.corrections)}")
            print(f"Wrote {out} and {sheet_path(out)}." if out else "Add --out FILE for a corrected copy.")
    raise typer.Exit(not all(check.passed for check in done.checks))


@contextmanager
def _progress() -> Iterator["Progress"]:
    from ..episodes.progress import progress

    with progress("Starting", 100, unit="%") as bar:

        def show(doing: str, share: float) -> None:
            if doing != bar.desc:
                bar.set_description_str(doing, refresh=False)
                bar.reset()
            bar.update(round(100 * share) - bar.n)

        yield show

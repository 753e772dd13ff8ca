"""Runs one stage by name, importing only what that stage needs."""

from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from ...episodes.errors import WanToFightError
from ...episodes.stored import remove
from ..workspace import paths
from ..workspace.kept import keep_additions, keep_report
from ..workspace.workspace import Workspace
from .cluster import SHARED_STAGES, run_on_cluster, under_torchrun
from .context import Context
from .table import RENDERED, STAGES

RENDER_FILE = "render.zip"


def call_stage(name: str, context: Context) -> None:
    module = next(module for module, names in STAGES.items() if name in names)
    getattr(import_module(f".{module}", __package__), name)(context)


def _unpack_render(name: str, context: Context, outputs: list[str]) -> None:
    """Any host can write the archive, so it may hold nothing but the stage's `outputs`."""
    if not (context.work / RENDER_FILE).exists():
        raise WanToFightError(f"A trainer has no game for stage {name}. `wantofight run` asks a host to render it.")
    with ZipFile(context.work / RENDER_FILE) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        for path in map(Path, files):
            if ".." in path.parts or not any(map(path.is_relative_to, outputs)):
                raise WanToFightError(f"The render of {name} holds {path}, which that stage does not make.")
        for file in files:
            # An older output may be a read-only link into DVC's cache, which must not be written through.
            remove(context.root / file)
        archive.extractall(context.root, files)


def run_stage(workspace: Workspace, name: str) -> None:
    declared = workspace.stage_params(name)
    if not any(name in names for names in STAGES.values()):
        raise WanToFightError(
            f"Stage {name} is in dvc.yaml but is not one of wantofight's. Run it with `dvc repro {name}`."
        )
    context = Context(workspace.root, workspace.params(), workspace.work_folder(name))
    if name == "engine":
        workspace.keep_engine()
    if name in SHARED_STAGES and context.params.cluster.processes and not under_torchrun():
        run_on_cluster(context.params.cluster, workspace.root, name, context.work.name)
    elif name in RENDERED and context.params.operations.role == "trainer":
        _unpack_render(name, context, workspace.stage(name)["outs"])
    else:
        call_stage(name, context)
    # DVC would record the new values against this output.
    if workspace.stage_params(name) != declared:
        raise WanToFightError(f"params.yaml changed while stage {name} ran. Run again to use the new values.")
    if name == "engine":
        workspace.keep_engine()
    elif name == "evaluate" and (kept := workspace.keep_engine()):
        keep_report(workspace.root, kept)
    elif (
        name in STAGES["agents"]
        and not (workspace.root / paths.NO_REWARDS).exists()
        and (kept := workspace.keep_engine())
    ):
        keep_additions(workspace.root, workspace.stage(name)["outs"], kept)

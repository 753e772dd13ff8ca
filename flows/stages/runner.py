"""Runs one stage by name, importing only what that stage needs."""

from importlib import import_module

from ...episodes.errors import WanToFightError
from ..workspace import Workspace
from .cluster import SHARED_STAGES, run_on_cluster, under_torchrun
from .context import Context

STAGES = {
    "sources": ("code",),
    "games": ("cast", "recordings", "ground_truth"),
    "keyboard": ("policy", "playback"),
    "pinning": ("pin",),
    "networks": (
        "identities",
        "backbone",
        "codec",
        "latents",
        "bidirectional",
        "causal",
        "distill",
        "decoder",
        "engine",
    ),
    "scoring": ("evaluate",),
    "staging": ("protocols", "sessions", "examples"),
    "judging": ("reader",),
}
"""The stage functions in each module of this package."""


def run_stage(workspace: Workspace, name: str) -> None:
    declared = workspace.stage_params(name)
    module = next((module for module, names in STAGES.items() if name in names), None)
    if module is None:
        raise WanToFightError(
            f"Stage {name} is in dvc.yaml but is not one of wantofight's. Run it with `dvc repro {name}`."
        )
    context = Context(workspace.root, workspace.params(), workspace.work_folder(name))
    if name in SHARED_STAGES and context.params.cluster.processes and not under_torchrun():
        run_on_cluster(context.params.cluster, workspace.root, name, context.work.name)
    else:
        getattr(import_module(f".{module}", __package__), name)(context)
    # DVC would record the new values against this output.
    if workspace.stage_params(name) != declared:
        raise WanToFightError(f"params.yaml changed while stage {name} ran. Run again to use the new values.")

"""Starts a stage again under torchrun, when the parameters ask for that."""

import os
import sys
from pathlib import Path

import psutil

from ...episodes.errors import WanToFightError
from ...training.config import ClusterConfig
from ..workspace.processes import stop_family

SHARED_STAGES = ("latents", "bidirectional", "causal", "distill", "decoder")


def under_torchrun() -> bool:
    return "TORCHELASTIC_RUN_ID" in os.environ


def torchrun_command(config: ClusterConfig, root: Path, stage: str, job: str) -> list[str]:
    meeting = (
        ["--rdzv-backend=c10d", f"--rdzv-endpoint={config.rendezvous}", f"--rdzv-id={job}"]
        if config.rendezvous
        else ["--standalone", "--local-addr=127.0.0.1"]
    )
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        f"--nnodes={config.nodes}",
        f"--nproc-per-node={config.processes}",
    ]
    return [
        *config.launcher,
        *torchrun,
        *meeting,
        "-m",
        "wantofight.cli.main",
        "stage",
        stage,
        "--workspace",
        str(root),
    ]


def run_on_cluster(config: ClusterConfig, root: Path, stage: str, job: str) -> None:
    command = torchrun_command(config, root, stage, job)
    try:
        process = psutil.Popen(command)
    except OSError as error:
        raise WanToFightError(f"Cannot start {command[0]}: {error.strerror}. Check cluster.launcher.") from None
    try:
        if process.wait():
            raise WanToFightError(
                f"A process of stage {stage} failed; its first error is above. The last checkpoint is kept."
            )
    finally:
        if process.poll() is None:
            stop_family(process)

"""Hosts agree on the game through the ledger: one reports it, and another's core must replay what that one played."""

import sys
from pathlib import Path

from ...collectors.game_file import ARENA, BUILT_IN, game_file, load_native, read_spec, workspace_copy
from ...collectors.libretro.builds import SAMPLE_ROWS, Sample, accept_core, core_hash
from ...collectors.rollouts.probes import game_identity
from ...episodes.errors import WanToFightError
from ..workspace.params import Params
from .ledger import HostedGame, Ledger


def report_game(root: Path, params: Params) -> None:
    """Put in the ledger which game this machine has, for a trainer that has none and for other hosts."""
    ledger, version = Ledger(root), game_identity(params.game.name)
    latest, sample = ledger.latest(HostedGame), None
    is_known = latest is not None and latest.version == version
    if params.game.name != ARENA and not (is_known and latest and latest.sample):
        with load_native(params.game) as game:
            sample = Sample.of(game) if game.matchups else None
    if sample or not is_known:
        ledger.add(HostedGame(version=version, sample=sample), version)


def match_core(ledger: Ledger, root: Path, game: str) -> None:
    """Let the core of `game`, in the workspace `root`, stand for the one that was reported, if it replays alike."""
    hosted = ledger.latest(HostedGame)
    if game == ARENA or hosted is None or (sample := hosted.sample) is None:
        return
    path, theirs = game_file(game), sample.game.core_hash
    ours, collected = (
        core_hash(read_spec(game), path.parent),
        {batch.game.core_hash for batch in ledger.batches().values()},
    )
    # Batches that this core has played keep their hash.
    if ours == theirs or ours in collected:
        return
    target = workspace_copy(root, game) if game in BUILT_IN else path
    if accept_core(path, target, sample):
        print(f"This core replays the same frames as the other hosts'. {target} now says so.", file=sys.stderr)
    elif theirs in collected:
        raise WanToFightError(
            f"This core does not replay {SAMPLE_ROWS} frames of {sample.game.name} as the other hosts' does, so they "
            "cannot fill one dataset. Use the same release of the core, ROM and game file, or another remote."
        )

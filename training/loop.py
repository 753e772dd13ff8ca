"""The one training loop. It resumes from its checkpoint to the same weights as a run that never stopped."""

import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from filelock import FileLock

from ..episodes.progress import progress
from ..episodes.stored import remove_partials
from .checkpoints import restore, state_of
from .objective import Objective
from .strategy import Strategy

Log = Callable[[int, dict[str, float]], None]
_REPORTS, _VALIDATIONS = 100, 10


def train(objective: Objective[Any], checkpoints: Path, log: Log, strategy: Strategy | None = None) -> None:
    """Run the objective's remaining steps. `checkpoints` must be a folder for these parameters and inputs alone."""
    strategy, steps = strategy or Strategy(), objective.steps
    checkpoints.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        if strategy.is_main:
            stack.enter_context(FileLock(checkpoints / "lock"))
            remove_partials(checkpoints)
        strategy.barrier()
        first, saved = restore(objective, checkpoints), time.monotonic()
        recent: dict[str, list[float]] = defaultdict(list)
        bar = stack.enter_context(progress(objective.name, steps, first, shown=strategy.is_main))
        stack.enter_context(strategy.working())
        for done in range(first + 1, steps + 1):
            for update in objective.updates(done - 1):
                recent[update.name].append(strategy.update(objective, update, done - 1))
            if _is_due(done, steps, _REPORTS):
                means = {name: fmean(values) for name, values in recent.items()}
                validation = _validate(objective, strategy) if _is_due(done, steps, _VALIDATIONS) else {}
                if strategy.is_main:
                    log(done, means | validation)
                bar.set_postfix(means, refresh=False)
                recent.clear()
            # The clocks of several processes differ, and they must all save together.
            if strategy.all_reduce(
                done == steps or time.monotonic() - saved >= 60 * strategy.config.checkpoint_minutes
            ):
                strategy.save(checkpoints, state_of(objective), done)
                saved = time.monotonic()
            bar.update()


@torch.no_grad()
def _validate(objective: Objective[Any], strategy: Strategy) -> dict[str, float]:
    """On held-out episodes, with the same draws every time."""
    if not objective.validation_batches:
        return {}
    with strategy.autocast(objective):
        losses = [
            float(objective.validation_loss(objective.rng(index, "validate", samples))) * len(samples)
            for index in range(objective.validation_batches)
            for samples in strategy.parts(objective.batch)
        ]
    return {"validation_loss": strategy.all_reduce(sum(losses)) / objective.validation_batches / objective.batch}


def _is_due(done: int, steps: int, times: int) -> bool:
    return done * times // steps > (done - 1) * times // steps

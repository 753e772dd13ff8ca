"""What stage 3 buys a finished workspace: DMD and Self-Forcing at 1, 2 and 4 steps, and the pruned decoder.

    python ops/distillation_study.py WORKSPACE [ROW ...]

Every row is scored in PyTorch on the workspace's `protocols` and the sessions of its `validation`, so run
`wantofight evaluate` and `wantofight run --until validation` first. All but the last two rows have the engine's
decoder. A stopped study carries on.
"""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from wantofight.cli.printing import print_table
from wantofight.episodes.stored import tree_hash
from wantofight.evaluation.results import figures_of
from wantofight.evaluation.samples import join_parts, read_samples
from wantofight.evaluation.scorers import PIXELS, ScorerFactory
from wantofight.evaluation.scoring import score
from wantofight.evaluation.subjects import streamer_subject
from wantofight.evaluation.suites.suite import Suite
from wantofight.flows.stages.context import Context
from wantofight.flows.stages.networks import load_codec, load_pruned_codec, load_transformer
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.stages.variants import variant_workspace
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.building import for_play
from wantofight.models.bundle import Bundle
from wantofight.models.config import SamplerConfig
from wantofight.models.streaming import Streamer
from wantofight.models.transformer import Transformer
from wantofight.models.weights import best_device
from wantofight.training.codecs.pruning import shrink_decoder

FOUR_STEPS = SamplerConfig(levels=(1.0, 0.97, 0.94, 0.9), cached_step=2)
ROLLOUT_FRAMES, ROLLOUT_COST = 65, 3
"""An update on a rollout takes about that many times as long, so Self-Forcing gets that much fewer."""
KINDS = ("contact", "knockout", "throw")
MEASURES = (
    "fidelity/ssim", "control/position_error", "combat/hits_land", "combat/false_drops", "combat/stuns",
    "combat/new_rounds", "projectile/appears", "drift/whole",
)  # fmt: skip


def context_of(workspace: Workspace) -> Context:
    return Context(workspace.root, workspace.params(), workspace.root / paths.WORK)


def rows(main: Workspace, wanted: list[str]) -> Iterator[tuple[str, Streamer]]:
    context = context_of(main)
    params, teacher = context.params, load_transformer(context, paths.TEACHER)
    engine = Streamer(load_pruned_codec(context), teacher, params.sampler)

    def student(name: str, changes: dict[str, object]) -> Transformer:
        run_stage(variant := variant_workspace(main, name, changes, ["distill"]), "distill")
        return load_transformer(context_of(variant), paths.STUDENT)

    def is_wanted(name: str) -> bool:
        return not wanted or name in wanted

    if is_wanted("teacher"):
        many = FOUR_STEPS.many_steps(params.evaluation.teacher_steps)
        yield "teacher", replace(engine, sampler=many)
    methods: dict[str, dict[str, object]] = {
        "dmd": {"distill.rollout_frames": None},
        "self-forcing": {
            "distill.rollout_frames": ROLLOUT_FRAMES,
            "distill.steps": params.distill.steps // ROLLOUT_COST,
        },
    }
    for steps in (1, 2, 4):
        sampler = FOUR_STEPS.with_steps(steps)
        if is_wanted(name := f"undistilled-{steps}"):
            yield name, replace(engine, sampler=sampler)
        for method, changes in methods.items():
            if is_wanted(name := f"{method}-{steps}"):
                trained = student(name, {"sampler": sampler.model_dump(mode="json"), **changes})
                yield name, replace(engine, transformer=trained, sampler=sampler)
    one_step = replace(engine, sampler=FOUR_STEPS.with_steps(1))
    whole = load_codec(context, paths.CODEC)
    for name, codec in {"whole-decoder": whole, "pruned-untuned": shrink_decoder(whole, params.decoder)}.items():
        if is_wanted(name):
            yield name, replace(one_step, codec=codec)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("rows", nargs="*", help="Such as teacher, dmd-2 or whole-decoder. By default all.")
    arguments, device = parser.parse_args(), best_device()
    workspace = Workspace.open(arguments.workspace)
    root, bundle = workspace.root, Bundle.open(workspace.root / paths.ENGINE)
    shards = [shard for shard in Suite(root / paths.VALIDATION).shards if shard.kind == "drift"]
    shards += [shard for shard in Suite(root / paths.PROTOCOLS).shards if shard.kind in KINDS]
    scorers = [PIXELS, *ScorerFactory(device, root / paths.WORK).reading(root / paths.READER)]
    scorers = [replace(scorer, subjects=None) for scorer in scorers if scorer.subjects != ["real"]]
    cache, table = root / paths.SCORED / tree_hash(root / paths.CODE / "evaluate"), []
    for name, streamer in rows(workspace, arguments.rows):
        subject = streamer_subject(bundle, for_play(streamer, device))
        with TemporaryDirectory() as scratch:
            join_parts(file := Path(scratch, "samples.parquet"), score(name, shards, {name: subject}, scorers, cache))
            figures = figures_of(read_samples(file)[name])
        table.append({"row": name} | {measure: figures[measure].text() for measure in MEASURES if measure in figures})
        print(table[-1], file=sys.stderr, flush=True)
    print_table(table)


if __name__ == "__main__":
    main()

"""A green pipeline can still ignore the keys, so this trains a cut-down `quick` and checks that it does not."""

import pytest

from wantofight.evaluation.stats.results import Report
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace

pytestmark = pytest.mark.slow

CUT_DOWN = (
    "recordings.minutes=4",
    "policy.steps=300",
    "playback.minutes={single: 3, both: 4, full: 4}",
    "identity.encoder=random",
    "codec.steps=250",
    "transformer.blocks=2",
    "bidirectional.steps=15",
    "causal.steps=250",
    "causal.frames=17",
    "distill.steps=2",
    "decoder.steps=30",
    "suite.traces=100",
    "engine.backend=torch",
    "suite.blows=0",
    "suite.matches=0",
    "evaluation.teacher_steps=4",
    "evaluation.speed_frames=8",
    "evaluation.video_traces=1",
)


def test_the_quick_recipe_learns_which_keys_move_which_fighter(tmp_path):
    workspace = Workspace.prepare(tmp_path, settings=CUT_DOWN)
    for stage in workspace.default_stages():
        run_stage(workspace, stage)
    student = Report.read(tmp_path / paths.SCORES).scores["student"]
    # Chance is 0.5, with a standard deviation of 0.05 on this many traces.
    assert student["swap_test"] > 0.8, student
    assert student["psnr_over_floor"] > 1, student

"""A green pipeline can still ignore keys and blows, so this trains a cut-down `quick`."""

import pytest

from wantofight.evaluation.stats.results import Report
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace

pytestmark = pytest.mark.slow

CUT_DOWN = (
    "recordings.minutes=3",
    "policy.steps=100",
    "playback.minutes={single: 1, both: 1, full: 4}",
    "identity.encoder=random",
    "codec.steps=150",
    "codec.batch=48",
    "codec.episodes=24",
    "transformer.blocks=2",
    "transformer.width=96",
    "transformer.feed_forward=192",
    "bidirectional.steps=5",
    "causal.steps=600",
    "causal.frames=17",
    "distill.steps=1",
    "engine.backend=torch",
    "suite.traces=50",
    "suite.blows=24",
    "suite.matches=0",
    "evaluation.speed_frames=8",
    "evaluation.video_traces=1",
)


def test_the_quick_recipe_learns_which_keys_move_which_fighter_and_that_a_hit_takes_health(tmp_path):
    workspace = Workspace.prepare(tmp_path, settings=CUT_DOWN)
    for stage in workspace.default_stages():
        run_stage(workspace, stage)
    student = Report.read(tmp_path / paths.SCORES).scores["student"]
    # Chance is 0.5, with a standard deviation of 0.07 on this many traces.
    assert student["swap_test"] > 0.8, student
    assert student["psnr_over_floor"] > 1, student
    # Health that never falls scores 0 on both, and health that always does scores 1.
    assert student["display/hits_land"] > 0.5 and student["display/false_drops"] < 0.8, student

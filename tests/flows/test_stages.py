import json

from wantofight.evaluation.report import Report
from wantofight.flows import paths
from wantofight.flows.entrant import Entrant
from wantofight.flows.scorecard import Scorecard
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import Workspace


def test_a_game_with_no_telemetry_collects_trains_and_gets_the_pixel_measures(tmp_path, blind_boxing, cli):
    workspace = Workspace.prepare(tmp_path / "workspace", "smoke", blind_boxing)
    for stage in workspace.stages():
        run_stage(workspace, stage)
    scores = Report.read(workspace.root / paths.SCORES).scores
    assert set(scores["student"]) == {"swap_test", "attack_swap_test", "psnr", "psnr_over_floor", "ssim"}
    scorecard = Scorecard(workspace.root, workspace.params(), Entrant.of(workspace.root / "engine", 2))
    scorecard.add_protocols()
    results = scorecard.save(tmp_path / "full")
    assert results.figures["real"]["fidelity/ssim/basic"].value == 1
    assert "no telemetry" in results.unavailable["reader"] and "no telemetry" in results.unavailable["contact"]
    stats = json.loads(cli("data", "stats", "--json", "--workspace", workspace.root))
    assert {(row["contact_share"], row["hits"], row["side_swaps"], row["kos"]) for row in stats["play"]} == {
        (None,) * 4
    }
    assert any("no telemetry" in warning for warning in stats["warnings"])

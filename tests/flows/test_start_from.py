import shutil

import pytest

import wantofight
from wantofight.episodes.stored import remove
from wantofight.flows.stages.fingerprints import stage_fingerprints
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.stages.start_engine import prepare_start
from wantofight.flows.workspace.workspace import Workspace
from wantofight.models.bundle import Bundle

pytestmark = pytest.mark.slow


def test_training_starts_from_an_engine_with_its_codec_until_that_is_unset(smoke, smoke_copy, tmp_path):
    root = smoke[0]
    source = shutil.copytree(root / "engine", tmp_path / "theirs")
    wrong = Workspace.prepare(smoke_copy(), settings=["seed=5", f"start_from={source}", "transformer.blocks=3"])
    with pytest.raises(wantofight.WanToFightError, match=r"its shape: --set 'transformer.blocks=2'$"):
        prepare_start(wrong)
    workspace = Workspace.prepare(wrong.root, settings=["transformer.blocks=2"])
    usual = stage_fingerprints(workspace.root, workspace.params())
    prepare_start(workspace)
    remove(source)
    prepare_start(workspace)
    started = stage_fingerprints(workspace.root, workspace.params())
    assert {name for name in usual if usual[name] != started[name]} == {"codec", "identities"}
    stages = {"identities": "identities", "codec": "codec", "bidirectional": "transformer"}
    for stage, file in stages.items():
        remove(output := workspace.root / f"artifacts/{stage}.safetensors")
        run_stage(workspace, stage)
        assert output.read_bytes() == Bundle.open(root / "engine").read_weights(f"{file}.safetensors")
    prepare_start(Workspace.prepare(workspace.root, settings=["start_from=null"]))
    assert stage_fingerprints(workspace.root, workspace.params()) == usual
    assert not list((workspace.root / "warm_start").iterdir())

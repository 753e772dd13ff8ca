import pytest

import wantofight
from wantofight.flows.stages.variants import read_variants
from wantofight.flows.workspace.workspace import Workspace


@pytest.fixture
def root(tmp_path):
    return Workspace.prepare(tmp_path, "smoke").root


@pytest.mark.parametrize(
    ("variants", "cause"),
    [
        (["unknown"], "is no variant"),
        (["../up:causal.steps=1"], "is no variant"),
        (["mine:causal.steps=1", "mine:folder"], "is no variant"),
        (["mine:causal.stepz=1"], "unknown parameter"),
        (["mine:causal.steps=6"], "own values"),
        (["mine:codec.steps=1"], "another workspace"),
    ],
)
def test_a_bad_variant_is_refused_before_any_training(root, variants, cause):
    with pytest.raises(wantofight.WanToFightError, match=cause):
        read_variants(Workspace(root), variants, [0])

"""What is pulled from DVC's cache is a read-only link. Root could write to one, so these look at the modes."""

import os
import stat
from zipfile import ZipFile

from wantofight.flows.stages.runner import RENDER_FILE, run_stage
from wantofight.flows.stages.variants import RETRAINED, variant_workspace
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace
from wantofight.training.latents import LatentIndex


def test_an_ablation_copies_inputs_that_are_read_only(tmp_path):
    main = Workspace.prepare(tmp_path, "smoke")
    LatentIndex(folder="work/latents/0", episodes=()).write(tmp_path / paths.LATENTS)
    for name in {name for stage in RETRAINED for name in main.stage(stage)["deps"]}:
        path = tmp_path / name if "." in name else tmp_path / name / "file"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        path.chmod(0o444)
    for _ in range(2):
        copy = variant_workspace(main, "variant", []).root / paths.CAST / "file"
        assert copy.stat().st_mode & stat.S_IWUSR
    assert not (tmp_path / paths.CAST / "file").stat().st_mode & stat.S_IWUSR


def test_a_render_replaces_a_link_and_leaves_the_cache_alone(tmp_path):
    trainer = Workspace.prepare(root := tmp_path / "trainer", "smoke", settings=["operations.role=trainer"])
    for folder in (paths.CODE, paths.CAST):
        (root / folder).mkdir(parents=True)
    (root / paths.CODE / "cast").touch()
    (cached := tmp_path / "cached").write_text("old")
    cached.chmod(0o444)
    os.link(cached, root / paths.CAST / "file")
    trainer.work_folder("cast").mkdir(parents=True)
    with ZipFile(trainer.work_folder("cast") / RENDER_FILE, "w") as archive:
        archive.writestr(f"{paths.CAST.as_posix()}/file", "new")
    run_stage(trainer, "cast")
    assert ((root / paths.CAST / "file").read_text(), cached.read_text()) == ("new", "old")

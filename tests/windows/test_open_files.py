"""Windows neither deletes nor replaces a file that is open or mapped."""

import mmap
import shutil

import numpy as np
import pytest

from wantofight import Engine
from wantofight.episodes.stored import remove
from wantofight.flows.tracking.engines import SHIPPED
from wantofight.policy.sampler import Sampler


def test_this_system_refuses_to_delete_a_mapped_file(tmp_path):
    """Otherwise the next test could not fail."""
    (path := tmp_path / "file").write_bytes(b"weights")
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    with mapped, pytest.raises(PermissionError):
        remove(path)


@pytest.mark.parametrize("backend", ["onnx", "torch"])
def test_an_engine_plays_on_after_its_folder_is_deleted(tmp_path, backend, random_keys):
    """`retrain` deletes its copy of the champion, and `run` replaces the engine that `play` serves."""
    folder = shutil.copytree(SHIPPED, tmp_path / "engine")
    engine, policy = Engine.load(folder, backend=backend), Sampler.load(folder / "policy.safetensors")
    before = engine.start(engine.starts[0]).step(random_keys(8))
    remove(folder)
    assert np.array_equal(engine.start(engine.starts[0]).step(random_keys(8)), before)
    assert policy.sample(1, 8, 0).shape == (1, 8, 8)

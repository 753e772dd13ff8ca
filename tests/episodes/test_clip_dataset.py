import pickle

import numpy as np
import pytest
from torch.utils.data import DataLoader

from wantofight import ClipDataset, WanToFightError
from wantofight.episodes.dataset import BATCHES, Manifest, seal_batch
from wantofight.flows.data.ledger import Ledger
from wantofight.flows.data.orders import recipe_of
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.workspace import Workspace


@pytest.fixture
def data(tmp_path, record, random_keys):
    """Two versions. The second adds an episode with a gap, and one that was not played in lockstep."""
    workspace, old, new = Workspace.prepare(tmp_path, "smoke"), tmp_path / BATCHES / "old", tmp_path / BATCHES / "new"
    first = record(old / "0", random_keys(16))
    held_out = record(old / "1", random_keys(10, seed=1), seed=1, split="validation")
    for name, change in {"gap": {"gaps": (10,)}, "window": {"start_state": ""}}.items():
        record(new / name, random_keys(19), seed=2).header.model_copy(update=change).write(new / name / "episode.json")
    for batch in (old, new):
        seal_batch(batch, "playback")
    for manifest in (Manifest.of([old]), Manifest.of([old, new])):
        Ledger(tmp_path).add_version(manifest, recipe_of(workspace.params()))
    manifest.write(tmp_path / paths.DATASET)
    return first, held_out, Manifest.of([old]).version


def test_a_clip_s_keys_give_its_frames_in_the_real_game(tmp_path, data, arena):
    first, _, version = data
    clips = pickle.loads(pickle.dumps(ClipDataset(tmp_path, 9, version=version[:6], stride=8)))
    (batch,) = DataLoader(clips, 2)
    keys, truth = batch["keys"].flatten(0, 1).numpy(), batch["frames"].numpy()
    assert np.array_equal(arena.render(first.start_state, keys), np.concatenate([truth[0], truth[1, 1:]]))
    assert tuple(clips.characters[place] for place in batch["characters"][0]) == first.header.identities
    assert clips.version == version


def test_clips_keep_to_their_version_and_split_and_span_no_gap(tmp_path, data):
    _, held_out, version = data
    assert len(ClipDataset(tmp_path, 9, version=version)) == 9
    clips, gap = ClipDataset(tmp_path, 9), Manifest.read(tmp_path / paths.DATASET).episodes(tmp_path)[2]
    assert np.array_equal([clip["frames"] for clip in clips][9:], [gap.frames(at, at + 9) for at in (0, 1, 10, 11)])
    validation = ClipDataset(tmp_path, 9, "validation")
    assert len(validation) == 3 and np.array_equal(validation[-1]["frames"], held_out.frames(2))


def test_bad_arguments_are_named(tmp_path, data):
    faults = {"A split is": {"split": "test"}, "whole numbers": {"stride": 0}, "No train episode": {"frames": 99}}
    for cause, options in (faults | {"0 dataset versions": {"version": "zz"}}).items():
        with pytest.raises(WanToFightError, match=cause):
            ClipDataset(tmp_path, **options)

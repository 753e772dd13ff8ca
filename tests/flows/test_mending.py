"""`collect --faults`, on a workspace that only collects."""

import json

import numpy as np
import pytest

from wantofight.episodes.dataset import batch_episodes, finished_batches
from wantofight.episodes.keys import Key
from wantofight.evaluation.search.faults import Fault, Faults
from wantofight.flows.data.ledger import Ledger


@pytest.fixture
def found(arena, random_keys):
    """Two faults from the middle of a fight, in each of which one chord is held."""
    faults = []
    for seed, chord in enumerate([(Key.LIGHT_PUNCH, Key.HEAVY_KICK), (Key.CROUCH, Key.HEAVY_PUNCH)]):
        arena.render(arena.reset(seed).state, random_keys(40, seed=seed))
        keys = np.zeros((16, 2, 8), bool)
        keys[2:9, seed, chord] = True
        faults.append(Fault.of("move", seed, arena.reset(state=arena.save_state()), keys, is_cut=True))
    return Faults(game=arena.info, seed=0, trials=2, minutes=1, judges_health=True, faults=tuple(faults))


@pytest.fixture
def collect(tmp_path, cli, monkeypatch):
    # A batch's seed is the hash of its name.
    monkeypatch.setattr("wantofight.flows.hosts.supply.new_label", lambda: "seeded")
    cli("init", "--profile", "smoke", "--workspace", root := tmp_path / "workspace")

    def run(found, **options):
        found.write(file := tmp_path / "faults.json")
        return cli("collect", "--faults", file, "--hours", 0.011, "--workspace", root, "--json", **options)

    return run


def test_each_fault_is_played_and_then_its_neighbours_as_a_batch_with_its_own_source(collect, found, tmp_path):
    version, root = json.loads(collect(found))["dataset_version"], tmp_path / "workspace"
    (batch,) = finished_batches(root)
    assert [entry.name for entry in Ledger(root).version(version).manifest.batches] == [batch.name]
    assert batch.name.endswith("seeded-faults-000")
    episodes = batch_episodes(batch)
    assert len(episodes) == 4 and {episode.header.sources for episode in episodes} == {("search", "search")}
    for number, (episode, fault) in enumerate(zip(episodes, found.faults * 2, strict=True)):
        keys = episode.keys()
        assert episode.start_state == fault.state and np.array_equal(keys[:16], fault.pressed) == (number < 2)
        keys[..., [Key.LEFT, Key.RIGHT]] = False
        assert np.array_equal(np.unique(keys, axis=0), np.unique(fault.pressed, axis=0))
        assert len(set(np.diff(np.flatnonzero(np.diff(keys.any(axis=(1, 2))))))) > 5


def test_faults_that_cannot_be_played_are_refused_and_leave_no_order(collect, found, tmp_path):
    def with_fault(**changes):
        return {"faults": (found.faults[0].model_copy(update=changes),)}

    for changes, cause in [
        ({"faults": ()}, "no faults"),
        ({"game": found.game.model_copy(update={"variant": "street"})}, "another game"),
        (with_fault(rows="a"), "damaged"),
        (with_fault(start_state="AAAA"), "state"),
    ]:
        assert cause in collect(found.model_copy(update=changes), fails=True)
    assert not list(tmp_path.glob("workspace/data/orders/*"))

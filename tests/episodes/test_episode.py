import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from wantofight import WanToFightError, open_game
from wantofight.episodes.dataset import BATCHES, Manifest, finished_batches, seal_batch
from wantofight.episodes.episode import Episode, write_episode
from wantofight.episodes.frames import resize


@pytest.mark.parametrize("rows", [7, 8, 9, 16])
def test_steps_written_in_groups_are_the_same_table(tmp_path, record, random_keys, monkeypatch, rows):
    whole = record(tmp_path / "whole/one", random_keys(rows))
    monkeypatch.setattr("wantofight.episodes.episode._GROUP_STEPS", 8)
    grouped = record(tmp_path / "grouped/one", random_keys(rows))
    assert pq.read_table(grouped.folder / "steps.parquet") == pq.read_table(whole.folder / "steps.parquet")
    assert grouped.header.frames == rows + 1


def test_any_window_equals_that_part_of_the_whole(tmp_path, record):
    episode, random = record(tmp_path / "one", rows=100), np.random.default_rng(0)
    whole = episode.frames()
    assert whole.shape == (101, 48, 64, 3)
    for start, stop in (np.sort(random.choice(102, 2, replace=False)) for _ in range(30)):
        assert np.array_equal(episode.frames(start, stop), whole[start:stop])
    assert np.array_equal(episode.frames(5, 6, (32, 24))[0], resize(whole[5], (32, 24)))


def test_keys_come_back_as_they_went_in(tmp_path, record, random_keys):
    keys = record(tmp_path / "one", random_keys(40)).keys()
    assert keys.dtype == bool
    assert np.array_equal(keys, random_keys(40))


@pytest.mark.parametrize("name", ["frames.parquet", "steps.parquet", "episode.json"])
@pytest.mark.parametrize("harm", ["cut", "flipped", "deleted"])
def test_a_damaged_episode_is_named(tmp_path, record, name, harm):
    batch = tmp_path / BATCHES / "batch"
    path = record(batch / "one").folder / name
    seal_batch(batch, "bots")
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data[:100] if harm == "cut" else data)
    if harm == "deleted":
        path.unlink()
    with pytest.raises(WanToFightError, match=f"one is damaged: {name}"):
        (episode,) = Manifest.of([batch]).episodes(tmp_path)
        episode.keys(), episode.frames()


def test_a_newer_format_asks_for_an_upgrade(tmp_path, record):
    path = record(tmp_path / "one").folder / "episode.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(WanToFightError, match="format 99, newer than this release"):
        Episode(path.parent).keys()


def test_an_interrupted_episode_never_appears(tmp_path, arena, random_keys):
    def steps():
        for row in random_keys(40):
            yield row, arena.step(row), arena.telemetry
        assert not (tmp_path / "one").exists()
        raise KeyboardInterrupt

    start = arena.reset()
    with pytest.raises(KeyboardInterrupt):
        write_episode(tmp_path / "one", arena.info, start, arena.telemetry, steps(), sources=(), curriculum="full")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_loses_no_finished_episode(tmp_path, record, fill_disk):
    frames = record(tmp_path / "one").frames()
    fill_disk(1)
    with pytest.raises(OSError, match="No space"):
        record(tmp_path / "two")
    assert [path.name for path in tmp_path.iterdir()] == ["one"]
    assert np.array_equal(Episode(tmp_path / "one").frames(), frames)


@pytest.mark.parametrize(("game", "size", "mixed"), [("boxing", (64, 48), "games"), ("arena", (32, 24), "sizes")])
def test_a_mixed_dataset_is_refused(tmp_path, record, game, size, mixed):
    record(tmp_path / BATCHES / "first" / "one")
    with open_game(game, size) as other:
        record(tmp_path / BATCHES / "second" / "two", game=other)
    for name in ("first", "second"):
        seal_batch(tmp_path / BATCHES / name, "bots")
    with pytest.raises(WanToFightError, match=f"mixes {mixed}.*one.*two"):
        Manifest.of(finished_batches(tmp_path)).episodes(tmp_path)


def test_the_dataset_version_follows_the_contents_and_not_the_place(tmp_path, record):
    def version(place, seed):
        record(tmp_path / place / "batch" / "one", seed=seed)
        seal_batch(tmp_path / place / "batch", "bots")
        return Manifest.of([tmp_path / place / "batch"]).version

    assert version("here", 0) == version("there", 0) != version("other", 1)

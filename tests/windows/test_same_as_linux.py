"""The installed commands on Windows, against what Linux made."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from wantofight.episodes.dataset import BATCHES, batch_episodes, finished_batches
from wantofight.episodes.stored import remove
from wantofight.flows.data.ledger import Ledger
from wantofight.flows.hosts.emulator import game_code
from wantofight.flows.workspace.workspace import Workspace

GAMES = ("arena", "boxing")


@pytest.mark.parametrize("game", GAMES)
def test_verify_passes(command, game, tmp_path):
    checks = json.loads(command("verify", "--game", game, "--json", "--workspace", tmp_path))
    assert len(checks) >= 6 and all(check["passed"] for check in checks)


@pytest.mark.parametrize("game", GAMES)
def test_an_episode_has_linux_s_frames_and_keys_from_the_same_seed(from_linux, game, tmp_path):
    runpy.run_path(Path(__file__).with_name("from_linux.py"))["play_seeded"](tmp_path, game)
    here, there = (
        [episode for batch in finished_batches(root) for episode in batch_episodes(batch)]
        for root in (tmp_path, from_linux / game / "seeded")
    )
    assert len(here) == len(there) == 15
    for ours, theirs in zip(here, there, strict=True):
        assert np.array_equal(ours.keys(), theirs.keys()) and np.array_equal(ours.frames(), theirs.frames())
        assert (ours.header.game.core_hash == theirs.header.game.core_hash) == (game == "arena")


@pytest.mark.parametrize("game", GAMES)
def test_collect_adds_to_the_dataset_of_a_linux_host_and_a_batch_can_be_deleted(from_linux, command, game, tmp_path):
    share, place = shutil.copytree(from_linux / game / "share", tmp_path / "share"), ("--workspace", tmp_path / "host")
    command("init", "--role=emulator", "--profile=smoke", f"--game={game}", f"--remote={share}", *place)
    version = json.loads(command("collect", "--hours=0.003", "--json", *place))["dataset_version"]
    command("data", "fetch", version, *place)
    manifest = Ledger(root := tmp_path / "host").version(version).manifest
    assert len(manifest.batches) == 2 and len({episode.header.game for episode in manifest.episodes(root)}) == 1
    # Otherwise a worker here would refuse the orders of a machine with Linux.
    assert game_code(Workspace(root)) == (from_linux / game / "code.txt").read_text()
    for entry in manifest.batches:
        with pytest.raises(PermissionError):
            shutil.rmtree(root / BATCHES / entry.name)
        remove(root / BATCHES / entry.name)
    assert not finished_batches(root)


def test_generate_draws_linux_s_frames(from_linux, command, tmp_path):
    command("generate", "--engine=shipped", "--keys", from_linux / "keys.csv", "--out", tmp_path / "frames.npy")
    here, there = (np.load(path).astype(int) for path in (tmp_path / "frames.npy", from_linux / "generated.npy"))
    assert here.shape == there.shape == (65, 96, 128, 3)
    # Another compiler may round a sum differently.
    assert np.abs(here - there).max() <= 1

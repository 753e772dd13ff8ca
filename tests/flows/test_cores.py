"""Hosts whose cores are different files. `make test-windows` has the same with Stella built for each system."""

import json
import shutil

import pytest

from wantofight import open_game
from wantofight.collectors.game_file import game_file, read_spec
from wantofight.collectors.rollouts.probes import game_identity
from wantofight.episodes.stored import file_hash
from wantofight.flows.data.batches import fetch
from wantofight.flows.data.ledger import Ledger, Version
from wantofight.flows.data.remote import Remote
from wantofight.flows.workspace.workspace import Workspace

CORE = read_spec("boxing").files(game_file("boxing").parent)[0]


@pytest.fixture
def other_build(tmp_path):
    """The same code in a file of another hash."""
    (path := tmp_path / CORE.name).write_bytes(CORE.read_bytes() + b"another build")
    return path


@pytest.fixture
def host(tmp_path, cli):
    def join(name, game, *options, fails=False):
        place = ["--role", "emulator", "--profile", "smoke", "--remote", tmp_path / "share"]
        said = cli("init", "--workspace", tmp_path / name, "--game", game, *place, *options, fails=fails)
        if fails:
            return said
        cli("collect", "--hours", 0.002, "--workspace", tmp_path / name)
        return Workspace(tmp_path / name)

    return join


@pytest.mark.slow
def test_a_build_that_replays_alike_fills_the_same_dataset_and_reads_the_other_s_starts(
    tmp_path, host, other_build, boxing_file, cli
):
    with open_game("boxing") as game:
        (tmp_path / "start.state").write_bytes(game.reset(0).state)
    starts = [{"players": ["white", "black"], "state": "start.state"}]
    first = host("first", shutil.copy(boxing_file(starts=starts), tmp_path / "first.yaml"))
    second = host("second", boxing_file(starts=starts, core=str(other_build)))
    assert read_spec(second.params().game.name).equal_cores == {file_hash(other_build): file_hash(CORE)}
    assert game_identity(first.params().game.name) == game_identity(second.params().game.name)
    manifest = Ledger(second.root).latest(Version).manifest
    fetch(Remote.of(second.root), (entry.name for entry in manifest.batches))
    assert len(manifest.batches) == 2 and len(manifest.episodes(second.root)) == 4
    assert all(check["passed"] for check in json.loads(cli("verify", "--json", "--workspace", second.root)))


@pytest.mark.slow
def test_a_build_that_draws_differently_is_refused_and_its_game_file_is_left(host, other_build, monkeypatch):
    from wantofight.collectors.libretro.core import Core

    host("first", "boxing")
    frame = Core.frame
    monkeypatch.setattr(Core, "frame", lambda core: frame(core) ^ 1)
    assert "does not replay 900 frames" in host("second", "boxing", "--core", other_build, fails=True)
    assert not read_spec(str(other_build.parent / "second/games/boxing.yaml")).equal_cores

"""Dataset versions between workspaces that share only a remote: a folder, or S3 on a local server."""

import json
import os
from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer

from wantofight import WanToFightError
from wantofight.episodes.dataset import BATCHES, Manifest, seal_batch
from wantofight.episodes.stored import remove, tree_hash
from wantofight.flows.data.current import current_dataset
from wantofight.flows.data.ledger import Ledger
from wantofight.flows.data.orders import hourly_orders
from wantofight.flows.data.remote import Remote
from wantofight.flows.hosts.backup import Backup, trainer_states
from wantofight.flows.hosts.emulator import fill_orders
from wantofight.flows.hosts.supply import collect_hours
from wantofight.flows.stages.runner import run_stage
from wantofight.flows.workspace import paths
from wantofight.flows.workspace.environment import configure, password_for
from wantofight.flows.workspace.workspace import Workspace


@pytest.fixture
def s3(monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    values = {"ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}", "EC2_METADATA_DISABLED": "true"}
    for name, value in (values | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "hush-hush"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    boto3.client("s3", region_name="us-east-1").create_bucket(Bucket="fights")
    yield "s3://fights/arena"
    server.stop()


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "a share")


@pytest.fixture
def join(tmp_path, cli):
    def make(name, remote, *options):
        cli("init", "--profile", "smoke", "--remote", remote, "--workspace", tmp_path / name, *options)
        return Workspace(tmp_path / name)

    return make


@pytest.fixture
def data(cli):
    return lambda workspace, *words: json.loads(cli("data", *words, "--json", "--workspace", workspace.root))


def stages(workspace, *names):
    for name in names:
        run_stage(workspace, name)


def collected(cli, workspace):
    return json.loads(cli("collect", "--hours", 0.003, "--json", "--workspace", workspace.root))["dataset_version"]


def objects(workspace):
    remote = Remote.of(workspace.root)
    found = remote.files.fs.find(remote.files.join(remote.files.parent(remote.base), "files"))
    return {path: (info := remote.files.fs.info(path)).get("mtime") or info["LastModified"] for path in found}


@pytest.mark.parametrize("kind", ["folder", "s3"])
@pytest.mark.slow
def test_a_version_is_published_and_a_blank_workspace_trains_on_it(kind, request, join, cli, data):
    remote = request.getfixturevalue(kind)
    first, host = join("first", remote), join("host", remote, "--role", "emulator")
    stages(first, "code", "recordings", "policy", "playback")
    cli("data", "push", "--workspace", first.root)
    before, version = objects(first), collected(cli, host)
    assert [row["version"] for row in data(first, "versions")] == [current_dataset(first).version, version]
    (added,) = data(first, "diff", current_dataset(first).version[:8], version)
    # Three files an episode, batch.json and DVC's listing. Nothing older was sent again.
    assert len(objects(first)) == len(before) + 3 * added["episodes"] + 2
    assert objects(first).items() > before.items()
    collected(cli, host)

    blank = join("blank", remote)
    cli("data", "fetch", version, "--workspace", blank.root)
    stages(blank, "code", "cast", "identities", "backbone", "recordings", "policy", "playback")
    stages(blank, "pin", "codec", "latents", "bidirectional")
    assert Manifest.read(blank.root / paths.DATASET).version == version
    assert {row["p1_source"] for row in data(blank, "sql", "from episodes where batch like 'collected%'")} == {"policy"}
    assert len([row for row in data(blank, "batches") if not row["here"]]) == 1
    assert not any(b"hush-hush" in path.read_bytes() for path in blank.root.rglob("*") if path.is_file())


def test_the_latest_version_holds_two_collections_that_end_together(join, folder, cli, data, monkeypatch):
    slow, quick = (join(name, folder, "--role", "emulator") for name in ("slow", "quick"))
    advance = Ledger.advance

    def overtaken(ledger, recipe):
        monkeypatch.setattr(Ledger, "advance", advance)
        collected(cli, quick)
        return advance(ledger, recipe)

    monkeypatch.setattr(Ledger, "advance", overtaken)
    version = collected(cli, slow)
    assert [row["in_latest"] for row in data(quick, "batches")] == [True, True]
    assert data(quick, "versions")[-1]["version"] == version


def test_of_two_hosts_that_played_one_batch_differently_the_second_takes_the_first_s(join, folder, cli, data):
    first, second = (join(name, folder, "--role", "emulator") for name in ("first", "second"))
    (order,) = hourly_orders(first.root, first.params(), 0.003, "twice")
    order.model_copy(update={"seed": 1}).fill(second.root, second.params())
    fill_orders(first, [order])
    cli("data", "fetch", version := collected(cli, second), "--workspace", first.root)
    assert Ledger(first.root).version(version).manifest.episodes(first.root)
    assert Ledger(second.root).batches()[order.batch] == Ledger(first.root).batches()[order.batch]
    assert not order.is_filled(second.root)


def test_a_retired_batch_leaves_new_versions_and_is_not_deleted(join, folder, cli, data):
    host, other = join("host", folder, "--role", "emulator"), join("other", folder)
    old, both = collected(cli, host), collected(cli, host)
    (bad,) = (row["batch"] for row in data(other, "diff", old, both))
    assert f"version {old}" in cli("data", "retire", bad, "--reason", "a stuck key", "--workspace", other.root)
    assert {row["batch"]: row["retired"] for row in data(host, "batches") if not row["in_latest"]} == {
        bad: "a stuck key"
    }
    cli("data", "fetch", both, "--workspace", other.root)
    assert tree_hash(other.root / BATCHES / bad) == tree_hash(host.root / BATCHES / bad)
    assert f"version {both}" in cli("data", "retire", bad, "--undo", "--workspace", host.root)
    assert "no batch 'nothing'" in cli("data", "retire", "nothing", "--workspace", host.root, fails=True)


def test_the_pipeline_s_own_batch_is_played_again_from_other_seeds_when_retired(join, folder, cli):
    workspace = join("own", folder)
    stages(workspace, "code", "recordings")
    before = current_dataset(workspace)
    cli("data", "retire", before.batches[0].name, "--workspace", workspace.root)
    stages(workspace, "recordings")
    old, new = (
        {episode.start_state for episode in one.episodes(workspace.root)}
        for one in (before, current_dataset(workspace))
    )
    assert new and not old & new


def test_a_recording_is_published_like_any_batch(join, folder, cli, data, record):
    host, trainer = join("host", folder, "--role", "emulator"), join("trainer", folder, "--role", "trainer")
    record(host.root / BATCHES / "recorded-1" / "recorded-1")
    seal_batch(host.root / BATCHES / "recorded-1", "recorded")
    assert [cli("data", "push", "--workspace", host.root) for _ in range(2)] == [
        f"Published batches: {n}\n" for n in (1, 0)
    ]
    assert [(row["kind"], row["here"]) for row in data(trainer, "batches")] == [("recorded", False)]


def test_no_two_orders_share_a_seed_and_they_add_up(tmp_path, smoke_params):
    orders = [order for label in "ab" for order in hourly_orders(tmp_path, smoke_params(), 40.5, label, 3)]
    assert len({order.seed for order in orders}) == len(orders) == 82
    assert sum(order.bots.minutes for order in orders) == pytest.approx(2 * 40.5 * 60)


def test_an_unmounted_share_is_not_filled_and_the_next_run_publishes(join, folder, cli, data):
    host = join("host", folder, "--role", "emulator")
    orders = hourly_orders(host.root, host.params(), 0.003, "a")
    orders[0].write(host.root / "data/orders" / f"{orders[0].batch}.json")
    orders[0].fill(host.root, host.params())
    away = Path(folder).rename(f"{folder}-away")
    Path(folder).mkdir()
    assert "Check that it is mounted" in cli("data", "push", "--workspace", host.root, fails=True)
    Path(folder).rmdir()
    away.rename(folder)
    fill_orders(host, [])
    assert [row["batch"] for row in data(join("other", folder), "batches")] == [orders[0].batch]


def test_what_a_kill_cut_short_is_mended(join, folder, cli, data):
    host, other = join("host", folder, "--role", "emulator"), join("other", folder)
    version = collected(cli, host)
    cli("data", "fetch", version, "--workspace", other.root)
    (batch,) = (other.root / BATCHES).glob("collected-*/")
    remove(next(batch.glob("*/")))
    batch.with_name(f".{batch.name}.fetching").touch()
    (other.root / ".dvc/tmp/rwlock").write_text("")
    (other.root / "dvc.lock").write_text("schema: '2.0'\nstages:\n  code:\n    cmd: [")
    cli("init", "--workspace", other.root)
    cli("data", "fetch", version, "--workspace", other.root)
    assert tree_hash(batch) == tree_hash(host.root / BATCHES / batch.name)


def test_a_password_in_an_address_is_refused_and_not_shown(tmp_path, cli, monkeypatch):
    errors = cli("init", "--remote", "ssh://me:hush@127.0.0.1/data", "--workspace", tmp_path / "new", fails=True)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hush@127.0.0.1:9")
    errors += cli("engines", "--workspace", tmp_path / "new", fails=True)
    assert "password in the environment" in errors and "MLFLOW_TRACKING_PASSWORD" in errors and "hush" not in errors
    assert not (tmp_path / "new").exists()


def test_commands_find_the_password_of_ui_s_mlflow_and_send_it_to_no_other(tmp_path, monkeypatch):
    password = password_for("mlflow", 5999).read_text()
    for address, expected in {"127.0.0.1:5999": password, "127.0.0.1:5998": None, "example.org:5999": None}.items():
        monkeypatch.setattr(os, "environ", {name: os.environ[name] for name in ("XDG_STATE_HOME", "PATH")})
        os.environ["MLFLOW_TRACKING_URI"] = f"http://{address}"
        configure(tmp_path)
        assert os.environ.get("MLFLOW_TRACKING_PASSWORD") == expected


def test_a_fetched_version_holds_only_until_new_data_comes(join, folder, cli):
    host, blank = (join(name, folder, "--role", "emulator") for name in ("host", "blank"))
    cli("data", "fetch", version := collected(cli, host), "--workspace", blank.root)
    assert blank.params().dataset.version == version
    assert collected(cli, blank) != version and blank.params().dataset.version is None
    Ledger(host.root).version(version).manifest.write(host.root / paths.DATASET)
    assert "--set dataset.version" in cli("data", "fetch", version, "--workspace", host.root)
    assert host.params().dataset.version is None
    hold = "--set", f"dataset.version={version}", "--workspace", host.root
    assert "new data would join nothing" in cli("collect", "--hours", 1, *hold, fails=True)


def test_a_collection_that_is_tried_again_gives_its_own_version(join, folder):
    host = join("host", folder, "--role", "emulator")
    first, second, again = (collect_hours(host, 0.003, label, on_hosts=False) for label in "aba")
    assert again == first != second


def test_trainers_on_one_remote_keep_their_own_state_and_none_names_a_command(join, folder, cli, tmp_path):
    cluster = (
        "--set",
        "cluster={}".format(
            json.dumps(join("one", folder).params().cluster.model_dump() | {"processes": 1, "launcher": ["false"]})
        ),
    )
    trainers = Workspace(tmp_path / "one"), join("two", folder, "--set", "seed=5", *cluster)
    for workspace in trainers:
        (workspace.root / paths.LOCK).write_text(f"schema: '2.0'\nstages: {{}}\n# {workspace.root.name}\n")
        (workspace.root / paths.CODEC).parent.mkdir()
        (workspace.root / paths.CODEC).touch()
        backup = Backup(workspace, workspace.params(), Remote.of(workspace.root))
        assert not backup.restore()
        backup.after("cast", workspace.root, ran=False)
    states = trainer_states(remote := Remote.of(trainers[0].root)).values()
    assert {state.lock.split()[-1] for state in states} == {"one", "two"}
    cli("init", "--remote", folder, "--workspace", tmp_path / "blank")
    assert ((params := Workspace(tmp_path / "blank").params()).seed, params.cluster.launcher) == (5, ())
    with pytest.raises(WanToFightError, match="would lie outside"):
        remote.get("work", ["../dvc.yaml"], tmp_path / "blank/work")


def test_a_remote_holds_one_game(join, folder, cli, tmp_path):
    collected(cli, join("host", folder, "--role", "emulator"))
    errors = cli("init", "--game", "boxing", "--remote", folder, "--workspace", tmp_path / "other", fails=True)
    assert "That remote holds arena" in errors and not (tmp_path / "other").exists()

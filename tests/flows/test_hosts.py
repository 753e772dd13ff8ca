import os
import socket
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from wantofight.flows.workspace.environment import configure


class OneRun:
    """As much of Prefect's client as these tests use."""

    def __init__(self, run):
        self.run = run

    def read_flow_runs(self, **_):
        return [self.run]

    def read_flow_run(self, _):
        return self.run

    def update_flow_run_labels(self, _, labels):
        self.run.labels |= labels

    def update_flow_run(self, _, name):
        self.run.name = name

    def set_flow_run_state(self, _, state, force=False):
        self.run.state = state


@pytest.fixture(autouse=True)
def configured(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    configure(tmp_path)


@pytest.mark.parametrize(
    ("before", "after"), [("Running", "Cancelling"), ("AwaitingRetry", "Cancelled"), ("Completed", "Completed")]
)
def test_cancelling_waits_for_a_worker_only_where_there_is_one(before, after):
    from prefect import states

    from wantofight.flows.hosts.dispatch import cancel

    cancel(OneRun(run := SimpleNamespace(id=1, state=getattr(states, before)())), [1])
    assert run.state.name == after


@pytest.mark.parametrize(("taken_over", "expected"), [(False, "AwaitingRetry"), (True, "Pending")])
def test_a_restarted_worker_queues_its_run_again_unless_another_has_it(taken_over, expected, monkeypatch):
    from prefect.states import Pending, Running

    from wantofight.flows import worker
    from wantofight.flows.hosts import dispatch

    client = OneRun(run := SimpleNamespace(id=1, run_count=1, state=Running(), labels={dispatch.WORKER_LABEL: "own"}))
    monkeypatch.setattr(worker, "server", lambda: nullcontext(client))
    monkeypatch.setattr(worker, "hosts_online", lambda *_: 1)
    if taken_over:
        # The other worker signs a run only some time after it has made it Pending.
        dispatch.requeue(client, run)
        run.state = Pending()
    worker._take_up_again("wantofight", "emulator", ["own"])
    assert run.state.name == expected


def test_a_cancelled_batch_goes_on_when_its_collection_is_tried_again(monkeypatch):
    from prefect.states import Cancelled

    from wantofight.flows.hosts import dispatch

    client = OneRun(run := SimpleNamespace(id=1, run_count=1, state=Cancelled(), labels={}))
    monkeypatch.setattr(dispatch, "server", lambda: nullcontext(client))
    monkeypatch.setattr(dispatch, "run_deployment", lambda *_, **__: run)
    dispatch.submit("wantofight", "batch", {}, "label")
    assert run.state.name == "AwaitingRetry"


@pytest.mark.parametrize(("before", "after"), [("Running", "Running"), ("Scheduled", "Cancelled")])
def test_a_suspended_collection_stops_at_once_and_holds_back_the_batches_not_begun(before, after, monkeypatch):
    from prefect import states
    from prefect._flow_run_suspension import FlowRunSuspensionRequest
    from prefect.exceptions import Pause

    from wantofight.flows.hosts import dispatch

    client = OneRun(run := SimpleNamespace(id=1, state=getattr(states, before)()))
    (request := FlowRunSuspensionRequest()).mark_requested(states.Suspended())
    assert "flow_run_suspension_request" in dispatch.FlowRunContext.model_fields
    monkeypatch.setattr(dispatch.FlowRunContext, "get", lambda: SimpleNamespace(flow_run_suspension_request=request))
    monkeypatch.setattr(dispatch, "server", lambda: nullcontext(client))
    with pytest.raises(Pause):
        dispatch.follow([1])
    assert run.state.name == after


@pytest.mark.parametrize(("status", "waits"), [(503, True), (502, True), (404, False)])
def test_a_run_is_followed_through_a_spell_in_which_the_server_is_too_busy(status, waits, monkeypatch):
    import httpx
    from prefect.states import Completed

    from wantofight.flows.hosts import dispatch

    answers = [SimpleNamespace(id=1, state=Completed()), httpx.Response(status, request=httpx.Request("GET", "/"))]

    def read_flow_run(_):
        return answer.raise_for_status() if isinstance(answer := answers.pop(), httpx.Response) else answer

    monkeypatch.setattr(dispatch, "server", lambda: nullcontext(SimpleNamespace(read_flow_run=read_flow_run)))
    monkeypatch.setattr(dispatch, "_POLL_SECONDS", 0)
    with nullcontext() if waits else pytest.raises(httpx.HTTPStatusError):
        dispatch.follow([1])
    assert bool(answers) != waits


@pytest.mark.parametrize(("given", "expected"), [("brave-otter", "second"), ("my-try", "my-try"), ("first", "first")])
def test_a_flow_run_is_renamed_only_if_nobody_named_it(given, expected, monkeypatch):
    from prefect.utilities.names import generate_slug

    from wantofight.flows.tracking import announcing

    client = OneRun(run := SimpleNamespace(id=1, name=given, labels={}))
    monkeypatch.setattr(announcing, "get_client", lambda **_: nullcontext(client))
    monkeypatch.setattr(announcing, "flow_run", SimpleNamespace(id="0" * 32))
    for name in ("first", "second"):
        announcing.name_flow_run(name)
    assert run.name == expected
    assert all(announcing.is_made_up(generate_slug(2)) for _ in range(100))


def test_a_collection_shows_its_version_under_artifacts(monkeypatch):
    from wantofight.flows import deployed
    from wantofight.flows.tracking import announcing

    shown = []
    for name in ("name_flow_run", "_workspace", "open_to_new_data", "progress_report"):
        monkeypatch.setattr(deployed, name, lambda *_: None)
    monkeypatch.setattr(deployed, "collect_hours", lambda *_: "0123456789ab")
    monkeypatch.setattr(announcing, "create_markdown_artifact", lambda text, **_: shown.append(text))
    deployed.collect.fn(1)
    assert shown == ["`wantofight data fetch 0123456789ab`"]


def test_an_order_waits_for_a_worker_that_is_starting_and_not_for_ever(monkeypatch):
    from wantofight import WanToFightError
    from wantofight.flows.hosts import server

    clock = SimpleNamespace(now=0)
    monkeypatch.setattr("time.sleep", lambda seconds: setattr(clock, "now", clock.now + seconds))
    monkeypatch.setattr(server, "hosts_online", lambda *_: int(clock.now == 40))
    assert server.require_hosts(None, "wantofight", "collect") == 1
    clock.now = 41
    with pytest.raises(WanToFightError, match="No emulator worker is online"):
        server.require_hosts(None, "wantofight", "collect")


def test_a_process_whose_owner_is_gone_ends_though_its_tidying_up_hangs():
    script = """if True:
        import signal, threading
        from wantofight.flows.workspace import processes
        processes._GRACE_SECONDS = 0.1
        signal.signal(signal.SIGTERM, lambda *_: threading.Event().wait())
        processes.end_with_owner()
        threading.Event().wait()
    """
    with subprocess.Popen([sys.executable, "-c", ""]) as owner:
        variables = os.environ | {"WANTOFIGHT_OWNER": f"{owner.pid}@{socket.gethostname()}"}
    assert subprocess.run([sys.executable, "-c", script], env=variables, timeout=300).returncode == 1

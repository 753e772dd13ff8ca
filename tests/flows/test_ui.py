"""`ui` when it cannot start. test_evaluation.py opens its pages."""

import signal
import socket

import pytest

from wantofight.flows.workspace.workspace import Workspace


@pytest.fixture
def root(tmp_path):
    return Workspace.prepare(tmp_path, "smoke").root


def test_ui_says_when_a_server_that_is_named_does_not_answer(root, cli, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        assert "MLFLOW_TRACKING_URI does not answer" in cli("ui", "--workspace", root, fails=True)


def test_ui_names_a_port_that_is_taken(root, cli, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Try another --mlflow-port" in cli("ui", "--workspace", root, "--mlflow-port", port, fails=True)

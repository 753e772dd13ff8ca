"""The vision-language judge, against a mock endpoint on loopback and against SmolVLM."""

import base64
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from wantofight import WanToFightError
from wantofight.collectors.arena.roster import ROSTER
from wantofight.evaluation.config import JudgeConfig
from wantofight.evaluation.judges.backends import local_model
from wantofight.evaluation.judges.vision import VisionJudge, named
from wantofight.evaluation.scoring import ScorerFactory

CPU = torch.device("cpu")


def by_looking(picture, question, names):
    """Finds each name's colour in the four frames, and sees who rises or sinks."""
    tiles = picture[128:].reshape(2, 192, 2, 256, 3).swapaxes(1, 2).reshape(4, 192, 256, 3)[:, 20:].astype(int)

    def sinking(name):
        first, _, third, _ = np.abs(tiles - ROSTER[name].colour).max(axis=-1) < 50
        return np.nonzero(third)[0].mean() - np.nonzero(first)[0].mean()

    return f"It is {(min if 'jumping' in question else max)(names, key=sinking).upper()}."


@pytest.fixture
def mock(monkeypatch):
    state = SimpleNamespace(answer=by_looking, status=200, body=None, requests=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            image, text = request["messages"][0]["content"]
            picture = np.asarray(Image.open(io.BytesIO(base64.b64decode(image["image_url"]["url"].split(",")[1]))))
            names = re.search(r": (\S+) or (\S+)\?", text["text"]).groups()
            state.requests.append((self.path, request["model"], self.headers["authorization"], names))
            reply = {"choices": [{"message": {"content": state.answer(picture, text["text"], names)}}]}
            self.send_response(state.status)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(state.body or json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        state.address = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever).start()
        yield state
        server.shutdown()


@pytest.fixture
def judge(mock, tmp_path, segments):
    def verdicts(kind="static", video="truth", sequences=100):
        config = JudgeConfig(model="mock", endpoint=mock.address, sequences=sequences)
        (scorer,) = ScorerFactory(CPU, tmp_path).vision(config, overhead=False)
        shown = segments(kind)[: None if kind == "long" else 1]
        samples = list(scorer.score((segment, getattr(segment, video)) for segment in shown))
        return [
            np.array([sample.value for sample in samples if sample.measure == f"binding/{name}"])
            for name in ("vision", "vision_answered")
        ]

    return verdicts


def test_a_judge_that_looks_passes_real_video_and_fails_exchanged_keys(judge, segments):
    moves = np.array([cue.key < 4 for cue in segments("static")[0].cues])
    assert moves.sum() > 10
    assert judge()[0][moves].all() and not judge(video="swapped")[0][moves].any()


def test_a_judge_that_always_takes_the_first_name_is_at_chance(judge, mock, segments):
    mock.answer = lambda picture, question, names: names[0]
    assert 0.2 < judge()[0].mean() < 0.8
    segment = segments("static")[0]
    assert (
        0.2 < np.mean([list(request[3]) == segment.names(index) for index, request in enumerate(mock.requests)]) < 0.8
    )


@pytest.mark.parametrize("answer", [None, "I cannot tell.", "both"])
def test_an_unreadable_answer_is_no_pass(judge, mock, answer):
    mock.answer = lambda picture, question, names: " and ".join(names) if answer == "both" else answer
    assert [verdict.tolist() for verdict in judge(sequences=3)] == [[False] * 3] * 2


def test_a_long_session_is_not_asked_about_after_a_failed_probe(judge, mock):
    mock.answer = lambda *_: ""
    assert (judge("long")[0].tolist(), len(mock.requests)) == ([False, False], 2)


def test_answers_are_cached_and_only_the_judges_own_key_is_sent(judge, mock, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-server")
    judge(sequences=1)
    monkeypatch.setenv("WANTOFIGHT_JUDGE_KEY", "for-this-server")
    judge(sequences=2)
    sent = [("/v1/chat/completions", "mock", f"Bearer {key}") for key in ("none", "for-this-server")]
    assert [request[:3] for request in mock.requests] == sent
    assert not any("for-this" in path.read_text() for path in tmp_path.rglob("*.json"))


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [(401, None, "HTTP 401"), (200, b"<html>", "not reply with a chat"), (200, b"{}", "not reply with a chat")],
)
def test_a_failing_endpoint_is_an_error_and_no_verdict(judge, mock, status, body, cause):
    mock.status, mock.body = status, body
    with pytest.raises(WanToFightError, match=cause):
        judge(sequences=1)
    mock.status, mock.body = 200, None
    assert judge(sequences=1)[1].all()


@pytest.mark.parametrize(
    ("answer", "name"),
    [
        ("Moss-alt.", "moss-alt"),
        ("**Moss**", "moss"),
        ("mossy", None),
        ("moss, not moss-alt", None),
        ("K' (1)", "K' (1)"),
    ],
)
def test_a_name_is_found_whole_whatever_it_holds(answer, name):
    assert named(answer, ["moss", "moss-alt", "K' (1)"]) == name


@pytest.mark.slow
def test_smolvlm_answers_with_a_name(segments, tmp_path):
    judge = VisionJudge(local_model("HuggingFaceTB/SmolVLM-256M-Instruct", CPU), "", tmp_path, 1, overhead=False)
    segment = segments("static")[0]
    samples = list(judge.score([(segment, segment.truth)]))
    assert [sample.value for sample in samples if sample.measure == "binding/vision_answered"] == [True]


def test_a_model_that_does_not_load_is_unavailable(tmp_path):
    factory = ScorerFactory(CPU, tmp_path)
    assert factory.vision(JudgeConfig(model=str(tmp_path), endpoint=None, sequences=1), overhead=False) == []
    assert "Set judge.model" in factory.unavailable["binding/vision"]

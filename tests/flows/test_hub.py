import hashlib
import json
import re
import shutil
from contextlib import chdir
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urlsplit

import numpy as np
import pytest
from huggingface_hub import DatasetCard, ModelCard, constants

from wantofight import Engine, WanToFightError, open_game
from wantofight.agents.opponent import Opponent
from wantofight.episodes.cast import Cast
from wantofight.episodes.dataset import BATCHES, seal_batch
from wantofight.flows.workspace.workspace import Workspace

COMMIT = "c" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub on loopback, whose repositories are the folders OWNER/NAME of what this gives."""
    root = tmp_path / "hub"

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            api, name, kind, revision, file = re.fullmatch(
                r"(/api/models)?/([^/]+/[^/]+)(?:/(\w+)/([^/]+))?/?(.*)", urlsplit(self.path).path
            ).groups()
            folder, headers, status = root / name, {"X-Repo-Commit": COMMIT}, 200
            if not folder.is_dir() or revision not in (None, "main", COMMIT):
                status, body = 404, b""
                headers = {"X-Error-Code": "RevisionNotFound" if folder.is_dir() else "RepoNotFound"}
            elif kind == "tree":
                files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
                listed = [{"type": "file", "path": n, "size": p.stat().st_size, "oid": n} for n, p in files.items()]
                body = json.dumps(listed).encode()
            else:
                body = json.dumps({"id": name, "sha": COMMIT}).encode() if api else (folder / file).read_bytes()
            self.send_response(status)
            for header in (headers | {"ETag": hashlib.sha256(body).hexdigest(), "Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for name, value in {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield root
        server.shutdown()


def run_example(card):
    names = {}
    exec(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], names)
    return names


def test_a_shared_engine_loads_from_the_hub_as_its_card_says_and_then_with_no_network(hub, cli, monkeypatch):
    out = hub / "OWNER/NAME"
    assert "hf upload OWNER/NAME" in cli("share", "engine", out, "--engine", "tournament")
    card, own = ModelCard.load(out / "README.md"), Engine.load("tournament")
    example = run_example(card)
    assert card.data.library_name == "wantofight" and Opponent.of(example["engine"].bundle)
    assert np.array_equal(example["frames"], own.start(own.starts[0]).step(np.zeros((8, 2, 8), bool)))
    assert "exists" in cli("share", "engine", out, "--engine", "tournament", fails=True)
    assert "cannot be changed" in cli("export", "--engine", "hf://OWNER/NAME", fails=True)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Engine.load("hf://OWNER/NAME@main").bundle.header == own.bundle.header


def test_what_is_no_engine_on_the_hub_is_named_and_its_weights_are_not_fetched(hub, tmp_path):
    (hub / "some/llm").mkdir(parents=True)
    (hub / "some/llm/model.safetensors").write_bytes(b"weights")
    for address, cause in [
        ("some/llm", "holds no engine"),
        ("some/llm@v9", "Revision Not Found"),
        ("no/such", "Repository Not Found"),
        ("a/b/c", "Repo id must be"),
    ]:
        with pytest.raises(WanToFightError, match=f"hf://{address} .*{cause}"):
            Engine.load(f"hf://{address}")
    assert not list(tmp_path.glob("cache/**/*.safetensors"))


def workspace_with_episodes(root, record, game):
    batch = Workspace.prepare(root).root / BATCHES / "mine"
    episodes = [record(batch / split, rows=8, game=game, split=split) for split in ("train", "validation")]
    seal_batch(batch, "recorded")
    return episodes


def test_a_shared_dataset_has_each_split_where_its_card_says(tmp_path, record, arena, cli):
    train, _ = workspace_with_episodes(tmp_path / "workspace", record, arena)
    cli("share", "dataset", out := tmp_path / "out", "--workspace", tmp_path / "workspace")
    card = DatasetCard.load(out / "README.md")
    for config in card.data.configs:
        found = {one["split"]: [path.parent.name for path in out.glob(one["path"])] for one in config["data_files"]}
        assert found == {"train": ["train"], "validation": ["validation"]}
    with chdir(out):
        assert np.array_equal(run_example(card)["frames"], train.frames())
    assert "| train | 1 | 9 | `bot` |" in card.text


def test_a_rom_s_frames_are_written_only_on_the_user_s_word(tmp_path, record, bundle, cli, monkeypatch):
    with open_game("boxing") as game:
        workspace_with_episodes(tmp_path / "workspace", record, game)
    unpack, out = Cast.unpack, tmp_path / "out"
    monkeypatch.setattr(
        Cast, "unpack", lambda header, *rest: unpack(header.model_copy(update={"game": game.info}), *rest)
    )
    monkeypatch.setattr("wantofight.models.bundle.Bundle.is_small", False)
    for kind, *source in [("dataset", "--workspace", tmp_path / "workspace"), ("engine", "--engine", bundle)]:
        assert "--with-game-content" in cli("share", kind, out, *source, fails=True)
        assert not out.exists()
        cli("share", kind, out, *source, "--with-game-content")
        assert "belong to that game's owner" in (out / "README.md").read_text()
        shutil.rmtree(out)

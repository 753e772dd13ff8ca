"""`export --web` as files. tests/play/page/ plays them."""

import gzip
import json
import re
import tarfile
from base64 import b64encode
from hashlib import sha512
from pathlib import Path

import numpy as np
import pytest

from wantofight import WanToFightError
from wantofight.models.backends.graphs import GRAPHS
from wantofight.play.web_folder import INDEX_FILE, write_folder
from wantofight.play.web_graphs import without_shared
from wantofight.play.web_runtime import _SOURCES, BUILDS, PACKAGE, runtime_files


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_another_export_replaces_the_earlier_one_s_files_and_no_others(cli, bundle, add_opponent, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / ".git").write_text("mine")
    before = contents(bundle)
    assert "Wrote" in cli("export", "--engine", bundle, "--web", site)
    assert contents(bundle) == before
    (first,) = site.glob("engine-*")
    (site / "CNAME").write_text("mine")
    add_opponent(bundle)
    cli("export", "--engine", bundle, "--web", site)
    files = contents(site)
    assert not first.exists() and len(list(site.glob("engine-*/opponent.onnx"))) == 1
    assert files.keys() - json.loads(files[INDEX_FILE])["files"] == {".git", "CNAME", INDEX_FILE}
    assert files[".git"] == files["CNAME"] == b"mine"
    assert next(site.glob("onnxruntime-web-*/LICENSE")).read_text().startswith("MIT License")
    assert not [name for name, data in files.items() if str(tmp_path).encode() in data]


@pytest.mark.parametrize("game", [{"name": "filmed"}, {"rom_hash": "0" * 64}])
def test_someone_else_s_game_is_exported_only_at_the_user_s_word(cli, bundle, tmp_path, game, monkeypatch):
    header = json.loads((bundle / "engine.json").read_text())
    header["cast"]["game"] |= game
    header["cast"] |= {"format": 2, "forbidden": {"chords": [["light_punch", "light_kick"]], "motions": []}}
    (bundle / "engine.json").write_text(json.dumps(header))
    monkeypatch.setattr("wantofight.play.web.folded_graphs", lambda _: dict.fromkeys(GRAPHS, b""))
    export = "export", "--engine", bundle, "--web", (site := tmp_path / "site")
    assert "pass --with-game-content" in cli(*export, fails=True) and not site.exists()
    assert (
        "A STUN server is" in cli(*export, "--with-game-content", "--stun", "https://x", fails=True)
        and not site.exists()
    )
    assert "any static host" not in cli(*export, "--with-game-content", "--stun", "127.0.0.1:3478")
    assert json.loads((site / "cast.json").read_text())["local"]["stun"] == "stun:127.0.0.1:3478"
    # That game cannot be opened, so these came from the bundle.
    assert json.loads((site / "cast.json").read_text())["local"]["forbidden"]["chords"] == [[4, 5]]


def test_a_folder_that_is_not_an_export_is_refused_and_left_alone(cli, bundle, tmp_path):
    (site := tmp_path / "site").mkdir()
    (site / "index.html").write_text("mine")
    assert "not an earlier export" in cli("export", "--engine", bundle, "--web", site, fails=True)
    assert "is a file" in cli("export", "--engine", bundle, "--web", site / "index.html", fails=True)
    assert contents(site) == {"index.html": b"mine"}


def test_an_export_touches_no_file_that_it_did_not_write(tmp_path):
    write_folder(site := tmp_path / "site", {"a": b"old"})
    for path in (site / "b", tmp_path / "outside"):
        path.write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(WanToFightError, match="b is in the way"):
        write_folder(site, {"a": b"new", "b": b"new"})
    assert contents(tmp_path) == before
    (site / INDEX_FILE).write_text(json.dumps({"format": 1, "files": ["a", "../outside"]}))
    with pytest.raises(WanToFightError, match="outside its folder"):
        write_folder(site, {"a": b"new"})
    assert (tmp_path / "outside").exists()


def test_npm_is_needed_once_and_only_the_pinned_package_is_taken(cli, bundle, tmp_path, monkeypatch):
    """The npm here hands over the wrong file, or fails."""
    runtime_files()
    monkeypatch.setenv("PATH", str(tmp_path))
    assert runtime_files()
    monkeypatch.setattr("wantofight.play.web_runtime.user_cache_path", lambda *_, **__: tmp_path)
    export = "export", "--engine", bundle, "--web", tmp_path / "site"
    assert re.search(f"npm is not installed.*npm pack {PACKAGE}.*--runtime", cli(*export, fails=True))
    (npm := tmp_path / "npm").touch(0o755)
    for script, cause in (
        ("echo no such registry >&2; exit 1", "no such registry"),
        (f'echo other > "$6/{PACKAGE.replace("@", "-")}.tgz"', "its hash differs"),
    ):
        npm.write_text(f"#!/bin/sh\n{script}\n")
        assert cause in cli(*export, fails=True)
    assert "its hash differs" in cli(*export, "--runtime", npm, fails=True)
    assert "is not a file" in cli(*export, "--runtime", tmp_path / "absent.tgz", fails=True)
    assert "no use without --web" in cli("export", "--engine", bundle, "--runtime", npm, fails=True)
    assert not (tmp_path / "site").exists()


def test_a_tarball_stands_in_for_npm_and_mends_a_damaged_cache(tmp_path, monkeypatch):
    with tarfile.open(tarball := tmp_path / "runtime.tgz", "w:gz") as archive:
        archive.add(__file__, "package/README.md")
        for source in _SOURCES.values():
            archive.add(__file__, f"package/dist/{source}")
    monkeypatch.setattr("wantofight.play.web_runtime._SHA512", b64encode(sha512(tarball.read_bytes()).digest()))
    monkeypatch.setattr("wantofight.play.web_runtime.user_cache_path", lambda *_, **__: tmp_path)
    monkeypatch.setenv("PATH", "")
    files = runtime_files(tarball)
    assert (
        files[BUILDS["wasm"]["script"]]
        == gzip.decompress(files[BUILDS["wasm"]["binary"]])
        == Path(__file__).read_bytes()
    )
    (tmp_path / BUILDS["wasm"]["script"]).write_text("cut")
    assert runtime_files(tarball) == files


@pytest.mark.parametrize("seed", range(5))
def test_the_weights_that_two_graphs_share_are_left_out_of_one_and_come_back(seed):
    random = np.random.default_rng(seed)
    parts = [random.bytes(int(random.integers(50_000, 90_000))) for _ in range(6)] + [bytes(30_000)]
    graph, other = (b"".join(parts[place] for place in random.permutation([own, 2, 3, 4, 5, 6])) for own in (0, 1))
    rest, copies = without_shared(graph, other)
    assert len(gzip.compress(rest)) < len(gzip.compress(graph)) / 2
    whole = bytearray(rest)
    for place, source, length in copies:
        whole[place : place + length] = other[source : source + length]
    assert whole == graph

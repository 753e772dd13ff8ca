"""onnxruntime-web, which an exported folder carries. npm fetches it once, and the user's cache keeps what is needed."""

import base64
import gzip
import hashlib
import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import distribution
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock
from platformdirs import user_cache_path

from ..episodes.errors import WanToFightError
from ..episodes.stored import Document, atomic, file_hash, remove

VERSION = "1.31.1"
PACKAGE = f"onnxruntime-web@{VERSION}"
# As npm gives it, in `dist.integrity`.
_SHA512 = "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
_FOLDER, _INDEX_FILE = f"onnxruntime-web-{VERSION}", "files.json"
# Some hosts do not know .mjs for JavaScript, and some unpack a .gz as they send it.
BUILDS = {
    provider: {"script": f"{_FOLDER}/{provider}.js", "binary": f"{_FOLDER}/{provider}.wasm.gz.bin"}
    for provider in ("wasm", "webgpu")
}
_SOURCES = {
    "wasm.js": "ort.wasm.bundle.min.mjs",
    "wasm.wasm.gz.bin": "ort-wasm-simd-threaded.wasm",
    "webgpu.js": "ort.webgpu.bundle.min.mjs",
    "webgpu.wasm.gz.bin": "ort-wasm-simd-threaded.asyncify.wasm",
}
_LICENCES = ("LICENSE", "ThirdPartyNotices.txt")
_BY_HAND = f"run `npm pack {PACKAGE}` on any machine that can, and give the file that it writes with --runtime."


class _Index(Document):
    hashes: dict[str, str]


def runtime_files(tarball: Path | None = None) -> dict[str, bytes]:
    """By their paths in an exported folder. `tarball` is npm's package, for a machine that cannot fetch it."""
    if tarball is not None:
        _check(tarball)
    folder = user_cache_path("wantofight", ensure_exists=True) / _FOLDER
    with FileLock(f"{folder}.lock"):
        if not _is_whole(folder):
            remove(folder)
            with TemporaryDirectory() as scratch, atomic(folder) as partial:
                _unpack(tarball or _fetch(Path(scratch)), partial)
        files = {name: (folder / name).read_bytes() for name in _SOURCES}
    # npm's package leaves them out. Python's is built from the same repository.
    for name in _LICENCES:
        files[name] = Path(str(distribution("onnxruntime").locate_file(f"onnxruntime/{name}"))).read_bytes()
    return {f"{_FOLDER}/{name}": data for name, data in files.items()}


def _is_whole(folder: Path) -> bool:
    try:
        return _Index.read(folder / _INDEX_FILE).hashes == {name: file_hash(folder / name) for name in _SOURCES}
    except (WanToFightError, FileNotFoundError):
        return False


def _fetch(folder: Path) -> Path:
    """Through npm itself, which knows the user's registry, proxy and credentials."""
    if (npm := shutil.which("npm")) is None:
        raise WanToFightError(f"The page needs {PACKAGE}, and npm is not installed. Install Node.js, or {_BY_HAND}")
    print(f"Fetching {PACKAGE} with npm, which is 35 MB and needed only once.", file=sys.stderr, flush=True)
    command = [npm, "pack", PACKAGE, "--ignore-scripts", "--loglevel=error", "--pack-destination", str(folder)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode:
        cause = " ".join(result.stderr.strip().splitlines()[:3])
        raise WanToFightError(f"npm could not fetch {PACKAGE}: {cause} Try again, or {_BY_HAND}")
    _check(tarball := folder / f"{_FOLDER}.tgz")
    return tarball


def _check(tarball: Path) -> None:
    if not tarball.is_file():
        raise WanToFightError(f"{tarball} is not a file. To get one, {_BY_HAND}")
    with tarball.open("rb") as file:
        if hashlib.file_digest(file, "sha512").digest() != base64.b64decode(_SHA512):
            raise WanToFightError(f"{tarball} is not {PACKAGE}, since its hash differs. To get that, {_BY_HAND}")


def _unpack(tarball: Path, folder: Path) -> None:
    folder.mkdir()
    names = {f"package/dist/{source}": name for name, source in _SOURCES.items()}
    with tarfile.open(tarball) as archive:
        for member in archive:
            if (name := names.get(member.name)) and (file := archive.extractfile(member)):
                data = file.read()
                (folder / name).write_bytes(gzip.compress(data, 6, mtime=0) if name.endswith(".gz.bin") else data)
    _Index(hashes={name: file_hash(folder / name) for name in _SOURCES}).write(folder / _INDEX_FILE)

"""A small engine as static files, which play in a browser with no server. page/local/ is the code that does it."""

import gzip
import json
import re
from hashlib import sha256
from pathlib import Path

import numpy as np
from safetensors.numpy import save

from ..agents.opponent import Opponent
from ..episodes.errors import WanToFightError
from ..episodes.forbidden import Forbidden
from ..episodes.stored import short_hash
from ..episodes.trace import MAX_ROWS
from ..models.backends.graphs import BEGIN, CHUNK
from ..models.bundle import IDENTITIES, POLICY, Bundle
from .description import describe, reader_of
from .protocol import encode_picture
from .web_folder import earlier_files, write_folder
from .web_graphs import folded_graphs, without_shared
from .web_runtime import BUILDS, runtime_files

_PAGE = Path(__file__).with_name("page")
_STUN = re.compile(r"stun:([A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(:(?P<port>[1-9][0-9]{0,4}))?")
_FOR_RECORDING = ("setup.html", "setup.js")


def export_web(
    bundle: Bundle, forbidden: Forbidden, folder: Path, tarball: Path | None = None, stun: str | None = None
) -> int:
    """The result is the bytes that a visitor fetches before the first match, but for the page and its pictures."""
    # Before the work, which can take a minute.
    earlier_files(folder)
    server = None if stun is None else _stun_address(stun)
    runtime, opponent, reader = runtime_files(tarball), Opponent.of(bundle), reader_of(bundle)
    cast, sources = bundle.cast, [bundle.folder / IDENTITIES, bundle.folder / POLICY]
    engine = {path.name: path.read_bytes() for path in [*sources, *([opponent.graph] if opponent else [])]}
    graphs = folded_graphs(bundle)
    graphs[BEGIN], copies = without_shared(graphs[BEGIN], graphs[CHUNK])
    engine |= {f"{name}.gz.bin": gzip.compress(graph, 1, mtime=0) for name, graph in graphs.items()}
    if reader is not None:
        engine["reader.safetensors"] = save({name: array.astype(np.float32) for name, array in reader.weights.items()})
    fetched = sum(map(len, engine.values())) + len(runtime[BUILDS["wasm"]["binary"]])
    # A name of its own, so that no browser's cache mixes two engines' files.
    place = f"engine-{short_hash(bundle.header, [sha256(data).hexdigest() for data in engine.values()])}"
    description = describe(
        cast, reader, neural=True, has_game=False, has_policy=True, has_opponent=opponent is not None, has_setup=False
    )
    description["local"] = {
        "engine": place,
        "runtimes": BUILDS,
        "bytes": fetched,
        "copies": copies,
        "forbidden": forbidden.model_dump(mode="json"),
        "most_rows": MAX_ROWS,
        "stun": server,
    }
    files = {**_page(), **runtime, **{f"{place}/{name}": data for name, data in engine.items()}}
    for index, portrait in enumerate(cast.portraits.values()):
        files[f"portraits/{index}.png"] = encode_picture(portrait, lossless=True)
    for index, start in enumerate(cast.starts):
        files[f"starts/{index}.png"] = encode_picture(start.frame, lossless=True)
        # Some browsers add noise to pixels that are read back from a picture.
        files[f"{place}/starts/{index}.gz.bin"] = gzip.compress(start.frame.tobytes(), mtime=0)
    write_folder(folder, {**files, "cast.json": json.dumps(description).encode()})
    return fetched


def _stun_address(server: str) -> str:
    found = _STUN.fullmatch(address := f"stun:{server.removeprefix('stun:')}")
    if found is None or int(found["port"] or 0) >= 2**16:
        raise WanToFightError(f"A STUN server is a host and perhaps a port, as in stun.example.org:3478; got {server}.")
    return address


def _page() -> dict[str, bytes]:
    paths = [path for path in sorted(_PAGE.rglob("*.*")) if path.name not in _FOR_RECORDING]
    return {path.relative_to(_PAGE).as_posix(): path.read_bytes() for path in paths}

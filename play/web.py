"""A small engine as static files, which play in a browser with no server. page/local/ is the code that does it."""

import gzip
import json
from hashlib import sha256
from pathlib import Path

from ..agents.opponent import Opponent
from ..episodes.forbidden import Forbidden
from ..episodes.stored import short_hash
from ..episodes.trace import MAX_ROWS
from ..models.backends.graphs import GRAPHS, WEIGHT_FILES, find_graphs
from ..models.bundle import IDENTITIES, POLICY, Bundle
from .description import describe
from .protocol import encode_picture
from .web_folder import earlier_files, write_folder
from .web_runtime import BUILDS, runtime_files

_PAGE = Path(__file__).with_name("page")
_FOR_RECORDING = ("setup.html", "setup.js")


def export_web(bundle: Bundle, forbidden: Forbidden, folder: Path, tarball: Path | None = None) -> int:
    """The result is the bytes that a visitor fetches before the first match, but for the page and its pictures."""
    # Before the work, which can take a minute.
    earlier_files(folder)
    runtime, opponent = runtime_files(tarball), Opponent.of(bundle)
    graphs, cast = find_graphs(bundle), bundle.cast
    sources = [
        *(graphs / name for name in GRAPHS),
        *(bundle.folder / name for name in (*WEIGHT_FILES, IDENTITIES, POLICY)),
    ]
    engine = {path.name: path.read_bytes() for path in [*sources, *([opponent.graph] if opponent else [])]}
    fetched = sum(map(len, engine.values())) + len(runtime[BUILDS["wasm"]["binary"]])
    # A name of its own, so that no browser's cache mixes two engines' files.
    place = f"engine-{short_hash(bundle.header, [sha256(data).hexdigest() for data in engine.values()])}"
    description = describe(
        cast, neural=True, has_game=False, has_policy=True, has_opponent=opponent is not None, has_setup=False
    )
    description["local"] = {
        "engine": place,
        "weights": WEIGHT_FILES,
        "runtimes": BUILDS,
        "bytes": fetched,
        "forbidden": forbidden.model_dump(mode="json"),
        "most_rows": MAX_ROWS,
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


def _page() -> dict[str, bytes]:
    paths = [path for path in sorted(_PAGE.rglob("*.*")) if path.name not in _FOR_RECORDING]
    return {path.relative_to(_PAGE).as_posix(): path.read_bytes() for path in paths}

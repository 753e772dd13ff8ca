"""`start_from`: training takes over an engine's codec and identity tokens, and goes on from its transformer."""

import json
from pathlib import Path
from shutil import copyfile

from ...collectors.game_file import ARENA
from ...episodes.errors import WanToFightError
from ...episodes.stored import Document, atomic, remove
from ...models.bundle import CODEC, IDENTITIES, TRANSFORMER, Bundle
from ...models.codecs.layered.config import GraphsOnlyConfig
from ...models.codecs.sprites.config import SpriteConfig
from ...models.config import BUNDLE_FILE
from ..tracking.engines import find_engine
from ..workspace import paths
from ..workspace.params import Params, leaves
from ..workspace.workspace import Workspace
from .drawn_game import check_draws_game
from .warm_start import clear_warm_start, save_warm_start

_SOURCE_FILE = "source.json"


class _Source(Document):
    name: str


def prepare_start(workspace: Workspace, trains_transformer: bool = True) -> None:
    """The engine is copied once, so that it may then move or be replaced, as the workspace's own will be."""
    root, params, folder = workspace.root, workspace.params(), workspace.root / paths.START_ENGINE
    if trains_transformer:
        clear_warm_start(root)
    if params.start_from is None:
        remove(folder)
        return
    is_here = (folder / _SOURCE_FILE).exists() and _Source.read(folder / _SOURCE_FILE).name == params.start_from
    bundle = Bundle.open(folder if is_here else find_engine(Path(params.start_from), root))
    _check_fit(bundle, params)
    check_draws_game(workspace, bundle)
    if not is_here:
        with atomic(folder) as partial:
            partial.mkdir()
            for name in (BUNDLE_FILE, *bundle.header.files):
                copyfile(bundle.folder / name, partial / name)
            # The codec stage reads a plain file.
            if CODEC not in bundle.header.files:
                (partial / CODEC).write_bytes(bundle.read_weights(CODEC))
            _Source(name=params.start_from).write(partial / _SOURCE_FILE)
            remove(folder)
    if trains_transformer:
        save_warm_start(
            root, params, root / paths.WARM_START, (folder / CODEC, folder / IDENTITIES, folder / TRANSFORMER)
        )


def _check_fit(bundle: Bundle, params: Params) -> None:
    header, own = bundle.header, params.flat()
    if isinstance(header.codec, GraphsOnlyConfig | SpriteConfig):
        raise WanToFightError(f"The codec of {params.start_from} is of an older kind, which can only be played.")
    theirs = {
        "game": {"size": list(header.size)}
        | ({"stage": header.cast.game.variant} if params.game.name == header.cast.game.name == ARENA else {}),
        "codec_model": header.codec.model_dump(mode="json"),
        "transformer": header.transformer.model_dump(mode="json"),
    }
    if needed := [f"--set '{name}={json.dumps(value)}'" for name, value in leaves(theirs) if own.get(name) != value]:
        raise WanToFightError(
            f"To start from {params.start_from}, the parameters must have its shape: {' '.join(needed)}"
        )

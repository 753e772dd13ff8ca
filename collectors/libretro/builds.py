"""Tells whether two builds of a core, such as Linux's and Windows', are one game: they are if they replay alike."""

import base64
from hashlib import sha256
from pathlib import Path

import numpy as np

from ...episodes.errors import WanToFightError
from ...episodes.game import Game, GameInfo
from ...episodes.keys import Keys, pack_rows, unpack_rows
from ...episodes.stored import Config, file_hash
from ...episodes.yaml_file import read_yaml, write_yaml
from ..bots.moves import EVERY_MOVE, random_match
from .game import LibretroGame
from .spec import LibretroSpec

SAMPLE_ROWS = 900


class Sample(Config):
    """Half a minute of play, for another build to replay."""

    game: GameInfo
    state: str
    keys: str
    """Base64, as the state is."""
    digest: str
    """Of every frame and its telemetry."""

    @classmethod
    def of(cls, game: Game) -> "Sample":
        state, keys = game.reset().state, random_match(SAMPLE_ROWS, EVERY_MOVE, np.random.default_rng(0))
        state_text, keys_text = (base64.b64encode(data).decode() for data in (state, pack_rows(keys)))
        return cls(game=game.info, state=state_text, keys=keys_text, digest=_digest(game, state, keys))

    def is_replayed_by(self, game: Game) -> bool:
        state, keys = base64.b64decode(self.state), unpack_rows(base64.b64decode(self.keys))
        return game.info == self.game and _digest(game, state, keys) == self.digest


def _digest(game: Game, state: bytes, keys: Keys) -> str:
    digest = sha256(game.reset(state=state).frame.tobytes())
    for row in keys:
        digest.update(game.step(row).tobytes() + repr(game.telemetry).encode())
    return digest.hexdigest()


def core_hash(spec: LibretroSpec, folder: Path) -> str:
    """The one that episodes and saved states are to carry."""
    return spec.equal_cores.get(build := file_hash(spec.files(folder)[0]), build)


def accept_core(source: Path, target: Path, sample: Sample) -> bool:
    """If the core of the game file `source` replays the sample, write the file to `target` with a note that it does."""
    document = read_yaml(source)
    build = file_hash(LibretroSpec.parse(document, source).files(source.parent)[0])
    document["equal_cores"] = {**document.get("equal_cores", {}), build: sample.game.core_hash}
    try:
        with LibretroGame(LibretroSpec.parse(document, source), source.parent) as game:
            if not sample.is_replayed_by(game):
                return False
    except WanToFightError:
        # It refused the other's saved state.
        return False
    write_yaml(target, document)
    return True

"""Saves what people play, one round to a batch (paper, 3.1).

While a round is played, its start and each row of keys go to a journal on disk. The episode is the journal replayed
in lockstep, whether the round ended, the tab closed or the process was killed.
"""

import base64
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from ..episodes.dataset import BATCH_FILE, BATCHES, Kind, batch_episodes, seal_batch
from ..episodes.episode import Episode, split_by_count, write_episode
from ..episodes.errors import WanToFightError
from ..episodes.header import Source, Split
from ..episodes.keys import Keys, pack_rows, unpack_rows
from ..episodes.stored import Document, remove, remove_partials, short_hash
from .config import GameConfig
from .game_file import ARENA, load_native

JOURNALS, DISCARDED = Path("data/journals"), Path("data/discarded")
_HEADER_FILE, _KEYS_FILE = "round.json", "keys.bin"


class _Round(Document):
    game: GameConfig
    start_state: str
    """Base64."""
    sources: tuple[Source, ...]


def round_name() -> str:
    return f"recorded-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}"


def next_split(root: Path) -> Split:
    return split_by_count(sum(1 for _ in (root / BATCHES).glob(f"recorded-*/{BATCH_FILE}")))


class Journal:
    """The round that is being played. It is locked, so that `recover` leaves it alone."""

    def __init__(self, root: Path, game: GameConfig, state: bytes, sources: tuple[Source, ...]) -> None:
        self._root, self._folder = root, root / JOURNALS / round_name()
        self._lock = ExitStack()
        self._lock.enter_context(_locked(self._folder))
        _Round(game=game, start_state=base64.b64encode(state).decode(), sources=sources).write(
            self._folder / _HEADER_FILE
        )
        self._keys = (self._folder / _KEYS_FILE).open("wb", buffering=0)

    def append(self, row: Keys) -> None:
        self._keys.write(pack_rows(row))

    def save(self) -> list[Episode]:
        """End the round, and give its episode if it has one."""
        with self._lock:
            self._keys.close()
            return _transcribe(self._root, self._folder)


@contextmanager
def _locked(journal: Path) -> Iterator[None]:
    path = journal.with_name(f".{journal.name}.lock")
    with FileLock(path, timeout=0, thread_local=False):
        yield
    path.unlink(missing_ok=True)


def recover(root: Path) -> None:
    """Save the rounds whose recorder died."""
    for keys in sorted((root / JOURNALS).glob(f"*/{_KEYS_FILE}")):
        with suppress(Timeout), _locked(keys.parent):
            if keys.exists():
                _transcribe(root, keys.parent)


def _transcribe(root: Path, journal: Path) -> list[Episode]:
    """A round in which only the policy pressed keys, or nobody did, teaches nothing and is dropped."""
    header, keys = _Round.read(journal / _HEADER_FILE), unpack_rows((journal / _KEYS_FILE).read_bytes())
    batch, played = root / BATCHES / journal.name, keys[:, [source != "policy" for source in header.sources]].any()
    if played:
        state = base64.b64decode(header.start_state)
        _write_round(batch, "recorded", header.game, state, keys, header.sources, next_split(root))
    (journal / _KEYS_FILE).unlink()
    remove(journal)
    return batch_episodes(batch) if played else []


def _write_round(
    batch: Path,
    kind: Kind,
    config: GameConfig,
    state: bytes,
    keys: Keys,
    sources: tuple[Source, ...],
    split: Split,
) -> None:
    remove_partials(batch)
    if not (folder := batch / batch.name).exists():
        with load_native(config) as game:
            start, steps = game.reset(state=state), ((row, game.step(row), game.telemetry) for row in keys)
            write_episode(folder, game.info, start, game.telemetry, steps, sources=sources, split=split)
    seal_batch(batch, kind)


def at_size(batch: Path, config: GameConfig) -> Path:
    """A recorded batch at its own size. Arena has none, so its round is drawn again if `config.size` has changed."""
    episode = batch_episodes(batch)[0]
    header = episode.header
    if (
        not header.start_state
        or (config.name, config.stage) != (ARENA, header.game.variant)
        or header.size == config.size
    ):
        return batch
    redrawn = batch.with_name(f"redrawn-{short_hash(batch.name, config)}")
    if not (redrawn / BATCH_FILE).exists():
        _write_round(redrawn, "redrawn", config, episode.start_state, episode.keys(), header.sources, header.split)
    return redrawn


def discard(root: Path, episode: Episode) -> None:
    """Move a recorded round out of the dataset. Nothing is deleted."""
    batch = episode.folder.parent
    if batch.with_name(f"{batch.name}.dvc").exists():
        raise WanToFightError("A run has already taken that round into a dataset version, so it stays.")
    (root / DISCARDED).mkdir(parents=True, exist_ok=True)
    batch.rename(root / DISCARDED / batch.name)

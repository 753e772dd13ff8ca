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

from ...episodes.dataset import BATCH_FILE, BATCHES, BatchKind, batch_episodes, seal_batch
from ...episodes.episode import split_by_count, write_episode
from ...episodes.errors import WanToFightError
from ...episodes.header import Source, Split
from ...episodes.keys import Keys, pack_rows, unpack_rows
from ...episodes.stored import Document, remove, remove_partials, short_hash
from ..config import GameConfig
from ..game_file import ARENA, load_native, resolve_stored, stored_name
from .fight_end import without_menu_at_end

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
        self.name, game = round_name(), game.model_copy(update={"name": stored_name(root, game.name)})
        self._root, self._folder = root, root / JOURNALS / self.name
        self._lock = ExitStack()
        self._lock.enter_context(_locked(self._folder))
        _Round(game=game, start_state=base64.b64encode(state).decode(), sources=sources).write(
            self._folder / _HEADER_FILE
        )
        self._keys = (self._folder / _KEYS_FILE).open("wb", buffering=0)

    def append(self, row: Keys) -> None:
        self._keys.write(pack_rows(row))

    def save(self) -> None:
        """End the round. Its batch, if it gets one, has the journal's name."""
        with self._lock:
            self._keys.close()
            _transcribe(self._root, self._folder)


@contextmanager
def _locked(journal: Path) -> Iterator[None]:
    path = journal.with_name(f".{journal.name}.lock")
    with FileLock(path, timeout=0, thread_local=False):
        yield
    path.unlink(missing_ok=True)


def unsaved_rounds(root: Path) -> list[str]:
    return sorted(keys.parent.name for keys in (root / JOURNALS).glob(f"*/{_KEYS_FILE}"))


def recover(root: Path) -> None:
    """Save the rounds whose recorder died."""
    for name in unsaved_rounds(root):
        recover_round(root, name)


def recover_round(root: Path, name: str) -> None:
    """One that is being played is left alone."""
    with suppress(Timeout), _locked(journal := root / JOURNALS / name):
        if (journal / _KEYS_FILE).exists():
            _transcribe(root, journal)


def _transcribe(root: Path, journal: Path) -> None:
    """A round in which only the policy pressed keys, or nobody did, teaches nothing and is dropped."""
    header, keys = _Round.read(journal / _HEADER_FILE), unpack_rows((journal / _KEYS_FILE).read_bytes())
    if keys[:, [source != "policy" for source in header.sources]].any():
        game = header.game.model_copy(update={"name": resolve_stored(root, header.game.name)})
        state = base64.b64decode(header.start_state)
        _write_round(root / BATCHES / journal.name, "recorded", game, state, keys, header.sources, next_split(root))
    (journal / _KEYS_FILE).unlink()
    remove(journal)


def _write_round(
    batch: Path,
    kind: BatchKind,
    config: GameConfig,
    state: bytes,
    keys: Keys,
    sources: tuple[Source, ...],
    split: Split,
) -> None:
    remove_partials(batch)
    if not (folder := batch / batch.name).exists():
        with load_native(config) as game:
            start = game.reset(state=state)
            steps = without_menu_at_end(game, start.frame, ((row, game.step(row), game.telemetry) for row in keys))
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


def is_versioned(root: Path, name: str) -> bool:
    return (root / BATCHES / f"{name}.dvc").exists()


def discard(root: Path, name: str) -> None:
    """Move a recorded batch out of the dataset. Nothing is deleted."""
    if is_versioned(root, name):
        raise WanToFightError("A run has already taken that round into a dataset version, so it stays.")
    _move(root / BATCHES / name, root / DISCARDED / name)


def restore(root: Path, name: str) -> None:
    _move(root / DISCARDED / name, root / BATCHES / name)


def _move(batch: Path, target: Path) -> None:
    """Asking twice is the same as asking once."""
    if batch.exists() or not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        batch.rename(target)

"""Records the rounds that are played on the real game, and lists them for the page."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal

from ..collectors.config import GameConfig
from ..collectors.rollouts.recording import (
    DISCARDED,
    Journal,
    discard,
    is_versioned,
    recover_round,
    restore,
    unsaved_rounds,
)
from ..episodes.dataset import BATCH_FILE, BATCHES, batch_episodes, finished_batches
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.game import Game, Start
from ..episodes.header import Source
from ..episodes.keys import Keys
from ..episodes.scene import Scene
from ..episodes.stored import Config
from .screens import GameScreen

State = Literal["playing", "saving", "failed", "saved", "versioned", "discarded"]


class Round(Config):
    """One line of the page's list, which a round has from its first frame."""

    id: str
    """The name of its journal, and then of its batch."""
    state: State
    names: tuple[str, ...] = ()
    sources: tuple[Source, ...] = ()
    episodes: int = 0
    seconds: float = 0
    problem: str | None = None


class Recorder:
    def __init__(self, root: Path, game: GameConfig) -> None:
        self._root, self._game = root, game
        self._rounds: dict[str, Round] = {}
        # One thread does all that moves files, so a discard waits for the round that is being saved.
        self._writer = ThreadPoolExecutor(1)
        for name in unsaved_rounds(root):
            self._save(name, partial(recover_round, root, name))
        for batch in finished_batches(root, "recorded"):
            self._list(batch, "saved")
        for file in (root / DISCARDED).glob(f"*/{BATCH_FILE}"):
            self._list(file.parent, "discarded")

    def rounds(self) -> list[Round]:
        """Oldest first."""
        return [
            entry.model_copy(update={"state": "versioned"}) if is_versioned(self._root, name) else entry
            for name, entry in sorted(self._rounds.copy().items())
        ]

    def screen(self, game: Game, start: Start, sources: tuple[Source, ...]) -> "RecordingScreen":
        journal = Journal(self._root, self._game, start.state, sources)
        names = tuple(player.name for player in start.players)
        self._rounds[journal.name] = Round(id=journal.name, state="playing", names=names, sources=sources)
        return RecordingScreen(game, journal, self)

    def save(self, journal: Journal) -> None:
        """In the background, so that the next round starts on time. Rounds that failed before are tried again."""
        self._mark(journal.name, "saving")
        for entry in self._rounds.copy().values():
            if entry.state == "failed":
                self._writer.submit(self._retry, entry.id)
        self._writer.submit(self._save, journal.name, journal.save)

    def retry(self, name: str) -> None:
        self._writer.submit(self._retry, name).result()

    def discard(self, name: str) -> None:
        self._writer.submit(self._move, name, discard, "discarded").result()

    def restore(self, name: str) -> None:
        self._writer.submit(self._move, name, restore, "saved").result()

    def close(self) -> None:
        self._writer.shutdown()

    def _retry(self, name: str) -> None:
        if name in self._rounds and self._rounds[name].state == "failed":
            self._save(name, partial(recover_round, self._root, name))

    def _save(self, name: str, write: Callable[[], None]) -> None:
        try:
            write()
        except (OSError, WanToFightError) as error:
            self._mark(name, "failed", str(error))
            return
        if ((batch := self._root / BATCHES / name) / BATCH_FILE).exists():
            self._list(batch, "saved")
        else:
            self._rounds.pop(name, None)

    def _move(self, name: str, move: Callable[[Path, str], None], state: State) -> None:
        if name not in self._rounds or not self._rounds[name].episodes:
            raise WanToFightError(f"There is no saved round {name!r}.")
        move(self._root, name)
        self._mark(name, state)

    def _mark(self, name: str, state: State, problem: str | None = None) -> None:
        entry = self._rounds.get(name, Round(id=name, state=state))
        self._rounds[name] = entry.model_copy(update={"state": state, "problem": problem})

    def _list(self, batch: Path, state: State) -> None:
        if headers := [episode.header for episode in batch_episodes(batch)]:
            self._rounds[batch.name] = Round(
                id=batch.name,
                state=state,
                names=headers[0].identities,
                sources=headers[0].sources,
                episodes=len(headers),
                seconds=sum((header.frames - 1) / header.game.fps for header in headers),
            )


class RecordingScreen(GameScreen):
    """One round. The next begins only when someone asks for it."""

    def __init__(self, game: Game, journal: Journal, recorder: Recorder) -> None:
        super().__init__(game)
        self._journal, self._recorder = journal, recorder
        self._scene: Scene | None = None

    def advance(self, row: Keys) -> list[Frames]:
        self._journal.append(row)
        frames = super().advance(row)
        if self.game.has_menus:
            self._scene = self._scene or Scene(frames[-1])
            self._scene.see(frames[-1])
        self.over = self.game.telemetry.round_over or bool(self._scene and self._scene.is_left)
        return frames

    def close(self) -> None:
        self._recorder.save(self._journal)
        super().close()

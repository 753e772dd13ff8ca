"""Records the rounds that are played on the real game, and lists them for the page."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from ..collectors.config import GameConfig
from ..collectors.recording import Journal, discard, recover
from ..episodes.dataset import batch_episodes, finished_batches
from ..episodes.errors import WanToFightError
from ..episodes.frames import Frames
from ..episodes.game import Game
from ..episodes.header import Source
from ..episodes.keys import ROW, Keys
from .screens import GameScreen


class Recorder:
    def __init__(self, root: Path, game: GameConfig) -> None:
        recover(root)
        self.root, self.game = root, game
        self.problem: str | None = None
        self.rounds = [episode for batch in finished_batches(root, "recorded") for episode in batch_episodes(batch)]
        """Oldest first."""
        # One thread does all that changes the list, so a discard waits for the round that is being saved.
        self._writer = ThreadPoolExecutor(1)

    def screen(self, game: Game, sources: tuple[Source, ...]) -> "RecordingScreen":
        return RecordingScreen(game, self, sources)

    def save(self, journal: Journal) -> None:
        """In the background, so that the next round starts on time."""
        self._writer.submit(self._save, journal)

    def discard(self, name: str) -> None:
        self._writer.submit(self._discard, name).result()

    def close(self) -> None:
        self._writer.shutdown()

    def _save(self, journal: Journal) -> None:
        try:
            self.rounds = [*self.rounds, *journal.save()]
        except (OSError, WanToFightError) as error:
            self.problem = f"A round could not be saved: {error} Its keys are kept, and the next start tries again."

    def _discard(self, name: str) -> None:
        chosen = next((episode for episode in self.rounds if episode.header.id == name), None)
        if chosen is None:
            raise WanToFightError(f"There is no saved round {name!r}.")
        discard(self.root, chosen)
        self.rounds = [episode for episode in self.rounds if episode.folder.parent != chosen.folder.parent]


class RecordingScreen(GameScreen):
    def __init__(self, game: Game, recorder: Recorder, sources: tuple[Source, ...]) -> None:
        super().__init__(game)
        self._recorder, self._sources, self._first_state = recorder, sources, game.save_state()
        self._journal: Journal | None = None

    def advance(self, row: Keys) -> list[Frames]:
        if self._journal is None:
            self._journal = Journal(self._recorder.root, self._recorder.game, self.game.save_state(), self._sources)
        self._journal.append(row)
        pictures = super().advance(row)
        if self.game.telemetry.round_over:
            self._end_round()
            self.game.reset(state=self._next_state())
        return pictures

    def close(self) -> None:
        self._end_round()
        super().close()

    def _end_round(self) -> None:
        if self._journal is not None:
            self._recorder.save(self._journal)
        self._journal = None

    def _next_state(self) -> bytes:
        """Arena goes on to a new round by itself. A game that stays over goes back to its start."""
        state = self.game.save_state()
        self.game.step(np.zeros(ROW, dtype=bool))
        return self._first_state if self.game.telemetry.round_over else state

"""Takes in a movie as recordings, by playing it on the workspace's game."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock

from ...episodes.dataset import BATCH_FILE, BATCHES, check_same_files, seal_batch
from ...episodes.episode import Step, split_by_count, write_episode
from ...episodes.errors import WanToFightError
from ...episodes.frames import resize
from ...episodes.game import Game, Start, Telemetry, check_identities
from ...episodes.header import Source
from ...episodes.keys import ROW, cancel_opposites
from ...episodes.stored import file_hash, remove, short_hash
from ..config import GameConfig
from ..game_file import ARENA, game_file, game_version, load_native, read_spec
from ..libretro.files import locate_core
from ..libretro.game import LibretroGame
from ..libretro.machine import Pads
from ..video.footage import EPISODE_ROWS
from .movie import Movie, read_movie

_SOURCES: tuple[Source, ...] = ("import", "import")


def import_movie(root: Path, config: GameConfig, path: Path, names: Sequence[str]) -> tuple[Path, str]:
    """The batch, and what begins the name of every import of this movie. The same import twice gives one batch."""
    if config.name == ARENA:
        raise WanToFightError("A movie replays only on its own game. Make a game file with `wantofight import-game`.")
    movie, family = read_movie(path), f"import-{short_hash(file_hash(path))}-"
    batch = root / BATCHES / f"{family}{short_hash(names, game_version(config.name))[:6]}"
    spec, folder = read_spec(config.name), game_file(config.name).parent
    if locate_core(spec.core, folder).name.startswith(movie.platform.core):
        spec = spec.model_copy(update={"options": {**spec.options, **movie.platform.options}})
    batch.parent.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(batch.parent.with_name(f".{batch.name}.lock")),
        _Projector(spec, folder) as projector,
        load_native(config) as game,
    ):
        check_identities(names, list(game.portraits))
        check_same_files(root, game.info)
        if not (batch / BATCH_FILE).exists():
            _write(batch, game, projector.fights(movie, path, names), path)
    return batch, family


def _write(batch: Path, game: Game, fights: Iterator[tuple[Start, Telemetry, list[Step]]], path: Path) -> None:
    remove(batch)
    try:
        for index, (start, telemetry, steps) in enumerate(fights):
            # A movie's keys may change within a row. Only an episode whose rows give its frames keeps its state.
            game.reset(state=start.state)
            is_exact = all(np.array_equal(game.step(keys), frame) for keys, frame, _ in steps)
            folder = batch / f"{batch.name}-{index:05}"
            start = start if is_exact else replace(start, state=b"")
            write_episode(folder, game.info, start, telemetry, steps, sources=_SOURCES, split=split_by_count(index))
        if not batch.exists():
            raise WanToFightError(f"{path} has no fight in which a key is pressed. Check `in_fight` and `round_over`.")
        seal_batch(batch, "recorded")
    except BaseException:
        remove(batch)
        raise


class _Projector(LibretroGame):
    """Plays a movie frame by frame, with no pins, which would throw it off its course."""

    def fights(self, movie: Movie, path: Path, names: Sequence[str]) -> Iterator[tuple[Start, Telemetry, list[Step]]]:
        """Each episode's start, the telemetry there, and its steps. What lies between rounds is left out."""
        self._load(replace(self._console.enter(movie.state, path), names=tuple(names)))
        skip = self.spec.frame_skip
        rows = (movie.frames[first : first + skip] for first in range(1, len(movie.frames) - skip + 1, skip))
        for row in rows:
            if self._round_over:
                self._play(row)
                self._rows_after_ko = self._rows_after_ko if self._knocked_out else None
                continue
            start, telemetry, steps = self._start(self._frame, names), self.telemetry, [self._play(row)]
            while len(steps) < EPISODE_ROWS and not self._round_over and (row := next(rows, [])):
                steps.append(self._play(row))
            if any(keys.any() for keys, _, _ in steps):
                yield start, telemetry, steps

    def _play(self, frames: Sequence[Pads]) -> Step:
        """A key is down in a row if it is down in any of its frames. A button that has two keys is the first."""
        keys = np.zeros(ROW, dtype=bool)
        key_of = {button: key for key, button in sorted(self.spec.buttons.items(), reverse=True)}
        for pads in frames:
            self._machine.run(pads)
            self._pads = pads
            for player, pad in enumerate(pads):
                keys[player, [key_of[button] for button in pad if button in key_of]] = True
        self._end_row()
        self._frame = self._machine.frame()
        return cancel_opposites(keys), resize(self._frame, self.size), self.telemetry

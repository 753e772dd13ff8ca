"""Episodes from pictures and keys that were captured outside lockstep: a window, or a video file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ...episodes.episode import Episode, write_episode
from ...episodes.frames import Frames, Size, resize
from ...episodes.game import GameInfo, Player, Start, Telemetry, check_identities
from ...episodes.header import Source, Split
from ...episodes.keys import FPS, PLAYERS, Keys, cancel_opposites
from ..config import GameConfig
from ..game_file import load_native

EPISODE_ROWS = 20 * FPS
_UNKNOWN = Telemetry((), False)
Shot = tuple[Keys, Frames, bool]
"""A row of keys, the picture that followed it, and whether pictures were missed before that one."""


@dataclass(frozen=True)
class Footage:
    """It has no telemetry and no saved state, and takes the size and hashes of the workspace's game."""

    info: GameInfo
    size: Size
    players: tuple[Player, ...]
    source: Source

    @classmethod
    def of(cls, config: GameConfig, names: Sequence[str], source: Source) -> "Footage":
        with load_native(config) as game:
            check_identities(names, list(game.portraits))
            return cls(game.info, game.size, tuple(Player(name, game.portraits[name], None) for name in names), source)

    def write(self, folder: Path, shots: Iterable[Shot], split: Split) -> Episode:
        """The first shot is the start, so its keys belong to no row."""
        rest, gaps = iter(shots), list[int]()
        start = Start(resize(next(rest)[1], self.size), b"", self.players)

        def steps() -> Iterator[tuple[Keys, Frames, Telemetry]]:
            for frame, (row, picture, late) in enumerate(rest, start=1):
                gaps.extend([frame] * late)
                yield cancel_opposites(row), resize(picture, self.size), _UNKNOWN

        sources = (self.source,) * PLAYERS
        return write_episode(folder, self.info, start, _UNKNOWN, steps(), sources=sources, split=split, gaps=gaps)


def in_episodes(shots: Iterable[Shot]) -> Iterator[Iterator[Shot]]:
    """Runs of at most `EPISODE_ROWS` rows, each starting on the last shot of the one before. Use each up in turn."""
    rest = iter(shots)
    latest = list(islice(rest, 1))

    def remember(shot: Shot) -> Shot:
        latest[0] = shot
        return shot

    for second in rest:
        yield chain([latest[0]], map(remember, chain([second], islice(rest, EPISODE_ROWS - 1))))

"""Short seeded rollouts, by whose hashes a workspace knows whether collection would still give the same episodes.

A game is tried with keys that owe nothing to the bots, and the bots are tried on a stand-in that needs no ROM. Changing
a rollout makes every workspace collect again.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple
from functools import cache
from hashlib import sha256
from itertools import islice, product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

from ...episodes.dataset import batch_episodes
from ...episodes.episode import Episode
from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, PLAYERS, ROW, Key, Keys
from ...episodes.stored import short_hash
from ..arena.game import DEFAULT_SIZE, Arena, ArenaStage, new_fight
from ..arena.rules import HEIGHT, WIDTH, Fighter
from ..checks.replays import replays_alike
from ..config import GameConfig
from ..game_file import ARENA, game_file, game_version, load_native, read_spec
from ..libretro.game import LibretroGame
from .collection import Job, play
from .stand_in import StandIn

_ARENA_ROWS, _EMULATED_ROWS, _UNDRAWN_ROWS = 1200, 300, 20_000
_COMPARED_JOBS = 8


def _pixels(frames: Frames) -> str:
    return f"{frames.shape}{sha256(frames.tobytes()).hexdigest()}"


def _brawl(places: Callable[[], Sequence[float]]) -> Iterator[Keys]:
    """Rows [players, 8] in which both players close in, back off, jump, crouch and attack, in every combination."""
    # Python promises this generator's numbers in every version, and NumPy does not.
    chance, row, left = Random(0).random, np.zeros(ROW, bool), [0] * PLAYERS
    while True:
        for player in range(PLAYERS):
            if not left[player]:
                left[player], keys, across, heading = 1 + int(12 * chance()), row[player], places(), chance()
                keys[:] = False
                if heading < 0.8:
                    is_left = across[player] < across[1 - player] if across else not player
                    keys[Key.RIGHT if is_left == (heading < 0.5) else Key.LEFT] = True
                keys[Key.JUMP], keys[Key.CROUCH] = chance() < 0.15, chance() < 0.3
                for key in ATTACK_KEYS:
                    keys[key] = chance() < 0.15
            left[player] -= 1
        yield row.copy()


def _rollout(game: Game, seeds: Sequence[int], rows: int) -> Iterator[object]:
    yield game.info, game.overhead, game.keys, game.lag, game.forbidden, game.matchups
    yield [(name, _pixels(portrait)) for name, portrait in game.portraits.items()]
    brawl = _brawl(lambda: [fighter.centre[0] for fighter in game.telemetry.players])
    for seed in seeds:
        start = game.reset(seed)
        yield _pixels(start.frame), [(player.name, player.box) for player in start.players]
        for row in islice(brawl, rows):
            frame, telemetry = game.step(row), game.telemetry
            fighters = [(fighter.box, fighter.health, fighter.action) for fighter in telemetry.players]
            yield _pixels(frame), fighters, telemetry.round_over


def _undrawn(stage: ArenaStage) -> Iterator[object]:
    """Drawing is what takes the time, so the rules' rare cases are met without it."""
    fight = new_fight(stage, [Fighter(WIDTH // 3, 1), Fighter(WIDTH // 2, -1)])
    for row in islice(_brawl(lambda: [fighter.x for fighter in fight.fighters]), _UNDRAWN_ROWS):
        fight.advance(row)
        fighters = [(one.x, one.y, one.facing, one.health, one.action) for one in fight.fighters]
        yield fight.camera, fight.round_over, fighters


@cache
def arena_digest(stage: ArenaStage) -> str:
    small = Arena((WIDTH, HEIGHT), stage)
    fight = list(_rollout(small, [0], _ARENA_ROWS))
    starts = list(_rollout(small, range(small.matchups), 0))
    details = list(_rollout(Arena(DEFAULT_SIZE, stage), [1], 1))
    return short_hash(fight, starts, details, list(_undrawn(stage)))


def game_identity(name: str) -> str:
    """Arena's name, or a hash of an emulated game's files and of a rollout.

    The rollout is played in this process, which `verify` holds the desktop back end to.
    """
    if name == ARENA:
        return ARENA
    with LibretroGame(read_spec(name), game_file(name).parent) as game:
        return short_hash(game_version(name), list(_rollout(game, (0, 1) if game.matchups else (), _EMULATED_ROWS)))


def episode_digest(episode: Episode, *ignored: str) -> str:
    """Of what it holds, whatever its name and however Parquet packed it. `ignored` are fields of its header."""
    header = episode.header.model_dump(mode="json", exclude={"id", "hashes", *ignored})
    boxes, health, actions = episode.fighters()
    arrays = [episode.frames(), episode.keys(), boxes, health]
    return short_hash(header, [sha256(array.tobytes()).hexdigest() for array in arrays], actions.tolist())


def play_digest(jobs: Sequence[Job], arena: ArenaStage | None) -> str:
    """Of a plan, and of an episode of each of its lessons in each kind of game. `arena` is Arena's stage, if any."""
    plan = [[part.tolist() if isinstance(part, np.ndarray) else part for part in astuple(job)] for job in jobs]
    lessons = {job.curriculum: job for job in jobs}.values()
    games: list[Game] = [StandIn("overhead"), StandIn("blind")]
    games.append(Arena((WIDTH, HEIGHT), arena) if arena else StandIn("side"))
    with TemporaryDirectory() as scratch:
        played = enumerate(product(games, lessons))
        return short_hash(plan, [episode_digest(play(*pair, Path(scratch, str(number)))) for number, pair in played])


def gives_batch(game: GameConfig, jobs: Sequence[Job], batch: Path) -> bool:
    """Whether the batch has an episode for each job, and a sample of the jobs gives those episodes again."""
    stored = {episode.header.id.removeprefix(f"{batch.name}-"): episode for episode in batch_episodes(batch)}
    if stored.keys() != {job.label for job in jobs}:
        return False
    sample = (jobs[index] for index in np.unique(np.linspace(0, len(jobs) - 1, _COMPARED_JOBS).astype(int)))
    with load_native(game) as opened, TemporaryDirectory() as scratch:
        return all(_same(opened, play(opened, job, Path(scratch, job.label)), stored[job.label]) for job in sample)


def _same(game: Game, played: Episode, stored: Episode) -> bool:
    """A core's state may hold bytes that owe something to what it played before, as of its sound, and show nothing."""
    if episode_digest(played, "start_state") != episode_digest(stored, "start_state"):
        return False
    try:
        return played.start_state == stored.start_state or all(
            map(replays_alike, game.render(stored.start_state, stored.keys()), stored.frames())
        )
    except WanToFightError:
        return False

"""Proves that a game is frame-locked and wired as its game file says, by pressing keys and watching."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from ...episodes.checks import Check, run_checks
from ...episodes.errors import WanToFightError
from ...episodes.frames import Frames
from ...episodes.game import Game
from ...episodes.keys import ATTACK_KEYS, KEY_NAMES, PLAYERS, Key
from ...episodes.scene import FLASH_FRAMES, fight_frames
from ..bots.moves import EVERY_MOVE, mash, random_match
from .health import check_health
from .pads import check_pads
from .positions import check_positions, check_walls
from .reactions import Moment, holding, pads_act, soonest_reaction, trial_moments
from .replays import replays_alike
from .rounds import Rounds

_REPLAY_ROWS, _BRANCH_ROWS, _COMPARED_ROWS, _WAITS, _WAIT_ROWS = 60, 16, 3, 6, 15


def verify(game: Game, reference: Game | None = None, rounds: Rounds | None = None) -> list[Check]:
    """Each check says what it found, or raises.

    `reference` is the same game in process, if `game` is on another back end. That is slow, so it is held to the
    reference key by key, and the experiments are made on the reference. With `rounds`, the long trials are
    made too: from wall to wall, and to the end of a round.
    """
    tried = reference or game
    moments = trial_moments(tried)
    # Seeds go round the starts, and the portraits are those of one.
    players = tried.reset(state=moments[0].state).players
    alike = [moment for moment in moments if _names(tried, moment) == [player.name for player in players]]
    checks: dict[str, Callable[[], str]] = {
        "replay": partial(_check_replay, game, reference, moments),
        "keys": partial(_check_keys, moments),
        "lag": partial(_check_lag, moments, game.lag),
        "pads": partial(check_pads, alike, [player.portrait for player in players]),
        "positions": partial(check_positions, moments),
    }
    results = run_checks(checks)
    # Sparring steers by the boxes, and would go on for a long time to no purpose.
    if not all(check.passed for check in results):
        return [*results, Check("health", True, "not checked: correct the faults above first")]
    long: dict[str, Callable[[], str]] = (
        {"walls": partial(check_walls, tried), "rounds": rounds.check} if rounds else {}
    )
    return results + run_checks({"health": partial(check_health, tried), **long})


def _names(game: Game, moment: Moment) -> list[str]:
    return [player.name for player in game.reset(state=moment.state).players]


def _check_replay(game: Game, reference: Game | None, moments: Sequence[Moment]) -> str:
    keys = random_match(_REPLAY_ROWS, EVERY_MOVE, np.random.default_rng(0))
    start = game.reset(1)
    played = np.stack([start.frame, *map(game.step, keys)])
    _compare("replay", game.render(start.state, keys), played)
    if reference is not None:
        _compare("replay in process", reference.render(start.state, keys), played)
    _check_starts(reference or game)
    if reference is not None:
        for place in product(range(PLAYERS), game.keys):
            _compare_key(game, reference, moments, *place)
    return f"{_REPLAY_ROWS} frames replay alike"


def _check_starts(game: Game) -> None:
    """Collection goes round every start on both sides, and leaves and takes up states in the thick of play."""
    random, branches = np.random.default_rng(0), []
    for seed in range(2 * game.matchups if game.has_menus else 0):
        keys = np.stack([mash(2 * _BRANCH_ROWS, random) for _ in range(PLAYERS)], axis=1)
        lead = np.stack([game.reset(seed).frame, *map(game.step, keys[:_BRANCH_ROWS])])
        if (frames := fight_frames(lead)) < len(lead) - FLASH_FRAMES and not game.telemetry.round_over:
            raise WanToFightError(
                f"The picture leaves the scene of start {seed // 2 + 1} after {frames} frames, so its episodes would "
                "end there. Put the start later, where both fighters can move."
            )
        branches.append((game.save_state(), keys[_BRANCH_ROWS:], np.stack([*map(game.step, keys[_BRANCH_ROWS:])])))
        if not any(_acts_after_waiting(game) for _ in range(_WAITS)):
            raise WanToFightError(
                f"The pads do nothing in start {seed // 2 + 1}, so its episodes would be empty. Put the start where "
                "both fighters can move."
            )
    for state, keys, played in branches:
        _compare("replay from the middle of a fight", game.render(state, keys)[1:], played)


def _acts_after_waiting(game: Game) -> bool:
    for _ in range(_WAIT_ROWS):
        game.step(holding(0))
    return pads_act(game, game.bookmark())


def _compare(name: str, again: Frames, played: Frames) -> None:
    if wrong := [number for number, frame in enumerate(played) if not replays_alike(again[number], frame)]:
        raise WanToFightError(
            f"A {name} of the same keys differs in {len(wrong)} frames, from frame {wrong[0]}. Let `boot` run "
            "longer, turn off core options that depend on the clock, and close programs that load the machine."
        )


def _compare_key(game: Game, reference: Game, moments: Sequence[Moment], player: int, key: Key) -> None:
    for moment in moments:
        if reaction := moment.reaction(player, key):
            rows = np.array([holding(player, key)] * (reaction.row + _COMPARED_ROWS))
            same_frames = np.array_equal(game.render(moment.state, rows), reference.render(moment.state, rows))
            if not same_frames or game.telemetry != reference.telemetry:
                raise WanToFightError(
                    f"{_column(player, key)} does not do on this back end what it does in process. Unplug other "
                    "gamepads, and close programs that load the machine."
                )
            return


def _column(player: int, key: Key) -> str:
    return f"p{player + 1}_{KEY_NAMES[key]}"


def _check_keys(moments: Sequence[Moment]) -> str:
    """A game may have no use for a key, but then it has none on either pad."""
    keys = moments[0].game.keys
    live = [
        {key for key in keys if any(moment.reaction(player, key) for moment in moments)} for player in range(PLAYERS)
    ]
    used, dead = live[0] | live[1], list[str]()
    for player, working in enumerate(live):
        # Where the only attack is a serve, one player has it at a time.
        waits_its_turn = bool(working) and working.isdisjoint(ATTACK_KEYS)
        lacking = (used or set(keys)) - working - set(ATTACK_KEYS * waits_its_turn)
        dead += [_column(player, key) for key in sorted(lacking)]
    if dead:
        raise WanToFightError(
            f"No effect from {', '.join(dead)}. Check `buttons`, and that the start has two people playing."
        )
    unused = ", ".join(KEY_NAMES[key] for key in keys if key not in used)
    return f"{sum(map(len, live))} keys change the picture" + (f"; none of {unused} did" if unused else "")


def _check_lag(moments: Sequence[Moment], stated: int) -> str:
    if (lag := soonest_reaction(moments)) is None:
        raise WanToFightError("No key shows at all. Check `buttons`, and that the start is in a fight.")
    if lag != stated and soonest_reaction(moments, scrolls=True) != stated:
        raise WanToFightError(
            f"Keys show {lag} frames late, and the game file says `lag: {stated}`. If this game never passed on "
            f"`backend: libretro`, write `lag: {lag}`. Otherwise frames and keys have shifted."
        )
    return f"keys show as soon as {stated} frames after the one that their row produces"

"""Says where a dataset has too little to learn from. The limits are about a tenth of what `quick` collects."""

from collections import Counter
from collections.abc import Iterator, Sequence

from .catalog import Rows
from .episode import Episode
from .header import CURRICULUM
from .keys import COLUMNS

_LEAST_MINUTES, _LEAST_MINUTES_A_PART = 15, 2
_LEAST_KEY_SHARE, _LEAST_CONTACT = 0.005, 0.03
_LEAST_EVENTS = {"hits": 300, "side_swaps": 100, "kos": 10}


def warnings(stats: dict[str, Rows], identities: Sequence[str] = ()) -> Iterator[str]:
    """`identities` are those that the game has, whether or not an episode shows them."""
    play = stats["play"]
    if (minutes := sum(row["minutes"] for row in play)) < _LEAST_MINUTES:
        yield f"Only {minutes:.1f} minutes in all; have {_LEAST_MINUTES} or more. Raise playback.minutes."
    for lesson in CURRICULUM:
        if sum(row["minutes"] for row in play if row["curriculum"] == lesson) < _LEAST_MINUTES_A_PART:
            yield f"Under {_LEAST_MINUTES_A_PART} minutes of the stage {lesson}. Raise playback.minutes.{lesson}."
    shown = dict.fromkeys(identities, 0) | {row["identity"]: row["minutes"] for row in stats["identities"]}
    if rare := [name for name, minutes in shown.items() if minutes < _LEAST_MINUTES_A_PART]:
        yield f"Under {_LEAST_MINUTES_A_PART} minutes of {', '.join(rare)}. Save starts with them, or collect more."
    shares = {row["key"]: row["held_share"] or 0 for row in stats["keys"]}
    if rare := [key for key in COLUMNS if shares[key] < _LEAST_KEY_SHARE]:
        yield f"Held on under {_LEAST_KEY_SHARE:.1%} of frames: {', '.join(rare)}. Record play that uses them."
    if not (watched := [row for row in play if row["contact_share"] is not None]):
        yield "There is no telemetry, so contact, hits, side swaps and KOs are unknown."
        return
    contact = sum(row["contact_share"] * row["frames"] for row in watched) / sum(row["frames"] for row in watched)
    if contact < _LEAST_CONTACT:
        yield f"The fighters touch on only {contact:.1%} of frames. Raise playback.steering."
    for event, least in _LEAST_EVENTS.items():
        counts = [row[event] for row in watched if row[event] is not None]
        if counts and sum(counts) < least:
            name = {"kos": "KOs"}.get(event, event.replace("_", " "))
            yield f"Only {sum(counts)} {name}; have {least} or more. Collect more or longer full matches."


def left_out(recorded: Sequence[Episode], dataset: Sequence[Episode]) -> Iterator[str]:
    """A warning of the `recorded` rounds that `dataset` lacks. It may have one under another name, at another size."""

    def rounds(episodes: Sequence[Episode]) -> Counter[tuple[str, tuple[int, ...], float]]:
        headers = (episode.header for episode in episodes)
        return Counter((one.start_state, one.counts.held, one.frames / one.game.fps) for one in headers)

    if missing := list((rounds(recorded) - rounds(dataset)).elements()):
        count, minutes = len(missing), sum(seconds for *_, seconds in missing) / 60
        yield (
            f"These figures leave out {count} recorded round{'s' * (count > 1)} ({minutes:.1f} minutes) that this "
            "version lacks. `wantofight run` adds new rounds, unless dataset.version is set."
        )

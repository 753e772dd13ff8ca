"""The report of a search: how often each kind of fault came, and one of each group beside the real game."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ...episodes.game import Game
from ...models.engine import StreamingEngine, play_trace
from ..search.faults import FAULTS_FILE, Fault, Faults
from ..search.outcomes import REST_KEYS
from ..stats.results import PAGE_FILE
from .page import Table, render
from .side_by_side import Video, beside, film


def write_search(folder: Path, found: Faults, game: Game, engine: StreamingEngine) -> None:
    found.write(folder / FAULTS_FILE)

    def video(name: str, group: list[Fault]) -> Video:
        start, keys = (
            game.reset(state=group[0].state),
            game.forbidden.clean(np.concatenate([group[0].pressed, REST_KEYS])),
        )
        frames = beside(game.render(start.state, keys), play_trace(engine, start, keys, 0), keys)
        return film(f"{name}. Found {len(group)} times.", Path(scratch) / "film.mp4", frames, game.info.rate)

    with TemporaryDirectory() as scratch:
        videos = [video(*group) for group in found.groups().items()]
    rates = Table("", ["Fault", "Times a minute"], [[kind, f"{rate:.2f}"] for kind, rate in found.rates().items()])
    render(folder / PAGE_FILE, "search.html", found=found, rates=rates, videos=videos)

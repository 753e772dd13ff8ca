"""An order says all that decides one batch, so that any host with the game collects the same episodes for it."""

import math
from pathlib import Path
from typing import get_args

from pydantic import NonNegativeInt

from ...collectors.config import GameConfig, RecordingConfig
from ...collectors.game_file import ARENA, game_rate
from ...collectors.rollouts.collection import Job, bot_jobs, collect, playback_jobs
from ...collectors.rollouts.mending import Trace, mending_jobs
from ...collectors.rollouts.recording import at_size
from ...episodes.batch_names import FAULTS_MARK
from ...episodes.dataset import BATCH_FILE, BATCHES, BatchName, Manifest, finished_batches, in_split
from ...episodes.errors import WanToFightError
from ...episodes.header import Split
from ...episodes.progress import Report
from ...episodes.stored import Document, short_hash, tree_hash
from ...policy.corpus import active_minutes
from ...policy.sampler import WEIGHTS_FILE, Sampler
from ..workspace import paths
from ..workspace.params import Params
from .adoption import adopt_batch
from .ledger import COLLECTED, Ledger, Recipe, Version


class Order(Document):
    batch: BatchName
    seed: NonNegativeInt
    recipe: Recipe
    bots: RecordingConfig | None = None
    """What bots are to play, in place of the recipe's policy."""
    faults: tuple[Trace, ...] = ()
    """What is to be played with its neighbours, in place of either."""

    def folder(self, root: Path) -> Path:
        return root / BATCHES / self.batch

    def is_filled(self, root: Path) -> bool:
        return (self.folder(root) / BATCH_FILE).exists()

    def fill(self, root: Path, params: Params, report: Report = lambda _: None) -> Path:
        """Collect what the batch still lacks, on this machine's copy of the game."""
        if not self.is_filled(root):
            if params.operations.role == "trainer":
                raise WanToFightError(f"A trainer cannot play batch {self.batch}. `wantofight run` asks a host for it.")
            game = params.game.model_copy(update={"size": self.recipe.size, "stage": self.recipe.stage})
            collect(self.folder(root), "bots" if self.bots else "playback", game, lambda: self.jobs(root, game), report)
        return self.folder(root)

    def jobs(self, root: Path, game: GameConfig) -> list[Job]:
        if self.faults:
            return mending_jobs(self.faults, sum(self.recipe.playback.minutes.values()), self.seed, game_rate(game))
        if self.bots is not None:
            return bot_jobs(self.bots, self.seed, game_rate(game))
        sampler = Sampler.load(Ledger(root).policy(str(self.recipe.policy)))
        return playback_jobs(self.recipe.playback, self.seed, sampler.sample, game_rate(game))


def recipe_of(params: Params, policy: str | None = None) -> Recipe:
    return Recipe(size=params.game.size, stage=params.game.stage, playback=params.playback, policy=policy)


def _in_service(root: Path, params: Params, order: Order) -> Order:
    """The pipeline needs its own batches, so one that is retired is played again from other seeds."""
    ledger = Ledger(root)
    if order.batch not in ledger.aliases() and (params.operations.role != "trainer" or params.game.name == ARENA):
        adopt_batch(root, order.batch, params.game, lambda: order.jobs(root, params.game))
    order = order.model_copy(update={"batch": ledger.aliases().get(order.batch, order.batch)})
    retired = ledger.retired()
    while order.batch in retired:
        name = short_hash(order.batch)
        order = order.model_copy(update={"batch": f"{order.batch.partition('-')[0]}-{name}", "seed": int(name, 16)})
    return order


def recorded_batches(root: Path, params: Params) -> list[Path]:
    retired = Ledger(root).retired()
    return [at_size(batch, params.game) for batch in finished_batches(root, "recorded") if batch.name not in retired]


def recorded_minutes(root: Path, batches: list[Path]) -> list[float]:
    """Of active play, in each split."""
    rounds = Manifest.of(batches).episodes(root)
    return [active_minutes(in_split(rounds, split)) for split in get_args(Split)]


def bots_order(root: Path, params: Params, recorded: list[float]) -> Order | None:
    """For the minutes that people's play lacks."""
    # In whole minutes, so that a short recording leaves the bots' batch as it is.
    lacking = params.recordings.minutes - math.floor(sum(recorded))
    if not all(recorded):
        # The policy needs play to learn from and play to be scored on. The smallest batch of bots has both.
        lacking = max(lacking, 1 / 60)
    if lacking <= 0:
        return None
    config = params.recordings.model_copy(update={"minutes": lacking})
    name = short_hash(params.seed, params.placeless().game, config, tree_hash(root / paths.CODE / "recordings"))
    order = Order(batch=f"bots-{name}", seed=params.seed, recipe=recipe_of(params), bots=config)
    return _in_service(root, params, order)


def playback_order(root: Path, params: Params, name: str) -> Order:
    policy = Ledger(root).add_policy(root / paths.POLICY / WEIGHTS_FILE)
    return _in_service(root, params, Order(batch=name, seed=params.seed, recipe=recipe_of(params, policy)))


def latest_recipe(root: Path, params: Params) -> Recipe:
    return recipe_of(params) if (version := Ledger(root).latest(Version)) is None else version.recipe


def hourly_orders(
    root: Path, params: Params, hours: float, label: str, hosts: int = 1, faults: tuple[Trace, ...] = ()
) -> list[Order]:
    """`hours` of the `faults`, or else in the latest version's mix, which bots play until there is a policy.

    A part is at most an hour. Its seed is the hash of its name, so `label` must be new for each collection.
    """
    recipe, parts = latest_recipe(root, params), max(math.ceil(hours), hosts)
    minutes, mix = 60 * hours / parts, recipe.playback.minutes
    shares = {lesson: minutes * weight / sum(mix.values()) for lesson, weight in mix.items()}
    recipe = recipe.model_copy(update={"playback": recipe.playback.model_copy(update={"minutes": shares})})
    bots = None if recipe.policy or faults else params.recordings.model_copy(update={"minutes": minutes})
    names = (f"{COLLECTED}{label}{FAULTS_MARK if faults else '-'}{part:03}" for part in range(parts))
    return [
        Order(batch=name, seed=int(short_hash(name), 16), recipe=recipe, bots=bots, faults=faults) for name in names
    ]

"""What a workspace knows of its batches and dataset versions. See docs/formats.md.

Each fact is a small file that is never changed, so two machines agree once each has copied what it lacks.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from shutil import copyfile
from typing import Annotated, TypeVar

from pydantic import Field

from ...collectors.arena.game import ArenaStage
from ...collectors.config import PlaybackConfig
from ...collectors.libretro.builds import Sample
from ...episodes.dataset import BATCH_FILE, Batch, BatchEntry, BatchKind, BatchName, Manifest, batch_episodes
from ...episodes.errors import WanToFightError
from ...episodes.frames import Size
from ...episodes.game import GameInfo
from ...episodes.stored import Config, Document, atomic, file_hash, tree_hash

LEDGER = Path("data/ledger")
COLLECTED = "collected-"
"""Begins the name of a batch that was asked for by the hour."""
Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{12}$")]


class Fact(Document):
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))


class BatchRecord(Fact):
    name: BatchName
    hash: str
    kind: BatchKind
    game: GameInfo
    size: Size
    episodes: int
    frames: int
    pointer: dict[str, str | int]
    """Its entry in its .dvc file."""


class Recipe(Config):
    """How the dataset was played back, so that a host can collect more of the same."""

    size: Size
    stage: ArenaStage
    playback: PlaybackConfig
    policy: Hash | None


class Version(Fact):
    manifest: Manifest
    recipe: Recipe


class Retirement(Fact):
    batch: BatchName
    retired: bool
    reason: str


class Alias(Fact):
    """The batch that the pipeline would call `name` is already there as `batch`."""

    name: BatchName
    batch: BatchName


class HostedGame(Fact):
    format: int = 2
    version: str
    sample: Sample | None = None


AnyFact = TypeVar("AnyFact", bound=Fact)
FOLDERS: dict[type[Fact], str] = {
    BatchRecord: "batches",
    Version: "versions",
    Retirement: "retirements",
    Alias: "aliases",
    HostedGame: "games",
}


@dataclass(frozen=True)
class Ledger:
    root: Path

    def folder(self, kind: type[Fact]) -> Path:
        return self.root / LEDGER / FOLDERS[kind]

    def all(self, kind: type[AnyFact]) -> list[AnyFact]:
        """Oldest first."""
        return sorted(map(kind.read, self.folder(kind).glob("[!.]*.json")), key=lambda fact: fact.time)

    def latest(self, kind: type[AnyFact]) -> AnyFact | None:
        path = max(self.folder(kind).glob("[!.]*.json"), default=None)
        return None if path is None else kind.read(path)

    def add(self, fact: Fact, label: str) -> None:
        fact.write(self.folder(type(fact)) / f"{fact.time:%Y%m%dT%H%M%S%f}-{label}.json")

    def record_of(self, batch: str) -> Path:
        return self.folder(BatchRecord) / f"{batch}.json"

    def batches(self) -> dict[str, BatchRecord]:
        return {record.name: record for record in self.all(BatchRecord)}

    def add_batch(self, folder: Path, pointer: dict[str, str | int]) -> None:
        headers = [episode.header for episode in batch_episodes(folder)]
        BatchRecord(
            name=folder.name,
            hash=file_hash(folder / BATCH_FILE),
            kind=Batch.read(folder / BATCH_FILE).kind,
            game=headers[0].game,
            size=headers[0].size,
            episodes=len(headers),
            frames=sum(header.frames for header in headers),
            pointer=pointer,
        ).write(self.record_of(folder.name))

    def policy(self, name: str) -> Path:
        return self.root / LEDGER / "policies" / f"{name}.safetensors"

    def add_policy(self, weights: Path) -> str:
        if not self.policy(name := tree_hash(weights)).exists():
            with atomic(self.policy(name)) as partial:
                copyfile(weights, partial)
        return name

    def aliases(self) -> dict[str, str]:
        return {fact.name: fact.batch for fact in self.all(Alias)}

    def retired(self) -> dict[str, str]:
        """The reason for each batch that is retired now."""
        last = {fact.batch: fact for fact in self.all(Retirement)}
        return {name: fact.reason for name, fact in last.items() if fact.retired}

    def version(self, name: str) -> Version:
        """`name` is a version, or the start of one."""
        paths = {path.stem.partition("-")[2]: path for path in sorted(self.folder(Version).glob("[!.]*.json"))}
        if len(found := [path for version, path in paths.items() if version.startswith(name)]) != 1:
            raise WanToFightError(
                f"{len(found)} dataset versions match {name!r}. `wantofight data versions` lists them."
            )
        return Version.read(found[0])

    def add_version(self, manifest: Manifest, recipe: Recipe) -> None:
        latest = self.latest(Version)
        if latest is None or (latest.manifest, latest.recipe) != (manifest, recipe):
            # The machine that wrote the latest may have a clock that is ahead.
            time = max(datetime.now(UTC), latest.time + timedelta(microseconds=1)) if latest else datetime.now(UTC)
            self.add(Version(time=time, manifest=manifest, recipe=recipe), manifest.version)

    def with_collected(self, base: Iterable[BatchEntry], game: GameInfo, size: Size) -> Manifest:
        """`base`, and then all that was collected by the hour on that game at that size. Nothing retired."""
        collected = (
            BatchEntry(name=name, hash=record.hash)
            for name, record in sorted(self.batches().items())
            if name.startswith(COLLECTED) and (record.game, record.size) == (game, size)
        )
        entries, retired = (
            [*(entry for entry in base if not entry.name.startswith(COLLECTED)), *collected],
            self.retired(),
        )
        return Manifest(batches=tuple(entry for entry in entries if entry.name not in retired))

    def advance(self, recipe: Recipe | None = None) -> str | None:
        """Add the version that follows from batches collected or retired since the latest, and give its name.

        With no version yet, there is one only if a `recipe` is given.
        """
        latest, records = self.latest(Version), self.batches()
        if latest is not None:
            base, recipe = latest.manifest.batches, latest.recipe
            like = records.get(base[-1].name) if base else None
        else:
            base, like = (), next((record for name, record in records.items() if name.startswith(COLLECTED)), None)
        if like is None or recipe is None:
            return None
        self.add_version(manifest := self.with_collected(base, like.game, like.size), recipe)
        return manifest.version

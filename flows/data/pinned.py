"""The list of episodes that the codec trains on."""

from pathlib import Path

from ...episodes.dataset import Manifest
from ...episodes.episode import Episode
from ...episodes.stored import Document


class Pinned(Document):
    chosen_for: str
    manifest: Manifest
    ids: tuple[str, ...]

    def episodes(self, root: Path) -> list[Episode]:
        ids = set(self.ids)
        return [episode for episode in self.manifest.episodes(root) if episode.header.id in ids]

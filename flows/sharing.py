"""Writes an engine or a dataset version as a Hugging Face repository with its card. It uploads nothing."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from huggingface_hub import DatasetCardData, ModelCardData

from ..agents.opponent import OpponentHeader
from ..agents.reward_reader import ReaderHeader
from ..collectors.game_file import is_arena
from ..episodes.episode import FRAMES_FILE, HEADER_FILE, STEPS_FILE
from ..episodes.errors import WanToFightError
from ..episodes.game import GameInfo
from ..episodes.header import Split
from ..episodes.stored import atomic
from ..models.backends import graphs
from ..models.bundle import Bundle
from ..models.config import BUNDLE_FILE, bundle_id
from .data.current import current_dataset
from .data.ledger import Ledger
from .workspace.workspace import Workspace

_TAGS = ["wantofight", "world-model", "fighting-game"]
_ENGINE_CARD = """\
# A neural engine of {name}

This WanToFight engine draws {name} from the keys of two players, 8 frames at a time.

| Fact | Value |
|---|---|
| Engine id | `{id}` |
| Frames | {size[0]}x{size[1]}, {fps:g} a second |
| Characters | {characters} |
| Codec | `{codec}` |
| Dataset version | `{version}` |
| Also here | {additions} |

With WanToFight installed, and this repository's name in place of OWNER/NAME, two people play it with
`wantofight play --engine hf://OWNER/NAME`, and `wantofight evaluate` scores it against the real game. In Python:

```python
import numpy as np
from wantofight import Engine

engine = Engine.load("hf://OWNER/NAME")
frames = engine.start(engine.starts[0]).step(np.zeros((8, 2, 8), bool))
```

It knows only the characters, stages and moves that its dataset shows, and does not keep the game's rules exactly.
"""
_DATASET_CARD = """\
# Episodes of {name}

This is version `{version}` of a WanToFight dataset: lossless frames of {name}, {size[0]}x{size[1]} at {fps:g} a second,
with the keys of both players. The characters are {characters}.

| Split | Episodes | Frames | Whose keys |
|---|---|---|---|
{splits}

Only `human` is a person's play. `bot` is a script's, `policy` a keyboard model's, and `import` is from a video.

Each folder SPLIT/BATCH/EPISODE has three files. `episode.json` names the characters, and any `gaps` in the capture.
`frames.parquet` has each frame as raw RGB. `steps.parquet` has the keys, of which row i produces frame i + 1, and
the boxes and health where the game gives them.

```python
from pathlib import Path
import numpy as np
import pyarrow.parquet as pq

episode = next(Path("{split}").glob("*/*"))
steps = pq.read_table(episode / "steps.parquet")
pixels = b"".join(pq.read_table(episode / "frames.parquet")["rgb"].to_pylist())
frames = np.frombuffer(pixels, np.uint8).reshape(-1, {size[1]}, {size[0]}, 3)
```
"""


def share_engine(bundle: Bundle, out: Path, with_game_content: bool) -> None:
    header, game = bundle.header, bundle.cast.game
    found = {"a reward reader": ReaderHeader.folder_for(bundle), "an opponent": OpponentHeader.folder_for(bundle)}
    additions = {name: folder for name, folder in found.items() if folder}
    card = _ENGINE_CARD.format(
        name=game.name,
        id=bundle_id(bundle.folder),
        size=header.size,
        fps=game.fps,
        characters=", ".join(bundle.identities),
        codec=header.codec.kind,
        version=header.dataset_version,
        additions=", ".join(["a keyboard policy", *additions]),
    )
    metadata = ModelCardData(library_name="wantofight", pipeline_tag="image-to-video", tags=_TAGS).to_yaml()
    with _repository(out, game, with_game_content, metadata, card) as partial:
        folders = {folder.name: folder for folder in additions.values()}
        folders |= {graphs.FOLDER: graphs.find_graphs(bundle)} if bundle.is_small else {}
        for name in (BUNDLE_FILE, *bundle.header.files):
            shutil.copyfile(bundle.folder / name, partial / name)
        for name, folder in folders.items():
            shutil.copytree(folder, partial / name, copy_function=shutil.copyfile)


def share_dataset(workspace: Workspace, version: str | None, out: Path, with_game_content: bool) -> None:
    manifest = current_dataset(workspace) if version is None else Ledger(workspace.root).version(version).manifest
    if not (episodes := manifest.episodes(workspace.root)):
        raise WanToFightError(f"Dataset version {manifest.version} has no episodes.")
    headers = [episode.header for episode in episodes]
    splits = {split: some for split in get_args(Split) if (some := [one for one in headers if one.split == split])}
    card = _DATASET_CARD.format(
        name=headers[0].game.name,
        version=manifest.version,
        size=headers[0].size,
        fps=headers[0].game.fps,
        characters=", ".join(sorted({name for header in headers for name in header.identities})),
        split=next(iter(splits)),
        splits="\n".join(
            f"| {split} | {len(some)} | {sum(one.frames for one in some):,} | "
            f"{', '.join(sorted({f'`{source}`' for one in some for source in one.sources}))} |"
            for split, some in splits.items()
        ),
    )
    configs = [
        {"config_name": Path(file).stem, "data_files": [{"split": one, "path": f"{one}/*/*/{file}"} for one in splits]}
        for file in (STEPS_FILE, FRAMES_FILE)
    ]
    metadata = DatasetCardData(task_categories=["image-to-video"], tags=_TAGS, configs=configs).to_yaml()
    with _repository(out, headers[0].game, with_game_content, metadata, card) as partial:
        for episode in episodes:
            (folder := partial.joinpath(episode.header.split, *episode.folder.parts[-2:])).mkdir(parents=True)
            for file in (episode.folder / HEADER_FILE, *map(episode.checked, (FRAMES_FILE, STEPS_FILE))):
                shutil.copyfile(file, folder / file.name)


@contextmanager
def _repository(out: Path, game: GameInfo, with_game_content: bool, metadata: str, card: str) -> Iterator[Path]:
    """A folder to fill, which appears as `out` once it is whole."""
    if not is_arena(game):
        if not with_game_content:
            raise WanToFightError(
                f"The folder would hold frames and saved states of {game.name}, which belong to that game's owner. "
                "If you have the right to publish them, or will keep them to yourself, pass --with-game-content."
            )
        card += f"\nThis holds frames and saved states of {game.name}, which belong to that game's owner.\n"
    if out.exists():
        raise WanToFightError(f"{out} exists. Name a new folder.")
    with atomic(out) as partial:
        partial.mkdir()
        (partial / "README.md").write_text(f"---\n{metadata}\n---\n\n{card}", encoding="utf-8")
        yield partial

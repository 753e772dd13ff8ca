"""A workspace: one folder with the graph, the parameters, the data and everything made from them."""

import json
import shutil
import socket
from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...collectors.game_file import (
    GAMES,
    resolve_stored,
)
from ...episodes.errors import WanToFightError
from ...episodes.stored import atomic, short_hash, tree_hash
from ...episodes.yaml_file import read_yaml, write_yaml
from ...models.config import BUNDLE_FILE
from . import paths
from .games import adopt_files, game_in, set_game
from .kept import keep
from .migration import current_document, upgrade_files
from .naming import run_name, trained_values
from .params import TEMPLATES, Params, apply_changes, assign, lookup, parse_params
from .sizing import follow_game


def check_game(folder: Path, game: str | None) -> None:
    if game is not None and game_in(folder, game) != (current := params_for(folder, None).game.name):
        raise WanToFightError(f"{folder} is a workspace for {current}. Use {game} in another --workspace.")


def is_workspace(folder: Path) -> bool:
    return (folder / paths.PARAMS).is_file() and (folder / paths.GRAPH).is_file()


def check_folder(folder: Path) -> None:
    """Stages replace whatever lies where their outputs go, so a workspace begins in an empty folder."""
    if folder.resolve() == TEMPLATES.resolve():
        raise WanToFightError(f"{folder} holds the templates. Choose another folder for the workspace.")
    if folder.exists() and not is_workspace(folder):
        # An `init` that was stopped leaves the first two.
        harmless = (paths.PARAMS.name, GAMES, "lost+found")
        names = (path.name for path in folder.iterdir() if path.name not in harmless)
        if foreign := sorted(name for name in names if name == ".dvc" or not name.startswith(".")):
            raise WanToFightError(
                f"{folder} is neither empty nor a workspace: it holds {foreign[0]}. Name a new folder with --workspace."
            )


def _stored_document(folder: Path) -> tuple[MutableMapping[str, Any], bool]:
    return current_document(folder if (folder / paths.PARAMS).exists() else TEMPLATES)


def _change_for_storing(document: MutableMapping[str, Any], profile: str | None, settings: Sequence[str]) -> None:
    endpoint = document.get("judge", {}).get("endpoint")
    apply_changes(document, profile, settings)
    if parse_params(document).judge.endpoint not in (None, endpoint):
        raise WanToFightError(
            "judge.endpoint is sent frames and a key, so it is not stored. Give it to `evaluate` or `ablate`."
        )


def kept_values(folder: Path, profile: str | None, settings: Sequence[str]) -> dict[str, Any]:
    """The user's own values that would stand against those of `profile`."""
    return apply_changes(_stored_document(folder)[0], profile, settings)


def params_for(folder: Path, game: str | None, profile: str | None = None, settings: Sequence[str] = ()) -> Params:
    """Those of the workspace, or of a new one, with these changes. Nothing is written."""
    return parse_params(document_for(folder, game, profile, settings))


def document_for(
    folder: Path, game: str | None, profile: str | None, settings: Sequence[str]
) -> MutableMapping[str, Any]:
    """As params.yaml would have them, with no default filled in."""
    document, _ = _stored_document(folder)
    apply_changes(document, profile, settings)
    name = resolve_stored(folder, parse_params(document).game.name) if game is None else game_in(folder, game)
    assign(document, "game.name", name)
    if game or profile or settings:
        follow_game(folder, document, settings)
    return document


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def open(cls, folder: Path) -> "Workspace":
        if not is_workspace(folder):
            raise WanToFightError(f"{folder} is not a workspace. Make one with `wantofight run`, or pass --workspace.")
        return cls(folder.resolve())

    @classmethod
    def prepare(
        cls,
        folder: Path,
        profile: str | None = None,
        game: str | None = None,
        settings: Sequence[str] = (),
        files: Mapping[str, str] | None = None,
        with_starts: bool = True,
    ) -> "Workspace":
        """Make or update the workspace in `folder`. Bad values are refused before anything is written."""
        root = folder.resolve()
        check_folder(folder)
        document, outdated = _stored_document(root)
        _change_for_storing(document, profile, settings)
        if files:
            adopt_files(root, game, files)
        if changed := not (root / paths.PARAMS).exists() or profile or game or settings:
            set_game(root, document, game, settings, with_starts)
        # The rest goes first, because the format in params.yaml speaks for all.
        if outdated:
            upgrade_files(root)
        if changed or outdated:
            write_yaml(root / paths.PARAMS, document)
        if not (root / paths.GRAPH).exists():
            with atomic(root / paths.GRAPH) as partial:
                shutil.copyfile(TEMPLATES / paths.GRAPH, partial)
        (root / paths.WARM_START).mkdir(exist_ok=True)
        return cls(root)

    def params(self) -> Params:
        return params_for(self.root, None)

    def stages(self) -> dict[str, Any]:
        return dict(read_yaml(self.root / paths.GRAPH)["stages"])

    def default_stages(self) -> list[str]:
        """Those that `run` runs. The rest serve promotion and the full evaluation."""
        return [name for name, stage in self.stages().items() if not stage.get("meta", {}).get("on_request")]

    def stage(self, name: str) -> dict[str, Any]:
        stages = self.stages()
        if name not in stages:
            raise WanToFightError(f"Unknown stage {name!r}. The stages are: {', '.join(stages)}.")
        return dict(stages[name])

    def stage_params(self, name: str) -> dict[str, Any]:
        values = self.params().placeless().model_dump(mode="json")
        return {section: lookup(values, section) for section in self.stage(name).get("params", ())}

    def work_folder(self, name: str) -> Path:
        """For a stage's checkpoint and metrics. It is named by the stage's parameters and inputs."""
        inputs = [self.root / dependency for dependency in self.stage(name).get("deps", ())]
        for path in inputs:
            if not path.exists():
                raise WanToFightError(f"Stage {name} needs {path}. Make it with `wantofight run --until {name}`.")
        return (
            self.root
            / paths.WORK
            / f"{name}-{short_hash(self.stage_params(name), [tree_hash(path) for path in inputs])}"
        )

    def folders_in_use(self) -> dict[str, Path]:
        """By the start of its path, each kind of folder under work/. A kind is absent where that cannot be told."""
        root, current = self.root, {}
        for name in self.stages():
            with suppress(WanToFightError):
                current[f"{paths.WORK.as_posix()}/{name}-"] = self.work_folder(name).relative_to(root)
        if (root / paths.LATENTS).exists():
            current[f"{paths.ENCODED.as_posix()}/"] = Path(json.loads((root / paths.LATENTS).read_bytes())["folder"])
        if (root / paths.CODE / "evaluate").exists():
            current[f"{paths.SCORED.as_posix()}/"] = paths.SCORED / tree_hash(root / paths.CODE / "evaluate")
        return current

    def keep_engine(self) -> Path | None:
        """So that the next run does not replace the only copy. Gives the folder, if there is an engine."""
        if not (self.root / paths.ENGINE / BUNDLE_FILE).exists():
            return None
        return keep(self.root, self.root / paths.ENGINE, run_name(trained_values(self.root, self.params())))

    def identity(self) -> str:
        """Tells it from other workspaces that share a server or a remote."""
        return short_hash(socket.gethostname(), str(self.root))

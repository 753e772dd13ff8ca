"""The engine that is to be scored, with its teacher and its parameters where its workspace has them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...collectors.config import GameConfig
from ...collectors.game_file import ARENA, load_game
from ...episodes.cast import Cast
from ...episodes.errors import WanToFightError
from ...models.building import for_play
from ...models.bundle import Bundle
from ...models.config import bundle_id
from ...models.streaming import Streamer
from ...models.weights import best_device
from ..tracking.engines import find_bundle
from ..workspace import paths
from ..workspace.naming import run_name, trained_values
from ..workspace.params import leaves
from ..workspace.workspace import Workspace, params_for
from .context import Context
from .encoding import load_codec
from .networks import load_transformer


@dataclass(frozen=True)
class Candidate:
    name: str
    bundle: Bundle
    teacher: Streamer | str
    """Or why there is none."""
    parameters: dict[str, Any]

    @classmethod
    def of(cls, source: Path, teacher_steps: int) -> "Candidate":
        folder = find_bundle(source).resolve()
        bundle, root = Bundle.open(folder), folder.parent
        header = bundle.header
        configs = {"transformer": header.transformer, "sampler": header.sampler}
        parameters = dict(leaves({name: config.model_dump(mode="json") for name, config in configs.items()}))
        if folder != root / paths.ENGINE or not (root / paths.PARAMS).is_file():
            name = (
                root.name if root.parent.name == paths.KEPT.name else f"{bundle.cast.game.name}-{bundle_id(folder)[:8]}"
            )
            return cls(name, bundle, "A bundle has no teacher. Name the workspace that trained it.", parameters)
        params = params_for(root, None)
        parameters = trained_values(root, params) | parameters
        name = run_name(parameters)
        try:
            context = Context(root, params, root / paths.WORK)
            networks = load_codec(context, paths.CODEC), load_transformer(context, paths.TEACHER)
        except WanToFightError as error:
            return cls(name, bundle, str(error), parameters)
        sampler = header.sampler.many_steps(teacher_steps, header.transformer.shift)
        return cls(name, bundle, for_play(Streamer(*networks, sampler), best_device()), parameters)


def game_of(workspace: Workspace, bundle: Bundle) -> GameConfig:
    """The workspace's game, at the engine's size and on its stage."""
    game, drawn = workspace.params().game, bundle.cast.game
    stage = drawn.variant if game.name == drawn.name == ARENA else game.stage
    return game.model_copy(update={"size": bundle.header.size, "stage": stage})


def check_draws_game(workspace: Workspace, bundle: Bundle) -> None:
    game = game_of(workspace, bundle)
    if workspace.params().operations.role == "trainer":
        cast = Cast.load(workspace.root / paths.CAST)
    else:
        with load_game(game.name, game.size, game.stage) as opened:
            cast = Cast(opened.info, opened.portraits, [])
    if cast.game != bundle.cast.game or not set(cast.portraits) <= set(bundle.identities):
        raise WanToFightError(
            f"The engine draws {bundle.cast.game.name}, and {workspace.root} has another game, stage or cast. "
            "Pass a new --workspace, and --game if the game is not built in."
        )

"""Whether an engine draws a workspace's game."""

from ...collectors.config import GameConfig
from ...collectors.game_file import ARENA, load_game
from ...episodes.cast import Cast
from ...episodes.errors import WanToFightError
from ...models.bundle import Bundle
from ..workspace import paths
from ..workspace.workspace import Workspace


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

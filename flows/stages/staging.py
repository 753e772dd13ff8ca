"""The stages that render what the full evaluation needs from the real game."""

from typing import get_args

from ...evaluation.config import Kind, ShortKind
from ...evaluation.judges.examples import render_examples
from ...evaluation.protocols.staging import render_protocol
from ..workspace import paths
from .context import Context
from .games import open_sized


def protocols(context: Context) -> None:
    counts: dict[Kind, int] = {kind: context.params.protocols[kind] for kind in get_args(ShortKind)}
    with open_sized(context) as game:
        render_protocol(game, context.params.suite.name, counts, context.root / paths.PROTOCOLS)


def sessions(context: Context) -> None:
    suite, config = context.params.suite.name, context.params.sessions
    with open_sized(context) as game:
        render_protocol(game, suite, {"long": config.count}, context.root / paths.SESSIONS, config.seconds)


def examples(context: Context) -> None:
    with open_sized(context) as game:
        render_examples(game, context.params.examples.frames, context.root / paths.EXAMPLES)

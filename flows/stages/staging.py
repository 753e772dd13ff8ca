"""The stages that render what scoring needs from the real game."""

from typing import get_args

from ...evaluation.config import PROMOTION_KINDS, ProtocolKind
from ...evaluation.judges.examples import render_examples
from ...evaluation.suites.staging import protocol_quotas, render_suite, session_quota, short_quotas
from ..workspace import paths
from .context import Context
from .games import open_sized


def ground_truth(context: Context) -> None:
    suite = context.params.suite
    with open_sized(context) as game:
        render_suite(game, suite.name, short_quotas(suite), context.root / paths.SUITE, suite)


def validation(context: Context) -> None:
    params = context.params
    combat = protocol_quotas({kind: params.protocols[kind] for kind in PROMOTION_KINDS})
    quotas = short_quotas(params.suite, params.evaluation.drift_seconds) | combat
    with open_sized(context) as game:
        render_suite(game, "validation", quotas, context.root / paths.VALIDATION, params.suite)


def protocols(context: Context) -> None:
    quotas = protocol_quotas({kind: context.params.protocols[kind] for kind in get_args(ProtocolKind)})
    with open_sized(context) as game:
        render_suite(game, context.params.suite.name, quotas, context.root / paths.PROTOCOLS)


def sessions(context: Context) -> None:
    params = context.params
    quota = session_quota("long", params.sessions.count, params.sessions.seconds)
    with open_sized(context) as game:
        render_suite(game, params.suite.name, quota, context.root / paths.SESSIONS)


def examples(context: Context) -> None:
    with open_sized(context) as game:
        render_examples(game, context.params.examples.frames, context.root / paths.EXAMPLES)

from typing import get_args

import pytest

from wantofight.evaluation.config import ProtocolKind, SuiteConfig
from wantofight.evaluation.stats.results import figures_of
from wantofight.evaluation.stats.samples import join_parts, read_samples
from wantofight.evaluation.suites.staging import protocol_quotas, render_suite, session_quota, short_quotas
from wantofight.evaluation.suites.suite import Suite


@pytest.fixture(scope="session")
def suite(tmp_path_factory, arena):
    folder = tmp_path_factory.mktemp("suite")
    render_suite(arena, "validation", short_quotas(SuiteConfig(name="validation", traces=50, frames=33), 4), folder)
    return Suite(folder)


@pytest.fixture(scope="session")
def protocol(tmp_path_factory, arena):
    folder = tmp_path_factory.mktemp("protocol")
    counts = dict.fromkeys(get_args(ProtocolKind), 26) | {
        "basic": 32,
        "knockout": 8,
        "assault": 4,
        "wall_block": 4,
        "chords": 2,
    }
    render_suite(arena, "validation", protocol_quotas(counts) | session_quota("long", 2, 70), folder)
    return Suite(folder)


@pytest.fixture(scope="session")
def segments(protocol):
    return lambda *kinds: [segment for shard in protocol.shards if shard.kind in kinds for segment in shard.segments()]


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """Each subject's parts -> its figures' values."""

    def of(parts):
        join_parts(path := tmp_path_factory.mktemp("samples") / "samples.parquet", parts)
        return {
            subject: {name: figure.value for name, figure in figures_of(series).items()}
            for subject, series in read_samples(path).items()
        }

    return of

import pytest

from wantofight.evaluation.config import SuiteConfig
from wantofight.evaluation.protocols.scenes import SCENES
from wantofight.evaluation.protocols.sequences import Protocol
from wantofight.evaluation.protocols.staging import render_protocol
from wantofight.evaluation.results import figures_of
from wantofight.evaluation.samples import join_parts, read_samples
from wantofight.evaluation.suite import Suite, render_suite


@pytest.fixture(scope="session")
def suite(tmp_path_factory, arena):
    folder = tmp_path_factory.mktemp("suite")
    render_suite(arena, SuiteConfig(name="validation", traces=100, frames=33), folder)
    return Suite(folder)


@pytest.fixture(scope="session")
def protocol(tmp_path_factory, arena):
    folder = tmp_path_factory.mktemp("protocol")
    counts = dict.fromkeys(SCENES, 26) | {"basic": 32, "knockout": 8, "assault": 4, "long": 2}
    render_protocol(arena, "validation", counts, folder, 70)
    return Protocol(folder)


@pytest.fixture(scope="session")
def stretches(protocol):
    return lambda *kinds: [reel for batch in protocol.batches if batch.kind in kinds for reel in batch.reels()]


@pytest.fixture(scope="session")
def figures(tmp_path_factory):
    """Each subject's parts -> its figures' values."""

    def of(parts):
        join_parts(path := tmp_path_factory.mktemp("samples") / "samples.parquet", parts)
        return {
            subject: {name: figure.value for name, figure in figures_of(own).items()}
            for subject, own in read_samples(path).items()
        }

    return of

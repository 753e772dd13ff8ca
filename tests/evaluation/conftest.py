import pytest

from wantofight.evaluation.config import SuiteConfig
from wantofight.evaluation.suite import Suite, render_suite


@pytest.fixture(scope="session")
def suite(tmp_path_factory, arena):
    folder = tmp_path_factory.mktemp("suite")
    render_suite(arena, SuiteConfig(name="validation", traces=100, frames=33), folder)
    return Suite(folder)

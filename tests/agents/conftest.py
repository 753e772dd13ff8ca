import pytest

from wantofight import Engine


@pytest.fixture(scope="session")
def shipped():
    return Engine.load("shipped", backend="torch")

import pytest

from tests.runner import Runner
from tests.runners.operators.desk import Desk


@pytest.fixture
def desk(daemon):
    return Desk(daemon)


@pytest.fixture(scope="session")
def runner(daemon, tmp_path_factory):
    """It has no display, so its questions appear in the cockpit."""
    with Runner(daemon, tmp_path_factory.mktemp("operator")) as started:
        yield started

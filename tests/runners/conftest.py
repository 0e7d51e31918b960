import pytest

from tests.agent import Agent


@pytest.fixture(scope="module")
def caller(daemon, tmp_path_factory):
    """One kernel for a whole file, for tests that leave nothing behind in it."""
    with Agent(daemon, tmp_path_factory.mktemp("project")) as connected:
        yield connected

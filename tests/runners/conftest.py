import pytest

from tests.agent import Agent
from tests.conftest import send_to


@pytest.fixture(scope="module", params=["local", "enrolled_runner", "direct_runner"])
def caller(request, daemon, tmp_path_factory):
    """One kernel for a whole file on each kind of machine, for tests that leave nothing in it."""
    with Agent(daemon, tmp_path_factory.mktemp("project")) as connected:
        send_to(request.param, connected, request)
        yield connected

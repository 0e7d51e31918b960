import pytest

from tests.daemon import Daemon
from tests.memory.suggestions.past import Past


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    """Its own, since suggestions and their rerun are the whole daemon's."""
    with Daemon(tmp_path_factory.mktemp("suggesting")) as shared:
        yield shared


@pytest.fixture
def past(daemon, tmp_path):
    return Past(daemon, tmp_path)

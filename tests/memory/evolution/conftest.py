import pytest

from tests.daemon import Daemon
from tests.memory.evolution.project import Project


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    """Not the shared one, since these tests leave dead jobs."""
    with Daemon(tmp_path_factory.mktemp("evolution")) as own:
        yield own


@pytest.fixture
def project(daemon, tmp_path):
    return Project(daemon, tmp_path)

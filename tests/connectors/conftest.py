import pytest

from tests.daemon import Daemon


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    """A search sees every connector, so these tests share a daemon with no others."""
    with Daemon(tmp_path_factory.mktemp("connectors")) as private:
        yield private


@pytest.fixture
def folder(agent):
    """The agent's connector folder. Its notes and hints are gone after the test."""
    path = agent.daemon.home / "connectors" / agent.connector
    path.mkdir(parents=True)
    yield path
    for name in ("NOTES.md", "synthesis_hints.yaml"):
        (path / name).unlink(missing_ok=True)

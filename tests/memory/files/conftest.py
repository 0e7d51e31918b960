import pytest

from tests.daemon import Daemon
from tests.memory.person import Person


@pytest.fixture(scope="package")
def miner(tmp_path_factory):
    """Somebody with a mined profile. Tests share it, so they leave its served rules alone."""
    with Daemon(tmp_path_factory.mktemp("miner")) as daemon, Person(daemon) as person:
        person.has_said().mine()
        yield person

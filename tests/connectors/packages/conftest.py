import pytest

from tests.connectors.packages.zips import Connector
from tests.daemon import Daemon


@pytest.fixture(scope="package")
def daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("packages")) as private:
        yield private


@pytest.fixture(scope="package")
def other_daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("teammate")) as private:
        yield private


@pytest.fixture
def connector(daemon):
    return Connector(daemon)

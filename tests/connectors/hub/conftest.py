import uuid

import pytest

from tests.conftest import require
from tests.connectors.hub.team import Mate, Remote
from tests.daemon import Daemon


@pytest.fixture(scope="package")
def two_daemons(tmp_path_factory):
    require("git")
    with (
        Daemon(tmp_path_factory.mktemp("first")) as first,
        Daemon(tmp_path_factory.mktemp("second")) as second,
    ):
        yield first, second


@pytest.fixture
def remote(tmp_path):
    return Remote(tmp_path)


@pytest.fixture
def strangers(two_daemons, remote):
    """Two teammates with a new connector's name, who have not joined the hub yet."""
    connector = f"c{uuid.uuid4().hex[:8]}"
    mates = [Mate(d, name, remote, connector) for d, name in zip(two_daemons, "AB", strict=True)]
    yield mates
    for mate in mates:
        mate.attempt("hub/leave")


@pytest.fixture
def team(strangers):
    for mate in strangers:
        mate.join()
    return strangers

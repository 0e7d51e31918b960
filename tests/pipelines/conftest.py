import shutil

import pytest

from tests.pipelines.shop import Shop


@pytest.fixture
def shop(agent):
    yield Shop(agent)
    # A broken file would show among the shared daemon's problems.
    shutil.rmtree(agent.daemon.home / "connectors" / agent.connector, ignore_errors=True)

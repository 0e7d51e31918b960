import pytest

from tests.memory.logs.homes import Logs


@pytest.fixture
def logs(tmp_path):
    return Logs(tmp_path)

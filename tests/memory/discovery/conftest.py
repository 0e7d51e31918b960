import pytest

from tests.memory.discovery.past import Past


@pytest.fixture
def past(tmp_path):
    return Past(tmp_path / "home")

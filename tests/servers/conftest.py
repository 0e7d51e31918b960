import pytest

from tests.servers.pair import Pair


@pytest.fixture(scope="module")
def pair(tmp_path_factory, postgresql, redis):
    with Pair(tmp_path_factory.mktemp("pair"), postgresql, redis) as both:
        yield both


@pytest.fixture
def shops(pair, tmp_path):
    with pair.shops(tmp_path) as both:
        yield both

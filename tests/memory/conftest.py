import pytest

from tests.memory.person import Person


@pytest.fixture
def person(start_daemon):
    """Somebody with a daemon of their own, who has typed nothing yet."""
    with Person(start_daemon()) as newcomer:
        yield newcomer

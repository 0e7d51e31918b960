from contextlib import ExitStack

import pytest

from tests.pipelines.shop import Shop
from tests.plugin.claude import Claude
from tests.plugin.session import Session


@pytest.fixture
def new_claude(tmp_path_factory):
    """`new_claude(daemon)` uses a running daemon. With `new_claude()`, a session starts its own."""
    with ExitStack() as cleanup:
        yield lambda daemon=None, **options: cleanup.enter_context(
            Claude(tmp_path_factory.mktemp("claude"), daemon, **options)
        )


@pytest.fixture
def claude(new_claude, daemon):
    """Claude Code on the shared daemon, with a project folder of its own."""
    return new_claude(daemon)


@pytest.fixture
def session(daemon, tmp_path):
    """A Claude Code session that is played without the client."""
    with Session(daemon, tmp_path) as started:
        yield started


@pytest.fixture
def shop(agent, session):
    """In the session's project and connector, through a client that has no hooks."""
    agent.connector = session.connector
    return Shop(agent)

from contextlib import ExitStack

import pytest

from tests.plugin.claude import Claude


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

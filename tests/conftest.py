import json
import os
import shutil
import signal
from contextlib import ExitStack

import hypothesis
import pytest

from tests import services
from tests.agent import Agent
from tests.daemon import Daemon
from tests.runner import DirectRunner, Runner

hypothesis.settings.register_profile(
    "emerge",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("emerge")

# A shell's background job ignores Ctrl+C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


def require(program):
    """The program's path. Without it the test skips, or fails in CI."""
    return shutil.which(program) or give_up(f"This test needs {program}, which is not on PATH.")


def give_up(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


@pytest.fixture(scope="session")
def postgresql():
    """A server for each test process. `new_database()` gives the URL of an empty database."""
    if not services.postgresql_programs():
        give_up("This test needs PostgreSQL's initdb, which is not installed.")
    with services.PostgreSQL() as server:
        yield server


@pytest.fixture(scope="session")
def redis():
    require("redis-server")
    with services.Redis() as server:
        yield server


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """One daemon for each test process. Use connector names and project folders of your own."""
    with Daemon(tmp_path_factory.mktemp("shared-daemon")) as shared:
        yield shared


@pytest.fixture
def new_daemon(tmp_path_factory):
    """`new_daemon(**env)` gives a private daemon that is not started yet."""
    with ExitStack() as cleanup:

        def make(**env):
            private = Daemon(tmp_path_factory.mktemp("daemon"), **env)
            cleanup.callback(private.discard)
            return private

        yield make


@pytest.fixture
def start_daemon(new_daemon):
    """`start_daemon(**env)` gives a private, running daemon."""
    return lambda **env: new_daemon(**env).start()


@pytest.fixture
def agent(daemon, tmp_path):
    """An MCP client of the shared daemon, with a session, a project and a connector of its own."""
    with Agent(daemon, tmp_path) as connected:
        yield connected


@pytest.fixture(scope="session")
def enrolled_runner(daemon, tmp_path_factory):
    with Runner(daemon, tmp_path_factory.mktemp("runner")) as shared:
        yield shared


@pytest.fixture(scope="session")
def direct_runner(daemon, tmp_path_factory):
    with DirectRunner(tmp_path_factory.mktemp("runner")) as shared:
        routes = {"map": {shared.profile: shared.url}, "token": shared.token}
        (daemon.home / "runner-map.json").write_text(json.dumps(routes))
        yield shared


def send_to(machine, agent, request):
    """From now on the agent's code runs on that shared runner, in the agent's project folder."""
    if machine != "local":
        runner = request.getfixturevalue(machine)
        runner.stand_in(agent.project)
        agent.profile = runner.profile


@pytest.fixture(params=["local", "enrolled_runner"])
def anywhere(request, agent):
    """Holds a test's promise for the daemon's own machine and for a runner."""
    send_to(request.param, agent, request)

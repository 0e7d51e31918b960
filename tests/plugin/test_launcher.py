import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import unquote

import pytest

from emerge_site.home import Address, Home
from tests.daemon import wait_until
from tests.plugin.claude import free_port
from tests.plugin.launching import LAUNCHER, Listener, kill_launched, launch

START = json.dumps({"hook_event_name": "SessionStart", "session_id": "é"}).encode()


@pytest.fixture
def home(tmp_path):
    yield (home := Home(tmp_path / "emerge home"))
    kill_launched(home.path)


@contextmanager
def daemon_that(home, **behaviour):
    home.prepare()
    with Listener(**behaviour) as listener, home.locked():
        home.publish(Address("127.0.0.1", listener.port, os.getpid(), "its own"))
        yield listener


def refusal(done):
    assert (done.returncode, done.stdout) == (1, b"")
    (line,) = done.stderr.decode().splitlines()
    return line


def assert_silent(done):
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_sessions_that_start_together_share_one_daemon_with_nothing_of_theirs(home, tmp_path):
    home.prepare()
    home.publish(Address("127.0.0.1", free_port(), os.getpid(), "of a daemon that was killed"))
    (home.path / "environment.json").write_text('{"SHOP_KEY": "made up"}')
    port, project = free_port(), tmp_path / "项目 50%"
    session = {
        "PATH": f"{project}/.venv/bin:/usr/bin",
        "VIRTUAL_ENV": project / ".venv",
        "CLAUDE_PLUGIN_ROOT": tmp_path,
        "CLAUDE_CODE_MCP_SERVER_URL": f"http://127.0.0.1:{port}/mcp",
        "EMERGE_SESSION_ID": "first",
        "SHOP_REGION": "north",
    }

    def ask():
        return launch(home.path, "headers", "--project", project, **session).stdout

    with ThreadPoolExecutor() as pool:
        # Like the client, they ask again if a busy machine takes too long.
        helpers = [pool.submit(wait_until, ask) for _ in range(4)]

    (printed,) = {helper.result() for helper in helpers}
    headers = json.loads(printed)
    assert headers["Authorization"] == f"Bearer {home.token()}"
    assert unquote(headers["X-Emerge-Project"]) == str(project)
    log = (home.path / "daemon.log").read_text()
    assert log.count("Emerge is running") == 1
    assert "already" not in log
    assert "code=" not in log
    daemon = home.daemon_process()
    assert os.getsid(daemon.pid) == daemon.pid
    assert daemon.cwd() == str(home.path / "workspace")
    environment = daemon.environ()
    assert environment.keys() & session.keys() == {"PATH", "SHOP_REGION"}
    assert (environment["PATH"], environment["SHOP_KEY"]) == ("/usr/bin", "made up")


def test_setup_prepares_the_home_and_starts_the_daemon(home):
    port = free_port()

    done = launch(home.path, "event", "--port", port, stdin=b'{"hook_event_name": "Setup"}')

    assert done.returncode == 0
    assert home.address().port == port
    assert home.token()


def test_a_program_on_the_port_gets_no_token_even_if_it_knows_the_last_instance(home):
    home.prepare()
    with Listener() as listener:
        home.publish(Address("127.0.0.1", listener.port, os.getpid(), listener.instance))
        cause = refusal(launch(home.path, "headers", "--port", listener.port))
        assert_silent(launch(home.path, "event", stdin=START))

    assert f"Another program listens on 127.0.0.1:{listener.port}" in cause
    assert cause.removeprefix("Error: ") in (home.path / "daemon.log").read_text()
    assert listener.tokens == listener.bodies == []


def test_no_token_is_printed_for_a_url_that_is_not_the_daemons(daemon):
    url = f"http://127.0.0.1:{free_port()}/mcp"

    cause = refusal(launch(daemon.home, "headers", CLAUDE_CODE_MCP_SERVER_URL=url))

    assert f"Emerge listens on 127.0.0.1:{daemon.port}" in cause


@pytest.mark.parametrize(
    ("exceptions", "is_direct"),
    [("localhost", False), ("a.test, 127.0.0.1", True), ("127.0.0.0/8", True), ("*", True)],
)
def test_no_token_is_printed_for_a_client_that_would_send_it_to_a_proxy(
    daemon, exceptions, is_direct
):
    done = launch(
        daemon.home,
        "headers",
        CLAUDE_CODE_MCP_SERVER_URL=f"{daemon.url}/mcp",
        HTTPS_PROXY=f"http://127.0.0.1:{free_port()}",
        NO_PROXY=exceptions,
    )

    if is_direct:
        assert json.loads(done.stdout) == {"Authorization": f"Bearer {daemon.token}"}
    else:
        assert "Add 127.0.0.1 to NO_PROXY" in refusal(done)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ('{"EMERGE_EXEC_TIMEOUT_S": "soon"}', "could not start: EMERGE_EXEC_TIMEOUT_S is 'soon'"),
        ('{"A": 1}', "environment.json must map names to text"),
        ("A=1", "environment.json cannot be read"),
    ],
)
def test_a_daemon_that_cannot_start_is_explained(home, variables, cause):
    home.prepare()
    (home.path / "environment.json").write_text(variables)

    assert cause in refusal(launch(home.path, "headers", "--port", free_port()))


def test_bad_arguments_get_one_line(home):
    assert "--port is '0'" in refusal(launch(home.path, "headers", "--port", 0))
    assert "invalid choice" in refusal(launch(home.path, "footers"))
    home.path.write_text("a file")
    assert "cannot be used" in refusal(launch(home.path, "headers", "--port", free_port()))


def test_a_start_is_passed_on_with_its_environment_and_its_reply_printed(home):
    with daemon_that(home, reply=(200, b'{"systemMessage": "hello"}')) as listener:
        done = launch(home.path, "event", stdin=START, STAGE="live")

    assert json.loads(done.stdout) == {"systemMessage": "hello"}
    (sent,) = map(json.loads, listener.bodies)
    assert sent.pop("environment")["STAGE"] == "live"
    assert (sent, listener.tokens) == (json.loads(START), [f"Bearer {home.token()}"])


@pytest.mark.parametrize(
    "behaviour",
    [
        {"reply": (200, b"{}")},
        {"reply": (200, b"<html>")},
        {"reply": (200, b"[1]")},
        {"reply": (500, b'{"ok": false}')},
        {"reply": (200, b'{"a": 1}'), "instance": "another's"},
    ],
)
def test_an_event_prints_nothing_for_a_daemon_that_is_quiet_or_confused(home, behaviour):
    with daemon_that(home, **behaviour):
        assert_silent(launch(home.path, "event", stdin=START))


def test_an_event_gives_up_on_a_daemon_that_hangs_and_on_a_stdin_that_stays_open(home):
    began = time.monotonic()
    command = [LAUNCHER, "--home", home.path, "event"]
    with daemon_that(home, reply=None), subprocess.Popen(command, stdin=subprocess.PIPE) as unfed:
        assert_silent(launch(home.path, "event", stdin=START))
        assert unfed.wait() == 0
    assert time.monotonic() - began < 10


@pytest.mark.parametrize("stdin", [START, b"", b"\xff", b"[]", b"{}"])
def test_an_event_with_no_daemon_starts_none_whatever_its_input(home, stdin):
    assert_silent(launch(home.path, "event", stdin=stdin))
    assert not home.path.exists()


def test_an_event_with_bad_arguments_still_fails_open(home):
    assert_silent(launch(home.path, "event", "--unknown", stdin=START))


def test_the_launcher_loads_nothing_else_of_ours():
    code = "import sys, plugin.launcher; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"django", "emerge_site", "journal"} & set(loaded)

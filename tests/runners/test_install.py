import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from tests.conftest import require
from tests.daemon import wait_until
from tests.runner import free_port
from tests.runners.machine import POWERSHELL, Machine, invite, listed, new_profile, state_of


@pytest.fixture
def machine(tmp_path):
    with Machine(tmp_path / "machine") as made:
        yield made


@contextmanager
def proxy(daemon, change):
    """The daemon, with each reply passed through `change(path, body)`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            reply = daemon.http.get(
                self.path, headers={"Authorization": self.headers["Authorization"]}
            )
            self.send_response(reply.status_code)
            self.end_headers()
            self.wfile.write(change(self.path, reply.content))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_one_line_makes_a_runner_and_an_uninstall_leaves_nothing(daemon, agent, machine):
    invitation, profile = invite(daemon), new_profile()

    said = machine.install(
        f"EMERGE_PROFILE={profile} {invitation['bash']}", EMERGE_RUNNER_TAGS="a, b"
    )

    assert said.splitlines()[-1] == "start_mode=none"
    assert state_of(daemon, invitation) == "online"
    assert listed(daemon, profile)[0]["tags"] == ["a", "b"]
    code = "import os; __result = [os.getcwd(), [n for n in os.environ if 'ENROL' in n]]"
    assert agent.exec(code, target_profile=profile)["result"] == [str(machine.home / "work"), []]
    assert "online" in machine.launcher("status").stdout
    assert "Connected to" in machine.launcher("logs").stdout
    assert "Connected to" in daemon.cli("runner-logs", profile).stdout
    assert f"{profile}  " in daemon.cli("runner-status").stdout

    assert machine.launcher("uninstall").stdout == "The runner is uninstalled.\n"

    assert not machine.home.exists()
    assert machine.processes("run") + machine.processes("watchdog") == []
    assert state_of(daemon, invitation) == "revoked"


def test_installing_again_keeps_the_one_runner_and_its_outbox(daemon, machine, tmp_path):
    invitation = invite(daemon, tags=["x"])
    machine.install(invitation["bash"], EMERGE_AUTOSTART="cron")
    first, config = machine.runner_process(), machine.config
    unsent = machine.home / "outbox/events/unsent.broken"
    unsent.parent.mkdir(parents=True, exist_ok=True)
    unsent.touch()

    assert "was installed already" in machine.install(invitation["bash"], EMERGE_AUTOSTART="")
    assert machine.runner_process() == first

    with Machine(tmp_path / "other") as other:
        refused = other.paste(invitation["bash"])
        assert refused.returncode == 1
        assert "[Install][download] This enrolment code has been used" in refused.stderr
        assert not other.home.exists()

    renaming = invite(daemon, tags=["y"])
    machine.install(renaming["bash"], EMERGE_AUTOSTART="cron")

    assert state_of(daemon, renaming) == "online"
    assert [one["runner_id"] for one in listed(daemon, renaming["profile"])] == [
        config["runner_id"]
    ]
    assert listed(daemon, invitation["profile"]) == []
    assert len(machine.processes("run")) == len(machine.processes("watchdog")) == 1
    assert (machine.user_home / "crontab").read_text().count("@reboot") == 1
    assert unsent.exists()
    assert machine.config["tags"] == ["y"]


def test_a_wrong_checksum_installs_nothing_and_spends_nothing(daemon, machine):
    invitation = invite(daemon)

    with proxy(daemon, lambda path, body: body + b"!" if path.endswith(".gz") else body) as url:
        done = machine.paste(invitation["bash"].replace(daemon.url, url))

    assert (done.returncode, done.stderr[:19]) == (1, "[Install][checksum]")
    assert not machine.home.exists()
    assert state_of(daemon, invitation) == "waiting"


def test_a_download_that_is_no_archive_is_named_as_such(daemon, machine):
    def empty(path, body):
        digest = b"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
        return digest if path.endswith(".sha256") else b"" if path.endswith(".gz") else body

    with proxy(daemon, empty) as url:
        done = machine.paste(invite(daemon)["bash"].replace(daemon.url, url))

    assert (done.returncode, done.stderr[:18]) == (1, "[Install][extract]")


@pytest.mark.parametrize(
    ("env", "error"),
    [
        ({"EMERGE_PYTHON": "false"}, "[Install][python] false gives no Python 3.9"),
        ({"EMERGE_AUTOSTART": "magic"}, "[Install][config] EMERGE_AUTOSTART is 'magic'"),
        ({"EMERGE_IDLE_WAIT_S": "soon"}, "[Install][config] EMERGE_IDLE_WAIT_S is 'soon'"),
        ({"EMERGE_RUNNER_LISTEN": "127.0.0.1:abc"}, "[Install][config] The runner cannot listen"),
        ({"EMERGE_PROFILE": "local"}, "[Install][enrol] 'local' cannot be"),
    ],
)
def test_a_mistake_names_its_stage_and_leaves_the_code_unspent(daemon, machine, env, error):
    invitation = invite(daemon)

    done = machine.paste(invitation["bash"], **env)

    assert (done.returncode, done.stderr[: len(error)]) == (1, error)
    assert state_of(daemon, invitation) == "waiting"


def test_a_refused_line_shows_the_daemons_reason(daemon, machine):
    invitation = invite(daemon, expires_in_s=0.01)
    wait_until(lambda: state_of(daemon, invitation) == "expired")

    done = machine.paste(invitation["bash"])

    assert done.returncode == 1
    assert done.stderr.startswith("[Install][download] This enrolment code expired at")


def test_the_powershell_line_installs_a_runner_and_shows_a_refusal(daemon, agent, machine):
    invitation = invite(daemon)
    line = invitation["powershell"]
    unknown = line.replace(invitation["code"], "guess")
    session = f'try {{ {unknown} }} catch {{ "$_" }}; {line}; {line}'

    done = machine.run(require("pwsh"), "-NoProfile", "-Command", session, **POWERSHELL)

    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("[Install][download] This daemon knows no such enrolment code")
    assert "was installed already" in done.stdout
    assert done.stdout.splitlines()[-1] == "start_mode=none"
    assert agent.exec("__result = 6 * 7", target_profile=invitation["profile"])["result"] == 42


def test_a_direct_runner_makes_its_own_token_and_an_uninstall_keeps_its_work(daemon, machine):
    port = free_port()

    done = machine.run(*machine.unpack(daemon), "install", "--port", port)

    assert done.returncode == 0, done.stderr
    assert machine.config["team_lead_url"] == ""
    with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, verify=False) as http:
        assert http.get("/status").status_code == 401
        token = {"Authorization": f"Bearer {machine.config['token']}"}
        assert http.get("/status", headers=token).json()["pid"] == machine.runner_process().pid

    (machine.home / "work").mkdir(exist_ok=True)
    (machine.home / "work/drawing.dwg").touch()
    assert "is still there" in machine.launcher("uninstall").stdout
    assert [path.name for path in machine.home.rglob("*")] == ["work", "drawing.dwg"]

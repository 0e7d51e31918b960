import json
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.daemon import PATIENCE_S, REPOSITORY, wait_until

WITH_RECEIVERS = """
from emerge_site.cli import main
from journal.signals import daemon_starting, daemon_stopping

def count_events(signal, **kwargs):
    from journal.models import Event
    print("starting" if signal is daemon_starting else "stopping", Event.objects.count())

daemon_starting.connect(count_events)
daemon_stopping.connect(count_events)
main(["serve"])
"""


def the_one_line(failed):
    assert failed.returncode != 0
    (line,) = failed.stderr.splitlines()
    return line


def test_a_first_start_makes_a_private_home_and_a_restart_keeps_it(new_daemon):
    daemon = new_daemon().start(fresh=True)
    token = daemon.token
    assert daemon.home.stat().st_mode & 0o777 == 0o700
    assert (daemon.home / "token").stat().st_mode & 0o777 == 0o600
    assert (daemon.home / "connectors").is_dir()
    assert token not in daemon.output
    daemon.http.post("/api/settings", json={"policy": {"window_size": 9}})

    daemon.kill()
    assert "not running" in the_one_line(daemon.cli("status"))
    daemon.start()

    assert daemon.token == token
    assert daemon.http.get("/api/settings").json()["settings"]["policy"]["window_size"] == 9
    assert list(daemon.project.iterdir()) == list(daemon.user_home.iterdir()) == []


def test_a_second_daemon_on_a_home_is_refused_and_disturbs_nothing(daemon):
    # With Redis it would join the first.
    line = the_one_line(daemon.cli("serve", EMERGE_REDIS_URL=""))

    assert "already running" in line
    assert daemon.url in line
    assert daemon.cli("status").returncode == 0


def test_a_busy_port_is_named(daemon, new_daemon):
    line = the_one_line(new_daemon().cli("serve", "--port", daemon.port))

    assert f"127.0.0.1:{daemon.port}: Address already in use" in line


def test_a_damaged_database_is_named_and_left_as_it_is(new_daemon):
    daemon = new_daemon(EMERGE_DATABASE_URL="")
    daemon.home.mkdir()
    (daemon.home / "emerge.sqlite3").write_text("not a database" * 100)

    assert "emerge.sqlite3 cannot be used" in the_one_line(daemon.cli("serve"))
    assert (daemon.home / "emerge.sqlite3").read_text() == "not a database" * 100


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_it_stops_cleanly_amid_a_stream_and_a_half_received_request(start_daemon, stop_signal):
    daemon = start_daemon()
    with socket.create_connection(("127.0.0.1", daemon.port)) as half:
        half.sendall(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        with daemon.http.stream("GET", "/api/events"):
            banner = daemon.output
            daemon.process.send_signal(stop_signal)

            assert daemon.process.wait(PATIENCE_S) == 0
    assert daemon.output == banner
    assert not (daemon.home / "daemon.json").exists()


def test_receivers_can_use_the_database_before_the_first_request_and_on_stopping(new_daemon):
    daemon = new_daemon().start(command=[sys.executable, "-uc", WITH_RECEIVERS], fresh=True)
    assert daemon.output.startswith("starting ")

    assert daemon.stop() == 0
    assert daemon.output.splitlines()[-1].startswith("stopping ")


def test_the_commands_find_the_daemon_with_no_flags_and_past_any_proxy(start_daemon):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        daemon = start_daemon(
            DJANGO_SETTINGS_MODULE="their_site.settings",
            http_proxy=f"http://127.0.0.1:{proxy.getsockname()[1]}",
            no_proxy="",
        )
        status = json.loads(daemon.cli("status", "--json").stdout)
        assert (status["running"], status["url"], status["pid"]) == (True, daemon.url, daemon.pid)
        assert f"running at {daemon.url}" in daemon.cli("status").stdout

    assert daemon.cli("stop").returncode == 0
    assert daemon.process.poll() == 0
    assert json.loads(daemon.cli("status", "--json").stdout)["running"] is False
    assert daemon.cli("stop").returncode == 0


def test_open_hands_the_browser_a_working_link(daemon, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n')
    browser.chmod(0o700)

    printed = daemon.cli("open", BROWSER=browser).stdout

    assert (tmp_path / "opened").read_text() == printed
    assert "set-cookie" in daemon.http.get(printed.strip()).headers
    daemon.http.cookies.clear()


def test_a_stale_address_gets_another_program_neither_a_signal_nor_the_token(new_daemon):
    daemon, heard = new_daemon(), []

    class OtherProgram(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b'{"ok": true, "service": "emerge", "instance": "another"}')

    with (
        HTTPServer(("127.0.0.1", 0), OtherProgram) as server,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        daemon.home.mkdir()
        stale = {"host": "127.0.0.1", "port": server.server_port, "instance": "gone"}
        (daemon.home / "daemon.json").write_text(json.dumps(stale | {"pid": bystander.pid}))

        assert "not running" in the_one_line(daemon.cli("status"))
        assert "not running" in daemon.cli("stop").stdout
        server.shutdown()
        assert bystander.poll() is None
    assert heard == [None]


def test_a_mistyped_option_is_one_line(daemon):
    assert "--port" in the_one_line(daemon.cli("serve", "--port", "many"))


def test_client_commands_load_neither_django_nor_the_mcp_sdk(daemon):
    timings = daemon.cli("status", PYTHONPROFILEIMPORTTIME=1).stderr
    imported = {line.rpartition("|")[2].strip() for line in timings.splitlines()}

    assert "click" in imported
    assert imported.isdisjoint({"django", "mcp", "twisted"})


def test_manage_py_works_on_a_fresh_home(new_daemon):
    daemon = new_daemon(DJANGO_SETTINGS_MODULE="their_site.settings", EMERGE_DATABASE_URL="")
    count = "from journal.models import Job; print(Job.objects.count())"

    assert "no issues" in daemon.manage("check").stdout
    assert "Applying journal.0001" in daemon.manage("migrate").stdout
    assert daemon.manage("shell", "-v0", "-c", count).stdout == "0\n"


def test_runserver_is_the_real_daemon_with_its_access_control(new_daemon):
    daemon = new_daemon()
    daemon.start(command=[sys.executable, REPOSITORY / "manage.py", "runserver"], fresh=True)
    try:
        assert daemon.http.get("/api/policy").status_code == 200
        assert daemon.http.get("/api/policy", headers={"Authorization": ""}).status_code == 401
    finally:
        daemon.cli("stop")
    wait_until(lambda: daemon.process.poll() is not None)

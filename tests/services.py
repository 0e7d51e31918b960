"""PostgreSQL and Redis as subprocesses, on loopback and in scratch folders."""

import atexit
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg
import redis

from tests.waiting import wait_until

# The servers that the whole suite runs on, if it does. `serve_the_suite` sets them.
SUITES_POSTGRESQL = os.environ.get("SUITES_POSTGRESQL", "")
SUITES_REDIS = os.environ.get("SUITES_REDIS", "")


def serve_the_suite():
    """Start them in pytest's first process. Its workers inherit their addresses."""
    global SUITES_POSTGRESQL, SUITES_REDIS
    if not SUITES_POSTGRESQL:
        if not (postgresql_programs() and shutil.which("redis-server")):
            sys.exit("DATABASE=postgresql needs PostgreSQL's initdb and redis-server.")
        running = ExitStack()
        atexit.register(running.close)
        SUITES_POSTGRESQL = running.enter_context(PostgreSQL()).url
        SUITES_REDIS = running.enter_context(Redis()).url
        os.environ.update(SUITES_POSTGRESQL=SUITES_POSTGRESQL, SUITES_REDIS=SUITES_REDIS)


def postgresql_programs():
    """Their folder, or None. Debian keeps them off PATH."""
    found = shutil.which("initdb") or max(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=""
    )
    return Path(found).resolve().parent if found else None


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class _Service:
    """A context manager. `stop()` and `start()` keep the port, and PostgreSQL's data."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="emerge-service-"))
        self.port = free_port()
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()

    def _launch(self, *command, **options):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                list(map(str, command)), cwd=self.folder, stdout=log, stderr=log, **options
            )
        wait_until(self._is_ready)
        return self

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self._greet()
        except (psycopg.OperationalError, redis.ConnectionError):
            return False
        return True


class PostgreSQL(_Service):
    @property
    def url(self):
        return f"postgresql://emerge@127.0.0.1:{self.port}/postgres"

    def start(self):
        programs, data = postgresql_programs(), self.folder / "data"
        # It refuses to run as root.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        if not data.exists():
            if user:
                shutil.chown(self.folder, **user)
            subprocess.run(
                [programs / "initdb", "--no-sync", "-Atrust", "-Uemerge", "-EUTF8", data],
                cwd=self.folder,
                check=True,
                capture_output=True,
                **user,
            )
        options = ["-F", "-k", "", "-h", "127.0.0.1", "-N", 500, "-p", self.port]
        return self._launch(programs / "postgres", "-D", data, *options, **user)

    def new_database(self):
        return new_database(self.url)

    def _greet(self):
        psycopg.connect(self.url).close()


class Redis(_Service):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        return self._launch(
            "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--save", ""
        )

    def _greet(self):
        with redis.Redis(port=self.port, host="127.0.0.1", retry=None) as client:
            client.ping()


def new_database(beside, *, copy=False):
    """The URL of a new database on the server of that one: empty, or a copy of it."""
    server, _, template = beside.rpartition("/")
    name = f"emerge_{secrets.token_hex(6)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as server_itself:
        server_itself.execute(f"CREATE DATABASE {name}" + (f" TEMPLATE {template}" if copy else ""))
    return f"{server}/{name}"


def drop_database(url):
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as server_itself:
        server_itself.execute(f"DROP DATABASE {name} WITH (FORCE)")

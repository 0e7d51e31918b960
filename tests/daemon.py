"""The real daemon as a subprocess, with a scratch home, HOME and project folder."""

import atexit
import functools
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import httpx2
import psycopg

from tests import services
from tests.waiting import PATIENCE_S, wait_until

REPOSITORY = Path(__file__).parent.parent
EMERGE = Path(sysconfig.get_path("scripts")) / "emerge"


class Daemon:
    """`Daemon(folder, EMERGE_EXEC_TIMEOUT_S=1).start()`, or the same as a context manager.

    Each start picks a new port, so read `url` and `http` again after a restart. Where the suite
    runs on PostgreSQL it has a database there, and Redis, unless `env` names a database.
    """

    def __init__(self, folder, **env):
        self.folder = Path(folder).resolve()
        self.home = self.folder / "emerge home"
        self.user_home = self.folder / "user"
        self.project = self.folder / "project"
        self.user_home.mkdir(parents=True, exist_ok=True)
        self.project.mkdir(exist_ok=True)
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("EMERGE_", "DJANGO_", "PYTEST_", "XDG_", "CLAUDE"))
            and not name.startswith(("CODEX_HOME", "COPILOT_HOME", "OPENCODE_"))
            # Without cached bytecode, every daemon and kernel would compile the source again.
            and name not in {"TZ", "PYTHONDONTWRITEBYTECODE"}
        }
        scratch = {"HOME": self.user_home, "EMERGE_HOME": self.home, "EMERGE_PORT": 0}
        self._own_database = services.SUITES_POSTGRESQL and "EMERGE_DATABASE_URL" not in env
        if self._own_database:
            scratch["EMERGE_DATABASE_URL"] = services.new_database(migrated_postgresql(), copy=True)
            scratch["EMERGE_REDIS_URL"] = services.SUITES_REDIS
        self.env = inherited | {"SHELL": "/bin/bash"} | _as_text(scratch | env)
        self.process = None
        self.http = None
        self._log = self.folder / "daemon.log"

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    @property
    def pid(self):
        return self.process.pid

    @property
    def token(self):
        return (self.home / "token").read_text()

    @property
    def output(self):
        """What the daemon has printed since its last start, on either stream."""
        return self._log.read_text()

    @property
    def database_url(self):
        return self.env.get("EMERGE_DATABASE_URL", "")

    def sql(self, statement, *values):
        """Run one statement on its database, with `?` for each value, and return the rows."""
        if self.database_url:
            with psycopg.connect(self.database_url, cursor_factory=psycopg.ClientCursor) as other:
                found = other.execute(statement.replace("%", "%%").replace("?", "%s"), values)
                return found.fetchall() if found.description else []
        with closing(sqlite3.connect(self.home / "emerge.sqlite3", timeout=30)) as ours, ours:
            return ours.execute(statement, values).fetchall()

    @contextmanager
    def no_writing(self):
        """Hold the database's one turn to write."""
        if self.database_url:
            with psycopg.connect(self.database_url) as other:
                other.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"emerge:w")])
                yield
        else:
            with closing(sqlite3.connect(self.home / "emerge.sqlite3", timeout=30)) as ours:
                ours.execute("BEGIN IMMEDIATE")
                yield

    def stored(self):
        """Every byte of its database's files, or every row in PostgreSQL."""
        if not self.database_url:
            return b"".join(path.read_bytes() for path in self.home.glob("emerge.sqlite3*"))
        dump = [services.postgresql_programs() / "pg_dump", "--data-only", self.database_url]
        return subprocess.run(dump, check=True, capture_output=True).stdout

    def start(self, *, command=(EMERGE, "serve", "--port", "0"), fresh=False, **env):
        """Start and wait until it serves. `fresh` leaves a new home to the daemon to make."""
        assert self.process is None or self.process.poll() is not None, "It is already running."
        self.env |= _as_text(env)
        if not (fresh or self.database_url or (self.home / "emerge.sqlite3").exists()):
            self.home.mkdir(exist_ok=True)
            shutil.copy(_migrated_database(), self.home)
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            self.sign_in_link, self.url = wait_until(self._announcement).groups()
        except BaseException:
            self.kill()
            raise
        self.port = httpx2.URL(self.url).port
        self.http = httpx2.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {self.token}"},
            timeout=PATIENCE_S,
            trust_env=False,
            # Plain HTTP has no use for the certificate store, which is slow to load.
            verify=False,
        )
        return self

    def stop(self):
        """Send SIGTERM, wait, and return the exit code."""
        if self.process is None:
            return None
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.kill()

    def discard(self):
        self.stop()
        if self._own_database:
            services.drop_database(self.database_url)

    def kill(self):
        """Send SIGKILL, and wait."""
        self.process.kill()
        self.process.wait()
        if self.http:
            self.http.close()

    def cli(self, *args, cwd=None, **env):
        """Run the `emerge` command on this home, and return the finished process."""
        return self.run(EMERGE, *args, cwd=cwd, **env)

    def manage(self, *args, **env):
        return self.run(sys.executable, REPOSITORY / "manage.py", *args, **env)

    def run(self, *command, cwd=None, timeout=PATIENCE_S, **env):
        return subprocess.run(
            [str(word) for word in command],
            cwd=cwd or self.project,
            env=self.env | _as_text(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    def _announcement(self):
        assert self.process.poll() is None, f"The daemon exited:\n{self.output}"
        return re.search(r"Sign in: ((http://[^/]+)\S+)\n", self.output)


def _as_text(env):
    return {name: str(value) for name, value in env.items()}


@functools.cache
def _migrated_database():
    return _migrated("").home / "emerge.sqlite3"


@functools.cache
def migrated_postgresql(server=None):
    """The URL of a database to copy."""
    return _migrated(services.new_database(server or services.SUITES_POSTGRESQL)).database_url


def _migrated(database_url):
    folder = tempfile.mkdtemp(prefix="emerge-migrated-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    template = Daemon(folder, EMERGE_DATABASE_URL=database_url)
    migration = template.manage("migrate", "--skip-checks")
    assert migration.returncode == 0, migration.stderr
    return template

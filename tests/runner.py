"""The real runner program as a subprocess, with a scratch home, enrolled with a daemon."""

import json
import os
import signal
import subprocess
import sys
import uuid
from pathlib import Path

import httpx2

from tests.daemon import PATIENCE_S, REPOSITORY, wait_until
from tests.services import free_port

PROGRAM = REPOSITORY / "runners" / "remote" / "__main__.py"
# Set this to try the tests on the oldest Python that a runner may have.
PYTHON = os.environ.get("TEST_RUNNER_PYTHON", sys.executable)


def enrol(daemon, profile, tags=()):
    """Redeem a new code. Gives `runner_id`, `runner_profile` and `token`."""
    made = daemon.http.post("/api/runners/enrolments", json={"profile": profile, "tags": [*tags]})
    machine = {"profile": profile, "machine_id": uuid.uuid4().hex, "hostname": "bench"}
    enrolled = daemon.http.post(
        "/runner/enrol",
        json={**machine, "tags": [*tags]},
        headers={"Authorization": f"Bearer {made.json()['code']}"},
    )
    assert enrolled.is_success, enrolled.text
    return enrolled.json()


class Runner:
    """`with Runner(daemon, folder) as runner` waits until it is online. Its code runs in `work`."""

    def __init__(self, daemon, folder, *, profile=None, tags=(), **env):
        self.daemon, self.tags = daemon, [*tags]
        self.profile = profile or f"p{uuid.uuid4().hex[:10]}"
        self.home = Path(folder).resolve() / f"runner {uuid.uuid4().hex[:6]}"
        self.work = self.home / "work"
        self.work.mkdir(parents=True)
        own = {"HOME": self.home, "EMERGE_RUNNER_HOME": self.home, **env}
        self.env = {"PATH": os.environ["PATH"], **{k: str(v) for k, v in own.items()}}
        self.process = None
        self._set_up()

    def _set_up(self):
        enrolled = enrol(self.daemon, self.profile, self.tags)
        self.name, self.token = enrolled["runner_id"], enrolled["token"]
        self.config = {"runner_profile": self.profile, "runner_id": self.name}

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.stop()

    @property
    def log(self):
        return (self.home / "runner.log").read_text()

    @property
    def entry(self):
        """What GET /api/runners says of it."""
        listed = self.daemon.http.get("/api/runners").json()["runners"]
        return next(entry for entry in listed if entry["runner_id"] == self.name)

    def start(self, *, wait=True):
        config = {"team_lead_url": self.daemon and self.daemon.url, "token": self.token}
        config |= {"tags": self.tags, **self.config}
        (self.home / "runner-config.json").write_text(json.dumps(config))
        self.process = subprocess.Popen(
            [PYTHON, PROGRAM, "run"], cwd=self.home, env=self.env, stdin=subprocess.DEVNULL
        )
        try:
            if wait:
                wait_until(self._is_up)
        except BaseException:
            self.process.kill()
            raise
        return self

    def stop(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stand_in(self, folder):
        """Let its code run in this folder from now on."""
        (self.work.unlink if self.work.is_symlink() else self.work.rmdir)()
        self.work.symlink_to(folder)

    def emit(self, event):
        done = subprocess.run(
            [PYTHON, PROGRAM, "emit", json.dumps(event)], env=self.env, capture_output=True
        )
        assert done.returncode == 0, done.stderr

    def _is_up(self):
        assert self.process.poll() is None, f"The runner exited:\n{self.log}"
        return self.entry["connected"]


class DirectRunner(Runner):
    """One that listens on `url` and knows no daemon. `http` calls it with its token."""

    def __init__(self, folder, *, token="direct-token", **options):
        self.token = token
        super().__init__(None, folder, **options)

    def _set_up(self):
        address = f"127.0.0.1:{free_port()}"
        self.url, self.config = f"http://{address}", {"team_lead_url": "", "listen": address}
        headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx2.Client(base_url=self.url, headers=headers, trust_env=False, verify=False)

    def _is_up(self):
        assert self.process.poll() is None, f"The runner exited:\n{self.log}"
        try:
            return self.http.get("/health").is_success
        except httpx2.TransportError:
            return False

"""Another machine, as far as an installer can tell: a HOME, a PATH and no real autostart."""

import contextlib
import io
import json
import os
import secrets
import shlex
import subprocess
import sys
import tarfile
from pathlib import Path

import psutil

from tests.conftest import require
from tests.daemon import PATIENCE_S

POWERSHELL = {
    "POWERSHELL_TELEMETRY_OPTOUT": 1,
    "POWERSHELL_UPDATECHECK": "Off",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": 1,
}


class Machine:
    def __init__(self, folder, **env):
        require("curl")
        self.user_home = folder / 'Zoë\'s 100% "$home"'
        self.home = self.user_home / ".emerge/runner"
        self.user_home.mkdir(parents=True)
        programs = folder / "bin"
        programs.mkdir()
        (programs / "python3").symlink_to(Path(sys.executable).resolve())
        stand_in = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("stand_in.py"))])
        for name in ("systemctl", "crontab", "launchctl", "reg"):
            (programs / name).write_text(f'#!/bin/sh\nexec {stand_in} {name} "$@"\n')
            (programs / name).chmod(0o755)
        self.env = {
            "HOME": str(self.user_home),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "EMERGE_AUTOSTART": "none",
            **env,
        }

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes("watchdog") + self.processes("run"):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()

    def run(self, *command, **env):
        return subprocess.run(
            [str(word) for word in command],
            cwd=self.user_home,
            env=self.env | {name: str(value) for name, value in env.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE_S,
        )

    def paste(self, line, **env):
        return self.run("bash", "-c", line, **env)

    def install(self, line, **env):
        done = self.paste(line, **env)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install_earlier_build(self, daemon):
        invitation = invite(daemon)
        command = [*self.unpack(daemon, build="earlier"), "install", "--url", daemon.url]
        done = self.run(*command, EMERGE_ENROLMENT_CODE=invitation["code"])
        assert done.returncode == 0, done.stderr
        return invitation

    def launcher(self, *arguments):
        return self.run(self.home / "emerge-runner", *arguments)

    def unpack(self, daemon, *, build=None):
        """The command of a release unpacked by hand. With `build` it passes for an earlier one."""
        archive = daemon.http.get("/runner-dist/runner.tar.gz").content
        with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
            packed.extractall(self.user_home, filter="data")
        package = self.user_home / "emerge_runner"
        if build:
            (package / "release.json").write_text(json.dumps({"version": "0.9", "build": build}))
        return ["python3", package / "remote/__main__.py"]

    @property
    def config(self):
        return json.loads((self.home / "runner-config.json").read_text())

    def processes(self, command):
        """Those that run `run` or `watchdog` from this machine's folders."""
        return [
            process
            for process in psutil.process_iter(["cmdline"])
            if (words := process.info["cmdline"] or [])[2:3] == [command]
            and words[1].startswith(str(self.user_home))
        ]

    def runner_process(self):
        (process,) = self.processes("run")
        return process


def new_profile():
    return f"m{secrets.token_hex(5)}"


def invite(daemon, **body):
    reply = daemon.http.post("/api/runners/enrolments", json={"profile": new_profile(), **body})
    assert reply.status_code == 200, reply.text
    return reply.json()


def state_of(daemon, invitation):
    return daemon.http.get(f"/api/runners/enrolments/{invitation['enrolment_id']}").json()["state"]


def listed(daemon, profile):
    runners = daemon.http.get("/api/runners").json()["runners"]
    return [runner for runner in runners if runner["runner_profile"] == profile]

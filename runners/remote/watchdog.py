"""The process that keeps a home's runner going, through crashes and updates."""

from __future__ import annotations

import collections
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from . import autostart, roles, standing
from .home import Home, RunnerError
from .installation import Installation
from .releases import Releases
from .service import RESTART, REVOKED

RESTART_FILE = ".watchdog-restart"
# What the two processes print. The runner rotates its log, which Windows forbids while it is open.
RUNNER_OUTPUT, WATCHDOG_OUTPUT = "runner.out", "watchdog.out"
_TICK_S = 0.2
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.5, 60.0
# A runner that has lived this long did not crash for the same reason as the last.
_STEADY_S = 60.0
_TRIAL_S = 60.0
_GRACE_S = 10.0
_START_S = 10.0


class Watchdog:
    def __init__(self, home: Home) -> None:
        self._home, self._releases = home, Releases(home)
        self._stopping = False

    def run(self) -> int:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._stop)
        try:
            with roles.watchdog(self._home).held():
                self._outlast_earlier_runner()
                self._keep_going()
        except roles.TakenError as error:
            print(error)
        # On any other code, systemd and launchd would start it again.
        return 0

    def _stop(self, *signalled: object) -> None:
        self._stopping = True

    def _outlast_earlier_runner(self) -> None:
        """A killed watchdog leaves its runner behind, which may be in the middle of a write."""
        earlier = roles.runner(self._home)
        while earlier.pid():
            if self._interrupted():
                earlier.stop()
            time.sleep(_TICK_S)

    def _keep_going(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while not self._stopping:
            if roles.successor(self._home).pid():
                time.sleep(_TICK_S)
                continue
            build, started = self._releases.wanted, time.monotonic()
            code = self._run_once(build)
            if code == REVOKED:
                self._note("The runner was revoked, so it stays stopped.")
                return
            if code in (None, RESTART):
                pause_s = _FIRST_PAUSE_S
            elif code and build == self._releases.wanted != self._releases.proven:
                self._go_back(f"exited with code {code}")
            else:
                if time.monotonic() - started > _STEADY_S:
                    pause_s = _FIRST_PAUSE_S
                self._note(f"The runner exited with code {code}. Starting it in {pause_s:g} s.")
                roles.wait_for(self._interrupted, pause_s, every_s=_TICK_S)
                pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
                self._outlast_earlier_runner()

    def _run_once(self, build: str) -> int | None:
        """The runner's exit code, or None if the watchdog ended it."""
        (self._home.path / RESTART_FILE).unlink(missing_ok=True)
        with (self._home.path / RUNNER_OUTPUT).open("wb") as output:
            child = subprocess.Popen(
                [_console_python(), str(self._releases.program(build)), "run"],
                cwd=self._home.path,
                env={**_environment(self._home), **Installation.of(self._home).environment},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                creationflags=roles.NO_WINDOW,
            )
        failed = threading.Event()
        if build != self._releases.proven:
            threading.Thread(target=self._judge, args=(build, child, failed), daemon=True).start()
        while child.poll() is None:
            if self._interrupted() or failed.is_set():
                _end(child)
                if failed.is_set():
                    self._go_back(f"did not come online in {_TRIAL_S:g} s")
                return None
            time.sleep(_TICK_S)
        if last_words := last_lines(self._home.path / RUNNER_OUTPUT, 20):
            self._note(f"The runner printed:\n{last_words}")
        return child.returncode

    def _judge(self, build: str, child: subprocess.Popen[bytes], failed: threading.Event) -> None:
        deadline = time.monotonic() + _TRIAL_S
        while child.returncode is None and time.monotonic() < deadline:
            try:
                if standing.is_online(self._home.load(), build):
                    self._releases.prove(build)
                    return
            except RunnerError:
                # A daemon that is away says nothing about this build.
                deadline = time.monotonic() + _TRIAL_S
                time.sleep(_GRACE_S)
            time.sleep(_TICK_S)
        failed.set()

    def _go_back(self, because: str) -> None:
        self._note(f"The new build {self._releases.wanted} {because}. Going back to the last one.")
        self._releases.go_back()

    def _interrupted(self) -> bool:
        return self._stopping or (self._home.path / RESTART_FILE).exists()

    def _note(self, text: str) -> None:
        with contextlib.suppress(OSError), self._home.log.open("a", encoding="utf-8") as log:
            log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} watchdog: {text}\n")


def start(home: Home) -> bool:
    """Start a watchdog that outlives this process. False if the home has one."""
    role, releases = roles.watchdog(home), Releases(home)
    if role.pid():
        return False
    entry = autostart.named(Installation.of(home).start_mode, home)
    if entry and entry.start() and roles.wait_for(role.pid, _START_S):
        return True
    with (home.path / WATCHDOG_OUTPUT).open("wb") as output:
        subprocess.Popen(
            [_console_python(), str(releases.program(releases.proven)), "watchdog"],
            cwd=home.path,
            env=_environment(home),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=roles.NO_WINDOW,
        )
    if not roles.wait_for(role.pid, _START_S):
        raise RunnerError(f"The watchdog did not stay up. See {home.log} and {WATCHDOG_OUTPUT}.")
    return True


def stop(home: Home) -> bool:
    """False if nothing was running."""
    return any([roles.watchdog(home).stop(), roles.runner(home).stop()])


def last_lines(path: Path, count: int) -> str:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return "".join(collections.deque(file, count)).rstrip()
    except FileNotFoundError:
        return ""


def _end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(_GRACE_S)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


def _environment(home: Home) -> dict[str, str]:
    return {**os.environ, "EMERGE_RUNNER_HOME": str(home.path)}


def _console_python() -> str:
    """Under pythonw.exe, each program that users' code starts would open a window."""
    own = Path(sys.executable)
    return str(own.with_name("python.exe") if own.name.lower() == "pythonw.exe" else own)

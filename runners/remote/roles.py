"""A home has one watchdog and one runner. Each holds a lock, which ends with its process."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator

from .home import Home, RunnerError

# Whoever looks at a lock holds it for an instant.
_LOOK_S = 0.5
_GRACE_S = 15.0

if sys.platform == "win32":
    import msvcrt

    NO_WINDOW = subprocess.CREATE_NO_WINDOW

    def _lock(descriptor: int, *, shared: bool) -> None:
        # Nobody else can read a locked byte, so it lies beyond the pid.
        os.lseek(descriptor, 64, os.SEEK_SET)
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        finally:
            os.lseek(descriptor, 0, os.SEEK_SET)

    def _end(pid: int, *, at_once: bool) -> None:
        command = ["taskkill", "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, creationflags=NO_WINDOW)

else:
    import fcntl

    NO_WINDOW = 0

    def _lock(descriptor: int, *, shared: bool) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)

    def _end(pid: int, *, at_once: bool) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL if at_once else signal.SIGTERM)


class TakenError(RunnerError):
    pass


class Role:
    def __init__(self, home: Home, name: str) -> None:
        self._home, self._name = home, name
        self._path = home.path / f"{name}.lock"

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            if not wait_for(lambda: _try(descriptor, shared=False), _LOOK_S):
                raise TakenError(
                    f"{self._home.path} has a {self._name} already (pid {self.pid()})."
                )
            os.write(descriptor, b"%-20d" % os.getpid())
            yield
        finally:
            os.close(descriptor)

    def pid(self) -> int | None:
        """Of the process that has the role now."""
        try:
            with self._path.open("rb", buffering=0) as file:
                return None if _try(file.fileno(), shared=True) else int(file.read(20))
        except (FileNotFoundError, ValueError):
            return None

    def stop(self) -> bool:
        """End its process, and wait. False if there was none."""
        if (pid := self.pid()) is None:
            return False
        for at_once in (False, True):
            _end(pid, at_once=at_once)
            if wait_for(lambda: self.pid() != pid, _GRACE_S):
                return True
        raise RunnerError(f"The {self._name} (pid {pid}) does not stop.")


def runner(home: Home) -> Role:
    return Role(home, "runner")


def watchdog(home: Home) -> Role:
    return Role(home, "watchdog")


def successor(home: Home) -> Role:
    """Held by whoever waits to replace the runner, which then ends as soon as it is idle."""
    return Role(home, "successor")


def wait_for(condition: Callable[[], object], seconds: float, *, every_s: float = 0.05) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(every_s)
    return True


def _try(descriptor: int, *, shared: bool) -> bool:
    try:
        _lock(descriptor, shared=shared)
    except (BlockingIOError, PermissionError):
        return False
    return True

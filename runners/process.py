"""A kernel process on the daemon's own machine."""

import functools
import secrets
import subprocess
import sys
import threading

from django.conf import settings

from runners import capacity, reaper
from runners.errors import CannotStartError
from runners.kernel.child import TIMEOUT, Child, Launch, StartError
from runners.places import Place
from runners.replies import Failure, Reply

__all__ = ["DAEMON_MARK", "TIMEOUT", "CannotStartError", "KernelProcess", "kill_all", "stopping"]

OUT_OF_MEMORY = "KernelOutOfMemory"
DAEMON_MARK = f"{secrets.token_hex(8)}/"
_starting = threading.Lock()
stopping = threading.Event()


class KernelProcess(Child):
    def __init__(self, place: Place) -> None:
        _need_reaper()
        self.place, self.folder = place, str(place.folder)
        launch = Launch(
            place.python,
            place.folder,
            settings.EMERGE_USER_ENVIRONMENT,
            DAEMON_MARK,
            settings.EMERGE_EXEC_STDOUT_BYTES,
            settings.EMERGE_EXEC_STDERR_BYTES,
            advice="Check EMERGE_PYTHON and the project's .venv.",
        )
        self._busy, self._killed_for = False, ""
        try:
            with capacity.admitting(self):
                super().__init__(launch, reaper)
        except StartError as error:
            raise CannotStartError(f"{str(error).rstrip()} Nothing ran.") from error

    def request(self, op: str, *, timeout_s: float | None = None, **fields: object) -> Reply:
        timeout_s = timeout_s or settings.EMERGE_EXEC_TIMEOUT_S
        self._busy = True
        try:
            reply = Reply(**self.exchange({"op": op, **fields}, timeout_s))
        finally:
            self._busy = False
        if reply.died and self._killed_for:
            reply.failure = Failure(kind=OUT_OF_MEMORY, summary=self._killed_for)
        return reply

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process.poll() is None else None

    @property
    def may_have_children(self) -> bool:
        return self._busy or self._spawned

    def kill_for(self, reason: str) -> None:
        self._killed_for = reason
        self.kill()


def ending_with_the_daemon(name: str) -> dict[str, str]:
    """Variables that have a program and all that it starts killed, however the daemon ends."""
    _need_reaper()
    return {reaper.MARK_VARIABLE: f"{DAEMON_MARK}{name}"}


def _need_reaper() -> None:
    with _starting:
        if stopping.is_set():
            raise CannotStartError("Emerge is stopping, so nothing ran. Start it again.")
        _start_reaper()


@functools.cache
def _start_reaper() -> "subprocess.Popen[bytes]":
    # A shell does the waiting, in a tenth of the memory that Python would hold all that time.
    once_closed = ["/bin/sh", "-c", 'read -r _; exec "$@"', "emerge-reaper"]
    return subprocess.Popen(
        [*once_closed, sys.executable, "-P", reaper.__file__, DAEMON_MARK],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def kill_all() -> None:
    """Kill what users' code started, and let the reaper go."""
    with _starting:
        if _start_reaper.cache_info().currsize:
            _start_reaper().communicate()
            _start_reaper.cache_clear()

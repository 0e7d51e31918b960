"""A kernel process, seen from the daemon."""

import contextlib
import functools
import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any

from django.conf import settings

from journal.errors import EmergeError
from runners import reaper
from runners.kernel import frames
from runners.places import Place
from runners.replies import Failure, Output, Reply

TIMEOUT = "ExecTimeout"
DAEMON_MARK = f"{secrets.token_hex(8)}/"
_KERNEL = Path(__file__).parent / "kernel" / "__main__.py"
_GRACE_S = 2.0
_LIFE_CHECK_S = 1.0
_starting = threading.Lock()


class CannotStartError(EmergeError):
    """No kernel could be started, so no code ran."""


class KernelProcess:
    def __init__(self, place: Place) -> None:
        with _starting:
            _start_reaper()
        self._mark = f"{DAEMON_MARK}{secrets.token_hex(8)}"
        self._folder, self._inode = place.folder, _inode(place.folder)
        end_mark = secrets.token_hex(16)
        reading, writing = os.pipe()
        environment = {**settings.EMERGE_USER_ENVIRONMENT, "PWD": str(place.folder)}
        try:
            self._process = subprocess.Popen(
                [place.python, _KERNEL, str(writing), end_mark],
                cwd=place.folder,
                env={**environment, reaper.MARK_VARIABLE: self._mark},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[writing],
                start_new_session=True,
            )
        except OSError as error:
            os.close(reading)
            raise CannotStartError(
                f"Python could not be started in {place.folder}: {error}. "
                "Check EMERGE_PYTHON and the project's .venv."
            ) from error
        finally:
            os.close(writing)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._requests = self._process.stdin
        self._replies: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
        self._stdout = _Capture(self._process.stdout, end_mark, settings.EMERGE_EXEC_STDOUT_BYTES)
        self._stderr = _Capture(self._process.stderr, end_mark, settings.EMERGE_EXEC_STDERR_BYTES)
        threading.Thread(target=self._read_replies, args=[reading], daemon=True).start()

        greeting = self.request("unload", timeout_s=60)
        if greeting.died:
            raise CannotStartError(
                f"{place.python} cannot run a kernel, which needs Python 3.9 or newer. "
                f"Check EMERGE_PYTHON and the project's .venv. {greeting.stderr.text[-500:]}"
            )

    @property
    def usable(self) -> bool:
        """False too once its folder was replaced, since it would still stand in the old one."""
        return self._process.poll() is None and _inode(self._folder) == self._inode

    def request(self, op: str, *, timeout_s: float | None = None, **fields: object) -> Reply:
        """Send one request and wait. A time-out kills the whole process tree."""
        timeout_s = timeout_s or settings.EMERGE_EXEC_TIMEOUT_S
        self.used_at = time.monotonic()
        with contextlib.suppress(BrokenPipeError, ValueError):
            frames.send(self._requests, {"op": op, **fields})
        try:
            message = self._next_reply(self.used_at + timeout_s)
        except TimeoutError:
            self.kill()
            summary = (
                f"The code ran for more than {timeout_s:g} s, so it was killed with all that it "
                "had started. EMERGE_EXEC_TIMEOUT_S sets the limit."
            )
            message = {"died": True, "failure": Failure(kind=TIMEOUT, summary=summary)}
        if message is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_S)
            self.kill()
            message = {"died": True, "failure": _death(self._process.returncode)}
        self.used_at = time.monotonic()
        return Reply(**message, stdout=self._stdout.take(), stderr=self._stderr.take())

    def close(self) -> None:
        """Let the process flush its files and end. What it started goes on."""
        with contextlib.suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self.kill()

    def kill(self) -> None:
        """End the process and everything that it started."""
        reaper.kill_marked(self._mark)
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._requests.close()
        self._process.wait()

    def _next_reply(self, deadline: float) -> dict[str, Any] | None:
        while (left := deadline - time.monotonic()) > 0:
            # A forked child can hold the pipe open after the kernel itself has gone.
            ended = self._process.poll() is not None
            with contextlib.suppress(queue.Empty):
                return self._replies.get(timeout=min(left, _LIFE_CHECK_S))
            if ended:
                return None
        raise TimeoutError

    def _read_replies(self, fd: int) -> None:
        with os.fdopen(fd, "rb") as stream:
            while (message := frames.receive(stream)) is not None:
                self._replies.put(message)
        self._replies.put(None)


class _Capture:
    """Drains one output pipe, keeping each call's share up to a cap."""

    def __init__(self, pipe: IO[bytes], end_mark: str, limit: int) -> None:
        self._limit = limit
        self._kept, self._size = bytearray(), 0
        self._finished: queue.SimpleQueue[Output] = queue.SimpleQueue()
        threading.Thread(target=self._drain, args=[pipe, end_mark.encode()], daemon=True).start()

    def take(self) -> Output:
        try:
            return self._finished.get(timeout=_GRACE_S)
        except queue.Empty:
            return Output()

    def _drain(self, pipe: IO[bytes], end_mark: bytes) -> None:
        held = b""
        with pipe:
            while chunk := os.read(pipe.fileno(), 2**16):
                *ended, rest = (held + chunk).split(end_mark)
                for part in ended:
                    self._finish(part)
                # The last bytes may be the start of a mark.
                self._keep(rest[: -len(end_mark)])
                held = rest[-len(end_mark) :]
        self._finish(held)

    def _keep(self, data: bytes) -> None:
        self._kept += data[: self._limit - len(self._kept)]
        self._size += len(data)

    def _finish(self, data: bytes) -> None:
        self._keep(data)
        text = self._kept.decode("utf-8", "replace")
        self._finished.put(Output(text=text, size=self._size, limit=self._limit))
        self._kept, self._size = bytearray(), 0


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None


def _death(code: int) -> Failure:
    how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
    return Failure(kind="KernelDied", summary=f"The Python process {how} before it replied.")


@functools.cache
def _start_reaper() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", reaper.__file__, DAEMON_MARK],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def kill_all() -> None:
    """Kill what users' code started, and let the reaper go."""
    if _start_reaper.cache_info().currsize:
        _start_reaper().communicate()
        _start_reaper.cache_clear()

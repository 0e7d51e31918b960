"""A kernel process, seen from the daemon."""

import codecs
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

import psutil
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
_LONGEST_START_S = 60
# The least that a pipe holds, so writing this much never waits for the reader.
_PIPE_BYTES = 4096
_starting = threading.Lock()
stopping = threading.Event()


class CannotStartError(EmergeError):
    """No kernel could be started, so no code ran."""


class KernelProcess:
    def __init__(self, place: Place) -> None:
        with _starting:
            if stopping.is_set():
                raise CannotStartError("Emerge is stopping, so nothing ran. Start it again.")
            _start_reaper()
        self.python = place.python
        # Whether a program that it started may still be running.
        self._spawned = False
        self._killed = False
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

        greeting = self.request("unload", timeout_s=_LONGEST_START_S)
        if greeting.died:
            raise CannotStartError(
                f"{place.python} cannot run a kernel, which needs Python 3.9 or newer. "
                f"Check EMERGE_PYTHON and the project's .venv. {greeting.stderr.text[-500:]}"
            )

    @property
    def usable(self) -> bool:
        """False too once its folder was replaced, since it would still stand in the old one."""
        return self._process.poll() is None and _inode(self._folder) == self._inode

    @property
    def alone(self) -> bool:
        """Whether nothing that it started lives on, and might print into a later call's output."""
        if self._spawned:
            own = self._process.pid
            self._spawned = any(pid != own and _session_of(pid) == own for pid in psutil.pids())
        return not self._spawned

    def request(self, op: str, *, timeout_s: float | None = None, **fields: object) -> Reply:
        """Send one request and wait. A time-out kills the whole process tree."""
        timeout_s = timeout_s or settings.EMERGE_EXEC_TIMEOUT_S
        self.used_at = time.monotonic()
        frame = frames.encode({"op": op, **fields})
        if len(frame) <= _PIPE_BYTES:
            self._write(frame)
        else:
            # A kernel that is stuck reads nothing, and the time-out has to hold then too.
            threading.Thread(target=self._write, args=[frame], daemon=True).start()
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
        self._spawned = self._spawned or bool(message.get("programs"))
        # A kernel that replied has marked the end of its output, however slowly that is read.
        patience = _GRACE_S if message.get("died") else _LONGEST_START_S
        return Reply(
            **message, stdout=self._stdout.take(patience), stderr=self._stderr.take(patience)
        )

    def close(self) -> None:
        """Let the process flush its files and end. What it started goes on."""
        self._write(frames.encode({"op": "close"}))
        with contextlib.suppress(OSError):
            self._requests.close()
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self.kill()

    def end(self) -> None:
        """Close it, then kill what it started, which is listed while it is still their ancestor."""
        started = []
        if self._process.poll() is None:
            with contextlib.suppress(psutil.Error):
                started = psutil.Process(self._process.pid).children(recursive=True)
        self.close()
        self.kill()
        for process in started:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def kill(self) -> None:
        """End the process and everything that it started."""
        # By a second time, its id may be another process's.
        if self._killed:
            return
        self._killed = True
        reaper.kill_marked(self._mark)
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._requests.close()
        self._process.wait()

    def _write(self, frame: bytes) -> None:
        with contextlib.suppress(BrokenPipeError, ValueError):
            self._requests.write(frame)
            self._requests.flush()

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
        with os.fdopen(fd, "rb") as stream, contextlib.suppress(ValueError, MemoryError):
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

    def take(self, patience_s: float) -> Output:
        try:
            return self._finished.get(timeout=patience_s)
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
        # The cap may fall inside a character, which is then left out.
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        text = decoder.decode(self._kept, final=self._size <= self._limit)
        self._finished.put(Output(text=text, size=self._size, limit=self._limit))
        self._kept, self._size = bytearray(), 0


def _inode(folder: Path) -> int | None:
    try:
        return folder.stat().st_ino
    except OSError:
        return None


def _session_of(pid: int) -> int | None:
    try:
        return os.getsid(pid)
    except OSError:
        return None


def _death(code: int) -> Failure:
    how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
    return Failure(kind="KernelDied", summary=f"The Python process {how} before it replied.")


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

"""A kernel process, seen from the daemon or the runner that started it."""

from __future__ import annotations

import codecs
import contextlib
import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol

from . import frames

Message = dict[str, Any]

TIMEOUT, DIED = "ExecTimeout", "KernelDied"
MARK_VARIABLE = "EMERGE_PROCESS_MARK"
LONGEST_START_S = 60
_KERNEL = Path(__file__).parent / "__main__.py"
_GRACE_S = 2.0
_LIFE_CHECK_S = 1.0
# The least that a pipe holds, so writing this much never waits for the reader.
_PIPE_BYTES = 4096


class StartError(Exception):
    """No kernel could be started, so no code ran."""


class Reaper(Protocol):
    """Finding processes, which the daemon does with psutil and a runner has to do without."""

    def pids(self) -> list[int]: ...

    def kill_marked(self, mark: str) -> None: ...

    def descendants_killer(self, pid: int) -> Callable[[], None]: ...


@dataclass(frozen=True)
class Launch:
    python: str
    folder: Path
    environment: Mapping[str, str]
    # Every kernel's mark starts with its owner's.
    owners_mark: str
    stdout_bytes: int
    stderr_bytes: int
    # Where the interpreter is chosen, for when it does not work.
    advice: str


class Child:
    def __init__(self, launch: Launch, reaper: Reaper) -> None:
        self._reaper = reaper
        # Whether a program that it started may still be running.
        self._spawned = False
        self._killed = False
        self._mark = f"{launch.owners_mark}{secrets.token_hex(8)}"
        self._folder, self._inode = launch.folder, _inode(launch.folder)
        end_mark = secrets.token_hex(16)
        reading, writing = os.pipe()
        own = {"PWD": str(launch.folder), MARK_VARIABLE: self._mark}
        try:
            channel, options = _handing_over(writing)
            self._process = subprocess.Popen(
                [launch.python, str(_KERNEL), str(channel), end_mark],
                cwd=launch.folder,
                env={**launch.environment, **own},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                **options,
            )
        except OSError as error:
            os.close(reading)
            raise StartError(
                f"Python could not be started in {launch.folder}: {error}. {launch.advice}"
            ) from error
        finally:
            os.close(writing)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._requests = self._process.stdin
        self._replies: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._stdout = _Capture(self._process.stdout, end_mark, launch.stdout_bytes)
        self._stderr = _Capture(self._process.stderr, end_mark, launch.stderr_bytes)
        threading.Thread(target=self._read_replies, args=[reading], daemon=True).start()

        greeting = self.exchange({"op": "unload"}, LONGEST_START_S)
        if greeting.get("died") and self._process.returncode < 0:
            raise StartError(f"{launch.python} {_how(self._process.returncode)} as it started.")
        if greeting.get("died"):
            raise StartError(
                f"{launch.python} cannot run a kernel, which needs Python 3.9 or newer. "
                f"{launch.advice} {greeting['stderr'].get('text', '')[-500:]}"
            )

    @property
    def usable(self) -> bool:
        """False too once its folder was replaced, since it would still stand in the old one."""
        return self._process.poll() is None and _inode(self._folder) == self._inode

    @property
    def alone(self) -> bool:
        """Whether nothing that it started lives on, and might print into a later call's output."""
        if self._spawned and sys.platform != "win32":
            own = self._process.pid
            others = (pid for pid in self._reaper.pids() if pid != own)
            self._spawned = any(_session_of(pid) == own for pid in others)
        return not self._spawned

    def exchange(self, request: Message, timeout_s: float) -> Message:
        """Send one request and wait. A time-out kills the whole process tree."""
        self.used_at = time.monotonic()
        frame = frames.encode(request)
        if len(frame) <= _PIPE_BYTES:
            self._write(frame)
        else:
            # A kernel that is stuck reads nothing, and the time-out has to hold then too.
            threading.Thread(target=self._write, args=[frame], daemon=True).start()
        try:
            message = self._next_reply(self.used_at + timeout_s)
        except TimeoutError:
            self.kill()
            message = death(
                f"The code ran for more than {timeout_s:g} s, so it was killed with all that it "
                "had started. EMERGE_EXEC_TIMEOUT_S sets the limit.",
                kind=TIMEOUT,
            )
        if message is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_GRACE_S)
            self.kill()
            message = death(
                f"The Python process {_how(self._process.returncode)} before it replied."
            )
        self.used_at = time.monotonic()
        self._spawned = self._spawned or bool(message.get("programs"))
        # A kernel that replied has marked the end of its output, however slowly that is read.
        patience = _GRACE_S if message.get("died") else LONGEST_START_S
        message.update(stdout=self._stdout.take(patience), stderr=self._stderr.take(patience))
        return message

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
        running = self._process.poll() is None
        kill_started = self._reaper.descendants_killer(self._process.pid) if running else None
        self.close()
        self.kill()
        if kill_started:
            kill_started()

    def kill(self) -> None:
        """End the process and everything that it started."""
        # By a second time, its id may be another process's.
        if self._killed:
            return
        self._killed = True
        self._reaper.kill_marked(self._mark)
        if sys.platform == "win32":
            if self._process.poll() is None:
                self._reaper.descendants_killer(self._process.pid)()
                self._process.kill()
        else:
            with contextlib.suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(OSError):
            self._requests.close()
        self._process.wait()

    def _write(self, frame: bytes) -> None:
        with contextlib.suppress(OSError, ValueError):
            self._requests.write(frame)
            self._requests.flush()

    def _next_reply(self, deadline: float) -> Message | None:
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
        self._finished: queue.SimpleQueue[Message] = queue.SimpleQueue()
        threading.Thread(target=self._drain, args=[pipe, end_mark.encode()], daemon=True).start()

    def take(self, patience_s: float) -> Message:
        try:
            return self._finished.get(timeout=patience_s)
        except queue.Empty:
            return {}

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
        self._finished.put({"text": text, "size": self._size, "limit": self._limit})
        self._kept, self._size = bytearray(), 0


def death(summary: str, *, kind: str = DIED) -> Message:
    """The reply in place of one that never came."""
    return {"died": True, "failure": {"kind": kind, "summary": summary}}


def _handing_over(fd: int) -> tuple[int, dict[str, Any]]:
    """The number by which a new process finds this pipe, and the options that pass it on."""
    if sys.platform == "win32":
        import msvcrt

        handle = msvcrt.get_osfhandle(fd)
        os.set_handle_inheritable(handle, True)
        inherited = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        return handle, {"startupinfo": inherited, "creationflags": subprocess.CREATE_NO_WINDOW}
    return fd, {"pass_fds": [fd], "start_new_session": True}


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


def _how(code: int) -> str:
    return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"

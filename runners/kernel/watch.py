"""Noticing the changes that code really makes, wherever the lines that make them live.

What may have been a change counts as one, since a run with none may be run again.
"""

from __future__ import annotations

import contextlib
import os
import stat
import sys
import threading
from collections.abc import Collection
from typing import Any

from . import native, project
from .databases import OPEN, Databases
from .failures import printable
from .network import Network

_FILE_EVENTS = {
    *("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.link", "os.symlink"),
    *("os.chmod", "os.chown", "os.truncate", "os.utime", "os.setxattr", "os.removexattr"),
}
_ALWAYS = {
    "smtplib.send": "it sent mail",
    "syslog.syslog": "it wrote to the system log",
    "sqlite3.load_extension": "it loaded a SQLite extension, whose changes cannot be watched",
    **dict.fromkeys(("os.fork", "os.forkpty"), "it started a process that cannot be watched"),
}
_EVENTS = {
    *_FILE_EVENTS,
    *_ALWAYS,
    *("open", "sqlite3.connect", "os.kill", "os.killpg"),
    *("socket.__new__", "socket.connect", "socket.sendto", "socket.sendmsg"),
    *("subprocess.Popen", "os.system", "os.posix_spawn"),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MOST_PROGRAMS = 2000


class Watch:
    """A second line behind reading the code, which cannot see into imported modules."""

    def __init__(self) -> None:
        # How many changes and programs there have been in all.
        self.effects = 0
        # Whether the latest request left a transaction open.
        self.in_transaction = False
        self._change = ""
        self._programs: dict[tuple[str, ...], None] = {}
        self._held_from_the_start = _held_open()
        self._processes_made = "count(1)"
        self._threads: set[int | None] = set()
        self._databases, self._network = Databases(self._note), Network(self._note)
        sys.addaudithook(self._audit)

    def take(self) -> dict[str, Any]:
        """What was seen since the last time. Whether a program is read-only is not judged here."""
        uncommitted = self._databases.settle()
        self.in_transaction = uncommitted == OPEN
        doubts = (self._other_processes(), self._new_threads(), self._held_from_the_start)
        change = self._change or next(filter(None, doubts), "")
        seen = {"change": change, "programs": list(self._programs), "uncommitted": uncommitted}
        self._change, self._programs = "", {}
        return seen

    def imported(self, packages: Collection[str]) -> None:
        """Take in the packages that the code which has just run imports."""
        self._change = self._change or native.reached_from(packages)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event == "open" or event in _FILE_EVENTS:
            path = arguments[0]
            writing = event != "open" or (not isinstance(path, int) and arguments[2] & _WRITING)
            if writing and str(path) != os.devnull and "__pycache__" not in str(path):
                self._note("it changed a file")
        elif event in _ALWAYS:
            self._note(_ALWAYS[event])
        elif event == "sqlite3.connect":
            self._databases.opened()
        elif event.startswith("socket."):
            self._socket(event, arguments[0])
        elif event.startswith("os.kill"):
            if arguments[1] and not _is_child(arguments[0]):
                self._note("it signalled a process")
        elif len(self._programs) >= _MOST_PROGRAMS:
            self._note(f"it started over {_MOST_PROGRAMS} programs")
        else:
            self.effects += 1
            argv = ["sh", "-c", arguments[0]] if event == "os.system" else arguments[1]
            if sys.platform == "win32":
                self._note("it started a program, whose command line cannot be judged on Windows")
                argv = ["cmd"]
            self._programs[tuple(printable(os.fsdecode(word)) for word in argv)] = None

    def _socket(self, event: str, sock: object) -> None:
        if event == "socket.__new__":
            self._network.created()
        elif event == "socket.connect":
            self._network.connected(sock)
        else:
            self._network.sent(sock)

    def _note(self, change: str) -> None:
        self.effects += 1
        self._change = self._change or change

    def _other_processes(self) -> str:
        """`multiprocessing` can start one with no audit event, and a pool outlasts the call."""
        module = sys.modules.get("multiprocessing.process")
        if not hasattr(module, "_process_counter"):
            return ""
        before, self._processes_made = self._processes_made, repr(vars(module)["_process_counter"])
        busy = before != self._processes_made or vars(module)["active_children"]()
        return _ALWAYS["os.fork"] if busy else ""

    def _new_threads(self) -> str:
        """One that runs the user's code may make its change after the reply."""
        before = self._threads
        self._threads = {thread.ident for thread in threading.enumerate() if _is_users(thread)}
        return "it left a thread running" if self._threads - before else ""


def _is_users(thread: threading.Thread) -> bool:
    work = getattr(thread, "_target", None) or getattr(thread, "function", None) or type(thread)
    home = str(getattr(work, "__module__", ""))
    return home in ("__main__", "emerge_pipeline") or project.is_own(home)


def _is_child(pid: int) -> bool:
    """What the code started is judged by its command line, and may be stopped."""
    if sys.platform == "win32":
        return False
    try:
        return os.getsid(pid) == os.getsid(0) and pid != os.getpid()
    except OSError:
        return True


def _held_open() -> str:
    """A `sitecustomize` or a `.pth` file runs before the watch, and may keep a connection."""
    if sys.platform == "win32":
        return ""
    import fcntl

    with contextlib.suppress(OSError):
        for fd in map(int, os.listdir("/dev/fd")):  # noqa: PTH208 - the names are numbers
            with contextlib.suppress(OSError):
                mode, flags = os.fstat(fd).st_mode, fcntl.fcntl(fd, fcntl.F_GETFL)
                if stat.S_ISSOCK(mode) or (stat.S_ISREG(mode) and flags & _WRITING):
                    return "Python opened a file or a connection at its start, before the watch"
    return ""

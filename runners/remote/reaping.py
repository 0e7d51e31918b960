"""Ending every process that users' code started, even when the runner is killed.

This is the daemon's reaper for a machine with no psutil. Only Linux shows other processes'
environments, so elsewhere they are found by their ancestry and their group alone.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path

from ..kernel.child import MARK_VARIABLE

_PROC = Path("/proc")
_ROUNDS = 20


def pids() -> list[int]:
    return list(_parents())


def kill_marked(mark: str) -> None:
    """Kill the processes whose mark starts with this one, their descendants and their groups."""
    entry = f"\0{MARK_VARIABLE}={mark}".encode()
    for _ in range(_ROUNDS if sys.platform == "linux" else 0):
        marked = {pid for pid in _numbered() if entry in b"\0" + _told(pid, "environ")}
        if not marked:
            return
        for pid in marked | _descendants(marked):
            with contextlib.suppress(OSError):
                (os.killpg if os.getpgid(pid) == pid else os.kill)(pid, signal.SIGKILL)


def descendants_killer(pid: int) -> Callable[[], None]:
    """List a process's descendants now, and give the function that kills them."""
    started = set() if sys.platform == "win32" else _descendants({pid})

    def kill() -> None:
        if sys.platform == "win32":
            tree = ["taskkill", "/T", "/F", "/PID", str(pid)]
            subprocess.run(tree, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        for each in started:
            with contextlib.suppress(OSError):
                os.kill(each, signal.SIGKILL)

    return kill


def stand_by(mark: str) -> subprocess.Popen[bytes] | None:
    """Start the process that kills what carries this mark once this one has ended, however."""
    if sys.platform != "linux":
        return None
    # Its code is loaded at once, since an update may replace the files.
    return subprocess.Popen(
        [sys.executable, str(Path(__file__).with_name("__main__.py")), "--reap", mark],
        cwd="/",
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def reap(mark: str) -> None:
    sys.stdin.buffer.read()
    kill_marked(mark)


def _descendants(ancestors: Collection[int]) -> set[int]:
    parents, found, generation = _parents(), set[int](), set(ancestors)
    while generation := {pid for pid, parent in parents.items() if parent in generation} - found:
        found |= generation
    return found


def _parents() -> dict[int, int]:
    if sys.platform == "linux":
        # The name comes before these fields, in brackets, and may hold anything.
        fields = {pid: _told(pid, "stat").rpartition(b")")[2].split() for pid in _numbered()}
        return {pid: int(after[1]) for pid, after in fields.items() if after}
    listing = subprocess.run(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True)
    return {int(pid): int(parent) for pid, parent in map(bytes.split, listing.stdout.splitlines())}


def _numbered() -> list[int]:
    return [int(path.name) for path in _PROC.iterdir() if path.name.isdigit()]


def _told(pid: int, name: str) -> bytes:
    try:
        return (_PROC / str(pid) / name).read_bytes()
    except OSError:
        return b""

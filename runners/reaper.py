"""Ending every process that users' code started, even when the daemon is killed.

Each kernel's environment holds a mark, which its descendants inherit. This file is run by path
once a pipe from the daemon closes, which happens however the daemon ends, and kills whatever
carries the daemon's mark.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Callable

import psutil

from runners.kernel.child import MARK_VARIABLE

__all__ = ["MARK_VARIABLE", "descendants_killer", "kill_marked", "pids"]

_ROUNDS = 20


def pids() -> list[int]:
    return psutil.pids()


def descendants_killer(pid: int) -> Callable[[], None]:
    """List a process's descendants now, and give the function that kills them."""
    started = []
    with contextlib.suppress(psutil.Error):
        started = psutil.Process(pid).children(recursive=True)

    def kill() -> None:
        for process in started:
            with contextlib.suppress(psutil.Error):
                process.kill()

    return kill


def kill_marked(mark: str) -> None:
    """Kill the processes whose mark starts with this one, their descendants and their groups."""
    for _ in range(_ROUNDS):
        marked = [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get(MARK_VARIABLE, "").startswith(mark)
        ]
        if not marked:
            return
        # The whole tree is listed first: a killed parent no longer leads to its children.
        doomed = set(marked)
        for process in marked:
            with contextlib.suppress(psutil.Error):
                doomed.update(process.children(recursive=True))
        for process in doomed:
            with contextlib.suppress(psutil.Error, OSError):
                if os.getpgid(process.pid) == process.pid:
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()


if __name__ == "__main__":
    kill_marked(sys.argv[1])

"""Runs a followed command, and ends it with its children once this process's stdin closes.

That happens however the runner ends. Started by path: `python -I keeper.py COMMAND`.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading


def keep(command: str) -> int:
    child = subprocess.Popen(command, shell=True, stdin=subprocess.DEVNULL, start_new_session=True)

    def kill(*_: object) -> None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(child.pid)], capture_output=True)
        else:
            with contextlib.suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)

    def kill_when_abandoned() -> None:
        os.read(0, 1)
        kill()

    signal.signal(signal.SIGTERM, kill)
    threading.Thread(target=kill_when_abandoned, daemon=True).start()
    code = child.wait()
    if sys.platform != "win32":
        kill()
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(keep(sys.argv[1]))

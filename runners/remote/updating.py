"""Taking a release from the daemon. The watchdog goes back on it if it does not come online."""

from __future__ import annotations

import base64
import hashlib
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import home, roles
from .bootstrap import program_in, unpack
from .home import RunnerError
from .releases import Releases

if TYPE_CHECKING:
    from .service import Service

_LONGEST_CHECK_S = 60
_one_at_a_time = threading.Lock()


def update(service: Service, command: Mapping[str, Any]) -> dict[str, Any]:
    if roles.watchdog(service.home).pid() is None:
        raise RunnerError(
            "This runner has no watchdog, so nothing would start it again after an update. "
            "Start it with `start` rather than `run`."
        )
    releases = Releases(service.home)
    try:
        archive = base64.b64decode(command.get("archive", ""))
        if hashlib.sha256(archive).hexdigest() != command.get("sha256"):
            raise ValueError("its SHA-256 is not the one that was promised")
        with _one_at_a_time:
            with releases.draft() as draft:
                unpack(archive, draft)
                _check(draft)
                build = releases.keep(draft)
            releases.want(build)
            releases.prune()
    except (OSError, TypeError, ValueError, subprocess.TimeoutExpired) as error:
        raise RunnerError(f"The update was not taken: {error}.") from None
    if build != home.build():
        service.restart_when_idle()
    return {"build": build}


def _check(folder: Path) -> None:
    """Printing its help loads the whole program, under this machine's Python."""
    done = subprocess.run(
        [sys.executable, str(program_in(folder)), "--help"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_LONGEST_CHECK_S,
        creationflags=roles.NO_WINDOW,
    )
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines()
        cause = lines[-1] if lines else f"exit code {done.returncode}"
        raise ValueError(f"it does not load here ({cause})")

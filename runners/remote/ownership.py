"""Which files in a home are the runner's. A home may be a folder that holds its user's too."""

from __future__ import annotations

import contextlib
import os
import shutil

from . import outbox
from .handover import STARTED
from .home import Config, Home, RunnerError
from .installation import LAUNCHER, NOTE, STARTER
from .releases import Releases
from .watchdog import RESTART_FILE, RUNNER_OUTPUT, WATCHDOG_OUTPUT

_MARK = ".runner-home"
_FILES = (
    *(LAUNCHER, STARTER, NOTE, "runner-config.json", "runner.log", "runner.log.1"),
    *(RESTART_FILE, RUNNER_OUTPUT, WATCHDOG_OUTPUT, STARTED, "active_profiles.json"),
    *("runner.lock", "watchdog.lock", "installer.lock", "successor.lock"),
)
_FOLDERS = ("releases", "outbox", "offsets")


def is_claimed(home: Home) -> bool:
    """Settings that were written by hand make a home too."""
    with contextlib.suppress(RunnerError):
        if home.load() != Config():
            return True
    return (home.path / _MARK).exists()


def claim(home: Home) -> None:
    """Call it before the first write. It refuses a folder in which one of our names is taken."""
    taken = [name for name in (*_FILES, *_FOLDERS) if os.path.lexists(home.path / name)]
    if taken and not is_claimed(home):
        raise RunnerError(
            f"{home.path} is no runner's home, and a runner would overwrite its "
            f"{', '.join(taken)}. Set EMERGE_RUNNER_HOME to a folder of its own."
        )
    home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    (home.path / _MARK).touch()


def clear(home: Home) -> None:
    """Remove what is the runner's, and then the folders that this leaves empty."""
    Releases(home).remove()
    for folder in (
        home.outbox / outbox.RESULTS,
        home.outbox / outbox.EVENTS,
        home.path / "offsets",
    ):
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder)
    for name in (*_FILES, _MARK):
        (home.path / name).unlink(missing_ok=True)
    for folder in (home.path / "releases", home.outbox, home.work, home.path):
        with contextlib.suppress(OSError):
            folder.rmdir()

"""Replacing a runner's process: whether that is needed, and doing it without cutting code off."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from dataclasses import asdict

from . import roles, watchdog
from .home import Config, Home, RunnerError, build, write_whole
from .installation import Installation

STARTED = "runner.started"
_WAIT_VARIABLE, _WAIT_S = "EMERGE_IDLE_WAIT_S", 300


def note_start(home: Home) -> None:
    """The files may change under a runner, so it notes what it really started with."""
    write_whole(home.path / STARTED, _digest(home.load(), Installation.of(home)))


def runs_with(home: Home, config: Config, installation: Installation) -> bool:
    """Whether a runner is up with these, and with this process's build and Python."""
    note = home.path / STARTED
    up = roles.runner(home).pid() and note.exists()
    return bool(up and note.read_bytes() == _digest(config, installation))


def patience_s() -> int:
    given = os.environ.get(_WAIT_VARIABLE, "").strip() or str(_WAIT_S)
    if not (given.isdecimal() and len(given) < 10 and int(given)):
        raise RunnerError(f"{_WAIT_VARIABLE} is {given!r}. Give whole seconds, 1 or more.")
    return int(given)


def stop_when_idle(home: Home) -> None:
    """The runner ends itself, as only it knows that nothing is under way. Else it works on."""
    runner, wait_s = roles.runner(home), patience_s()
    with roles.successor(home).held():
        if pid := runner.pid():
            print(f"Waiting up to {wait_s} s for the runner to be idle.", flush=True)
            if not roles.wait_for(lambda: runner.pid() != pid, wait_s):
                raise RunnerError(
                    f"The runner is still busy after {wait_s} s, so it works on as it was. Try "
                    f"again later or with a longer {_WAIT_VARIABLE}, or first end its code with "
                    "`emerge-runner stop`."
                )
        watchdog.stop(home)


def _digest(config: Config, installation: Installation) -> bytes:
    facts = [build(), sys.executable, asdict(config), vars(installation)]
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest().encode()

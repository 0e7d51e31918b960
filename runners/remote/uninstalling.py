"""Taking the runner away again. It is safe to repeat."""

from __future__ import annotations

import tempfile
from http import HTTPStatus
from pathlib import Path

from . import autostart, enrolling, ownership, standing, watchdog
from .client import RefusedError
from .home import Config, Home, RunnerError
from .installation import Installation


def uninstall(home: Home) -> None:
    if not ownership.is_claimed(home):
        print(f"No runner is installed in {home.path}.")
        return
    if entry := autostart.named(Installation.of(home).start_mode, home):
        entry.remove()
    watchdog.stop(home)
    _leave(home)
    if count := enrolling.unsent(home):
        kept = Path(tempfile.mkdtemp(prefix="unsent-", dir=home.path))
        home.outbox.rename(kept / home.outbox.name)
        print(f"The daemon never got {count} of its messages. They are kept in {kept}.")
    ownership.clear(home)
    print("The runner is uninstalled.")
    if home.path.exists():
        print(f"{home.path} is still there, with the files that are not the runner's own.")


def _leave(home: Home) -> None:
    config = Config(runner_id="RUNNER")
    try:
        config = home.load()
        if config.team_lead_url:
            standing.tell_daemon(config, "/runner/leave")
    except RunnerError as error:
        if not (isinstance(error, RefusedError) and error.status == HTTPStatus.GONE):
            cause = error if config.team_lead_url else f"{home.config} was damaged."
            revoke = f"emerge runner-revoke {config.runner_id}"
            print(f"The daemon was not told. {cause} Run `{revoke}` there.")

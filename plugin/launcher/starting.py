"""Starting the daemon: once, however many sessions ask, and to outlive them all."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from plugin.launcher import locks
from plugin.launcher.programs import COMMAND, program_in
from plugin.launcher.running import Address, LaunchError, find, has_daemon

LOG = "daemon.log"
# For `emerge doctor`. The next daemon that serves removes it.
FAILURE = "start-failure.txt"
_START_LOCK = "start.lock"
_POLL_S = 0.03
_HEAD_START_S = 1.5
_LARGEST_LOG = 2**20
_OF_ONE_SESSION = ("AI_AGENT", "EMERGE_SESSION_ID", "OLDPWD", "PWD")
_SEARCH_PATHS = ("PATH", "PYTHONPATH", "VIRTUAL_ENV")
if sys.platform == "win32":
    # A console without a window, or each program that the daemon runs would open one.
    _DETACHED = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
else:
    _DETACHED = 0


def ensure_running(home: Path, wanted: Address, project: str | None, patience_s: float) -> Address:
    """Where the home's daemon listens. Only one that is started here is sure to be at `wanted`."""
    deadline = time.monotonic() + patience_s
    started: subprocess.Popen[bytes] | None = None
    with ExitStack() as held:
        while (left := deadline - time.monotonic()) > 0:
            if address := find(home, left):
                return address
            if started is None:
                started = _start_if_first(home, wanted, project, held)
            # One that lost the home to `emerge serve` leaves a daemon to wait for.
            elif started.poll() is not None and not has_daemon(home):
                cause = f"Emerge could not start: {_last_line(home / LOG)}"
                (home / FAILURE).write_text(cause, encoding="utf-8")
                raise LaunchError(cause)
            time.sleep(_POLL_S)
    raise LaunchError(
        f"Emerge on {home} did not answer within {patience_s:g} s. If it is not just slow to "
        f"start, see {LOG} there and run `emerge stop`."
    )


def await_start(home: Path, patience_s: float) -> None:
    """Wait while the session's other launcher, which runs beside this one, starts the daemon."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < patience_s:
        starting = locks.is_held(home / _START_LOCK)
        if not starting and (has_daemon(home) or waited > _HEAD_START_S):
            return
        time.sleep(_POLL_S)


def refuse_busy(wanted: Address) -> None:
    with suppress(OSError), socket.create_connection(wanted, timeout=0.5):
        raise LaunchError(
            f"Another program listens on {wanted}, perhaps the Emerge of another home. Stop it, "
            "or set EMERGE_PORT to a free port and run `emerge plugin install`."
        )


def trim_log(home: Path) -> None:
    """Move the end of a large log to an older file. It is emptied in place, as it may be open."""
    with suppress(OSError):
        if (home / LOG).stat().st_size > _LARGEST_LOG:
            with (home / LOG).open("r+b") as log:
                log.seek(-_LARGEST_LOG, os.SEEK_END)
                end = log.read()
                log.truncate(0)
            (home / f"{LOG}.1").write_bytes(end)


def _start_if_first(
    home: Path, wanted: Address, project: str | None, held: ExitStack
) -> subprocess.Popen[bytes] | None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as turn:
        if not turn.enter_context(locks.attempt(home / _START_LOCK)) or has_daemon(home):
            return None
        held.push(turn.pop_all())
    trim_log(home)
    refuse_busy(wanted)
    # A caller that names no project must not get that of the session which happened to be first.
    workspace = home / "workspace"
    workspace.mkdir(exist_ok=True)
    emerge = program_in(Path(sys.argv[0]).resolve().parent, COMMAND)
    with (home / LOG).open("ab") as output:
        return subprocess.Popen(
            [emerge, "serve", "--port", str(wanted.port), "--no-link"],
            cwd=workspace,
            env=_environment(home, project),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=_DETACHED,
        )


def _environment(home: Path, project: str | None) -> dict[str, str]:
    """Every later session's code runs in it, so what belongs to this session is left out."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name == "CLAUDE_CONFIG_DIR" or not (name.startswith("CLAUDE") or name in _OF_ONE_SESSION)
    }
    # A session in the user's home folder, or above it, would take ~/.local/bin for its own.
    if project and not Path.home().is_relative_to(project):
        for name in environment.keys() & _SEARCH_PATHS:
            entries = environment.pop(name).split(os.pathsep)
            if shared := [entry for entry in entries if not Path(entry).is_relative_to(project)]:
                environment[name] = os.pathsep.join(shared)
    return environment | users_variables(home) | {"EMERGE_HOME": str(home)}


def users_variables(home: Path) -> dict[str, str]:
    """Claude Code keeps secrets from its helper, so the user names here those that code needs."""
    path = home / "environment.json"
    try:
        variables = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise LaunchError(f"{path} cannot be read: {error}. Mend or remove it.") from None
    if not isinstance(variables, dict) or not all(
        name.isidentifier() and isinstance(value, str) and "\0" not in value
        for name, value in variables.items()
    ):
        raise LaunchError(f'{path} must map names to text, as in {{"EMERGE_PYTHON": "python3"}}.')
    return variables


def _last_line(log: Path) -> str:
    lines = log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
    return lines[-1].removeprefix("Error: ") if lines else f"it exited, and left nothing in {log}."

"""`emerge-hook event`. Whatever goes wrong, it prints nothing and the session goes on."""

import json
import os
import shlex
import sys
import threading
from contextlib import suppress
from pathlib import Path

from plugin.launcher.programs import COMMAND
from plugin.launcher.running import authorization, exchange, find, own_address
from plugin.launcher.starting import await_start, ensure_running

_LONGEST_S = 2.0
# The first prompt waits as long for `emerge-hook headers`.
_LONGEST_WAIT_S = 10.0
_LONGEST_START_S = 25.0


def forward(home: Path, port: str | None) -> None:
    with suppress(Exception):
        deadline = _give_up_after(_LONGEST_S)
        payload = sys.stdin.buffer.read()
        event = (fields := json.loads(payload))["hook_event_name"]
        if event == "SessionStart":
            _put_our_command_first()
            payload = json.dumps(fields | {"environment": dict(os.environ)}).encode()
            deadline.cancel()
            await_start(home, _LONGEST_WAIT_S)
            deadline = _give_up_after(_LONGEST_S)
        elif event == "Setup":
            deadline.cancel()
            deadline = _give_up_after(_LONGEST_START_S + _LONGEST_S)
            project = os.environ.get("CLAUDE_PROJECT_DIR")
            ensure_running(home, own_address(port), project, _LONGEST_START_S)
        if address := find(home, _LONGEST_S):
            headers = authorization(home) | {"Content-Type": "application/json"}
            reply = exchange(address, "/api/hook", payload, headers, timeout=_LONGEST_S)
            deadline.cancel()
            if reply:
                os.write(sys.stdout.fileno(), f"{json.dumps(reply)}\n".encode())


def _give_up_after(seconds: float) -> threading.Timer:
    """A socket's time-out covers neither a reply that trickles in nor a stdin that stays open."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()
    return timer


def _put_our_command_first() -> None:
    """The plugin's bin/ comes last on the Bash tool's PATH, after any `emerge` of another home."""
    with suppress(KeyError, OSError):
        folder = Path(os.environ["CLAUDE_PLUGIN_ROOT"], "bin")
        if (folder / COMMAND).exists():
            # By way of `cd`, because Git Bash would split C:/ at its colon.
            line = f'export PATH="$(cd {shlex.quote(folder.as_posix())} && pwd):$PATH"\n'
            with Path(os.environ["CLAUDE_ENV_FILE"]).open("ab") as script:
                script.write(os.fsencode(line))

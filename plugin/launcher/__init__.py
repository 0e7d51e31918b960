"""`emerge-hook`, which Claude Code runs. It needs no shell, and only the standard library."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from plugin.launcher.events import forward
from plugin.launcher.headers import headers_for
from plugin.launcher.running import LaunchError


def main() -> int:
    parser = _Parser(prog="emerge-hook", description="Connects a coding agent to Emerge's daemon.")
    parser.add_argument(
        "command",
        choices=["headers", "event"],
        help="headers: start the daemon, and print the headers for MCP. "
        "event: pass on the hook payload that is on stdin.",
    )
    parser.add_argument("--home", help="Default: EMERGE_HOME, or ~/.emerge.")
    parser.add_argument("--port", help="Default: EMERGE_PORT, or 8789.")
    parser.add_argument("--project", help="The folder where the caller's code is to run.")
    parser.add_argument("--no-start", action="store_true", help="Fail if no daemon is running.")
    try:
        options = parser.parse_args()
        home = _home(options.home or os.environ.get("EMERGE_HOME", "").strip() or "~/.emerge")
        if options.command == "event":
            forward(home, options.port)
        else:
            headers = headers_for(home, options.port, options.project, start=not options.no_start)
            print(json.dumps(headers))
    except LaunchError as error:
        # To Claude Code, a hook's failure is noise at best, and at worst a refusal.
        if "event" not in sys.argv:
            print(f"Error: {error}", file=sys.stderr)
            return 1
    return 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LaunchError(f"{message}. See `{self.prog} --help`.")


def _home(location: str) -> Path:
    try:
        return Path(location).expanduser().absolute()
    except (RuntimeError, OSError):
        raise LaunchError(f"The home {location!r} cannot be found. Give its full path.") from None

"""The runner's command line."""

from __future__ import annotations

import argparse
import json
import sys

from . import outbox, service
from .home import Home, RunnerError


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="emerge-runner")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run")
    commands.add_parser("emit").add_argument("event", type=json.loads)
    given, home = parser.parse_args(argv), Home.from_environment()
    try:
        if given.command == "run":
            return service.serve(home)
        outbox.emit(home, given.event)
    except RunnerError as error:
        print(error, file=sys.stderr)
        return 1
    return 0

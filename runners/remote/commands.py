"""The runner's command line."""

from __future__ import annotations

import argparse
import io
import json
import os
import sys
from collections.abc import Callable

from . import (
    enrolling,
    event_form,
    handover,
    installing,
    listening,
    outbox,
    ownership,
    roles,
    service,
    standing,
    uninstalling,
    watchdog,
)
from .home import Config, Home, RunnerError, version
from .installation import Installation
from .releases import Releases

Command = Callable[[Home, argparse.Namespace], int]
_DIRECT_HOST, _DIRECT_PORT = "127.0.0.1", 8787


def main(argv: list[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    given = _parser().parse_args(argv)
    try:
        return int(given.command(Home.from_environment(), given))
    except (RunnerError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="emerge-runner")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Command, about: str) -> argparse.ArgumentParser:
        own = commands.add_parser(command.__name__.lstrip("_"), help=about, description=about)
        own.set_defaults(command=command)
        return own

    add(_status, "Say whether it is running and online. Exits with 1 if not.")
    start = add(_start, "Start it in the background, under a watchdog.")
    add(_stop, "Stop it and its watchdog.")
    logs = add(_logs, "Print the end of its log.")
    logs.add_argument("-n", "--lines", type=_number_below(10**9), default=100)
    emit = add(_emit, "Queue an operator event for the daemon.")
    emit.add_argument("event", help="a JSON object, or - to read it from stdin")
    add(_uninstall, "Stop it, remove its autostart and its files, and tell the daemon.")
    install = add(_install, "Install this release for this user, and start it.")
    install.add_argument("--url", default="", help="the daemon to enrol with")
    run = add(_run, "Run it in the foreground, with no watchdog.")
    watch = add(_watchdog, "Run it in the foreground, under a watchdog.")
    for direct in (start, install, run, watch):
        direct.add_argument("--host", help=f"be called on this address (default {_DIRECT_HOST})")
        direct.add_argument(
            "--port", type=_number_below(2**16), help=f"and this port (default {_DIRECT_PORT})"
        )
    return parser


def _status(home: Home, given: argparse.Namespace) -> int:
    config, pid, guard = home.load(), roles.runner(home).pid(), roles.watchdog(home).pid()
    try:
        online = standing.is_online(config) and bool(pid)
        state = "online" if online else "not connected" if pid else "stopped"
    except RunnerError as error:
        online, state = False, f"{'not connected' if pid else 'stopped'}. {error}"
    facts = {
        "State": state,
        "Runner": config.runner_id,
        "Profile": config.runner_profile,
        "Tags": ", ".join(config.tags),
        "Daemon": config.team_lead_url,
        "Listens": config.listen,
        "Version": f"{version()} {Releases(home).proven}".strip(),
        "Process": pid,
        "Watchdog": guard,
        "Autostart": Installation.of(home).start_mode,
        "Outbox": enrolling.unsent(home),
        "Home": home.path,
    }
    for name, value in facts.items():
        if value:
            print(f"{name + ':':<11}{value}")
    return 0 if online else 1


def _start(home: Home, given: argparse.Namespace) -> int:
    config = _settings(home, given)
    if config.team_lead_url and standing.was_revoked(config):
        raise RunnerError(
            f"The runner {config.runner_id} was revoked, so it cannot start. Paste a new line from "
            "`emerge runner-install-url` here."
        )
    if config != home.load():
        handover.stop_when_idle(home)
        _keep(home, config)
    started = watchdog.start(home)
    # One that dials out may rightly find its daemon away.
    if not config.team_lead_url:
        installing.await_connection(home, config)
    print("The runner has started." if started else "The runner is running already.")
    return 0


def _stop(home: Home, given: argparse.Namespace) -> int:
    print("The runner has stopped." if watchdog.stop(home) else "The runner is not running.")
    return 0


def _logs(home: Home, given: argparse.Namespace) -> int:
    print(watchdog.last_lines(home.log, given.lines))
    return 0


def _emit(home: Home, given: argparse.Namespace) -> int:
    try:
        event = json.loads(sys.stdin.buffer.read() if given.event == "-" else given.event)
    except (ValueError, RecursionError) as error:
        raise RunnerError(f"The event is not JSON: {error}.") from None
    event_form.check(event)
    ownership.claim(home)
    outbox.emit(home, event)
    return 0


def _uninstall(home: Home, given: argparse.Namespace) -> int:
    uninstalling.uninstall(home)
    return 0


def _install(home: Home, given: argparse.Namespace) -> int:
    listen = _address(given) or os.environ.get("EMERGE_RUNNER_LISTEN", "").strip()
    installing.install(home, url=given.url, listen=listen)
    return 0


def _run(home: Home, given: argparse.Namespace) -> int:
    ownership.claim(home)
    with roles.runner(home).held():
        _keep(home, _settings(home, given))
        handover.note_start(home)
        return service.serve(home)


def _watchdog(home: Home, given: argparse.Namespace) -> int:
    if not roles.watchdog(home).pid():
        _keep(home, _settings(home, given))
    return watchdog.Watchdog(home).run()


def _settings(home: Home, given: argparse.Namespace) -> Config:
    """Those to start with, given --host and --port."""
    config, address = home.load(), _address(given)
    if not (address or config.listen or config.team_lead_url):
        raise RunnerError(
            f"No runner is set up in {home.path}. Paste the line from the cockpit's Add runner "
            "page, or give --port for a runner that the daemon calls."
        )
    if address:
        listening.check(home, address)
    ownership.claim(home)
    if listen := address or config.listen:
        return listening.settings(config, listen, enrolling.named_tags())
    return config


def _keep(home: Home, config: Config) -> None:
    """For later starts."""
    before = home.load()
    if config != before:
        home.save(config)
    if config.token != before.token:
        print(f"Callers need the token in {home.config}.", flush=True)


def _address(given: argparse.Namespace) -> str:
    if given.host is None and given.port is None:
        return ""
    host = (given.host or _DIRECT_HOST).strip("[]")
    port = _DIRECT_PORT if given.port is None else given.port
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _number_below(limit: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) not in range(limit):
            raise argparse.ArgumentTypeError(f"it must be from 0 to {limit - 1}")
        return int(text)

    return number

"""How long `emerge --help` and a daemon take to start, against a bare Python."""

import statistics
import subprocess
import tempfile
import time
import venv
from contextlib import closing

import click

from tests.benchmarks.calls import Caller
from tests.daemon import EMERGE, Daemon

ROUNDS, SHORT_ONES = 9, 5
MOST_FOR_HELP, MOST_FOR_DAEMON = 10, 100


def start_checks():
    with tempfile.TemporaryDirectory(prefix="emerge-bench-") as scratch:
        daemon = Daemon(scratch)
        # Installed packages slow a Python's start, which would flatter the ratios.
        venv.create(daemon.folder / "bare", symlinks=True)
        bare = [daemon.folder / "bare/bin/python", "-c", "pass"]
        # The first round leaves bytecode and a migrated home.
        rounds = [
            (command(daemon, bare), command(daemon, [EMERGE, "--help"]), until_it_answers(daemon))
            for _ in range(ROUNDS + 1)
        ][1:]
    python, helping, serving = map(statistics.median, zip(*rounds, strict=True))
    click.echo(
        f"\npython -c pass {python * 1000:.0f} ms, emerge --help {helping * 1000:.0f} ms, "
        f"the daemon {serving:.2f} s"
    )
    return [
        ("emerge --help: against python", helping / python, MOST_FOR_HELP, "x"),
        ("The daemon's start: against python", serving / python, MOST_FOR_DAEMON, "x"),
    ]


def command(daemon, words):
    def once():
        started = time.perf_counter()
        subprocess.run(words, check=True, env=daemon.env, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(SHORT_ONES))


def until_it_answers(daemon):
    """Until its first MCP reply, so that nothing is put off to make the start look quick."""
    started = time.perf_counter()
    with daemon, closing(Caller(daemon)) as caller:
        caller.ping()
        return time.perf_counter() - started

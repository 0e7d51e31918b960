"""The long storm: 100 kills of a lone daemon's processes, and 100 of two daemons'."""

import shutil
import tempfile
import time
from pathlib import Path

import click

from tests import services
from tests.daemon import Daemon
from tests.faults.storm import Storm
from tests.servers.pair import Pair

KILLS = 100


def fault_checks():
    """A broken promise ends the benchmark with the storm's own assertion."""
    with tempfile.TemporaryDirectory(prefix="emerge-bench-") as scratch:
        weather("A lone daemon", [Daemon(Path(scratch) / "lone")])
        if services.postgresql_programs() and shutil.which("redis-server"):
            with services.PostgreSQL() as postgresql, services.Redis() as redis:
                weather("Two daemons", [*Pair(Path(scratch), postgresql, redis)])
        else:
            click.echo("Two daemons were left out, as they need PostgreSQL and Redis.")
    return []


def weather(name, daemons):
    started = time.monotonic()
    tallies = Storm(daemons, seed=0).rage(KILLS)
    click.echo(f"\n{name} kept every promise, in {time.monotonic() - started:.0f} s: {tallies}")

"""What a sync with nothing to do costs, and what a sync does to calls that run beside it."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import click

from emerge_site.cli.printing import say_table
from tests.benchmarks.calls import Caller
from tests.connectors.hub.team import BRANCH, Mate, Remote, git, pipeline
from tests.daemon import Daemon

PIPELINES, BETWEEN_CALLS_S = 1000, 0.2
MOST_FETCHES, MOST_SLOWDOWN = 3, 2


def hub_checks(rounds):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="emerge-bench-")))
        remote = Remote(folder)
        remote.put(
            {
                f"shop/pipelines/read/p{number}{suffix}": text
                for number in range(PIPELINES)
                for suffix, text in pipeline(f"shop.read.p{number}", number).items()
            }
        )
        git(folder, "clone", "-q", "--bare", remote.path, "clone.git")
        mate = Mate(stack.enter_context(Daemon(folder / "daemon")), "Bench", remote, "shop")
        caller = stack.enter_context(closing(Caller(mate.daemon)))
        caller.teach()
        mate.daemon.http.timeout = None
        times = {"A call, alone": [_paced(caller) for _ in range(rounds)]}

        started = time.perf_counter()
        mate.join(auto_approve=True)
        times["A call, during the first pull"] = _calls_during(mate.sync, caller)
        first = time.perf_counter() - started
        assert mate.answer(f"p{PIPELINES - 1}") == PIPELINES - 1

        remote.hook("pre-receive", "sleep 5")
        mate.notes = "Notes.\n"
        times["A call, during a slow push"] = _calls_during(mate.sync, caller)

        fetch = ("fetch", "-q", "origin", f"+{BRANCH}:{BRANCH}")
        times["git fetch"], times["A sync with nothing to do"] = fetches, syncs = [], []
        for _ in range(rounds):
            fetches.append(_timed(lambda: git(folder / "clone.git", *fetch)))
            syncs.append(_timed(mate.sync))
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    click.echo(f"\nA hub of {PIPELINES:,} pipelines, first pulled in {first:.1f} s")
    rows = [[name, f"{medians[name]:.1f} ms", f"{max(times[name]):.0f} ms"] for name in times]
    say_table(["What", "Median", "Longest"], rows)
    alone, pulling, pushing, fetching, syncing = medians.values()
    return [
        ("Idle sync: against git fetch", syncing / fetching, MOST_FETCHES, "x"),
        ("A call during the first pull: against alone", pulling / alone, MOST_SLOWDOWN, "x"),
        ("A call during a slow push: against alone", pushing / alone, MOST_SLOWDOWN, "x"),
    ]


def _calls_during(work, caller):
    with ThreadPoolExecutor() as pool:
        running, times = pool.submit(work), []
        while not running.done():
            times.append(_paced(caller))
        running.result()
    return times


def _paced(caller):
    time.sleep(BETWEEN_CALLS_S)
    return caller.bridged()


def _timed(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000

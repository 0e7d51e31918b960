"""Measure Emerge against its targets. docs/performance.md has the method."""

import os
import platform
import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing

import click
import psutil

from emerge_site.cli.printing import say_table
from tests.benchmarks import (
    detection,
    discovery,
    faults,
    history,
    hooks,
    hub,
    load,
    logs,
    pages,
    runners,
    starting,
)
from tests.benchmarks.calls import PROTOCOL, Caller
from tests.daemon import Daemon

PARTS = "calls hooks pages runners detection hub logs discovery start load memory faults"
FEW = 10
WARM_UP_ROUNDS = 30
MOST_PINGS, MOST_SLOWDOWN, MOST_CPU_PERCENT, MOST_MB = 4, 1.2, 1, 150
UNALIKE, MOST_PINGS_UNALIKE, RUNS_EACH = "icc_exec, no two alike", 6, 100
PING, UNSIGNED = "ping", "icc_exec, no signature"
CALLS = {
    PING: Caller.ping,
    "icc_exec": Caller.exec,
    "bridged call": Caller.bridged,
    UNALIKE: Caller.exec_unalike,
    UNSIGNED: Caller.exec_unsigned,
}


@click.command(help=__doc__)
@click.option("--rounds", default=500, type=click.IntRange(min=2), show_default=True)
@click.option("--intents", default=10_000, type=click.IntRange(min=FEW + 1), show_default=True)
@click.option("--idle-seconds", default=30, type=click.IntRange(min=1), show_default=True)
@click.option(
    "--only",
    type=click.Choice(PARTS.split()),
)
def main(rounds, intents, idle_seconds, only):
    click.echo(
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python "
        f"{platform.python_version()}, load {os.getloadavg()[0]:.1f}; MCP {PROTOCOL}"
    )
    parts = {
        "calls": lambda: call_checks(rounds, intents, idle_seconds),
        "hooks": lambda: hooks.hook_checks(intents, max(rounds // 2, 2)),
        "pages": lambda: pages.page_checks(intents, max(rounds // 10, 2)),
        "runners": lambda: runners.runner_checks(rounds),
        "detection": lambda: detection.detection_checks(rounds),
        "hub": lambda: hub.hub_checks(max(rounds // 5, 2)),
        "logs": logs.log_checks,
        "discovery": discovery.discovery_checks,
        "start": starting.start_checks,
        "load": load.load_checks,
        "memory": load.memory_checks,
        "faults": faults.fault_checks,
    }
    checks = [check for name in ([only] if only else parts) for check in parts[name]()]
    rows = [
        [name, f"{value:.2f}{unit}", f"{limit}{unit}", "met" if value <= limit else "MISSED"]
        for name, value, limit, unit in checks
    ]
    click.echo()
    say_table(["Target, on the worse daemon", "Measured", "Limit", "Verdict"], rows)
    missed = sum(row[-1] == "MISSED" for row in rows)
    click.echo(f"\n{missed} of {len(rows)} targets MISSED." if missed else "\nAll targets met.")


def call_checks(rounds, intents, idle_seconds):
    with ExitStack() as stack:
        daemons = {count: started_with(count, stack) for count in (FEW, intents)}
        times = time_calls(daemons, rounds)
        show_times(times, rounds)
        return [*speed_checks(times, intents), *idle_checks(daemons, idle_seconds)]


def started_with(count, stack):
    daemon = Daemon(stack.enter_context(tempfile.TemporaryDirectory(prefix="emerge-bench-")))
    # The two intents that are timed make up the number.
    history.fill(daemon, count - 2)
    history.multiply_runs(daemon, RUNS_EACH // history.RUNS_EACH)
    return stack.enter_context(daemon)


def time_calls(daemons, rounds):
    """Each round makes every call once on every daemon, in a new order, so noise hits all alike."""
    times, shuffler = defaultdict(list), random.Random(0)
    with ExitStack() as stack:
        callers = {n: stack.enter_context(closing(Caller(d))) for n, d in daemons.items()}
        for caller in callers.values():
            caller.teach()
        turns = [(count, name) for count in callers for name in CALLS]
        for number in range(-WARM_UP_ROUNDS, rounds):
            for count, name in shuffler.sample(turns, len(turns)):
                took = CALLS[name](callers[count])
                if number >= 0:
                    times[count, name].append(took)
    for count, daemon in daemons.items():
        assert daemon.http.get("/api/status").json()["intent_count"] == count
    return times


def in_pings(times, count, name):
    return statistics.median(times[count, name]) / statistics.median(times[count, PING])


def show_times(times, rounds):
    click.echo(f"\n{rounds} interleaved rounds")
    rows = [
        [
            name,
            count,
            f"{statistics.median(times[count, name]):.2f} ms",
            f"{statistics.quantiles(times[count, name], n=20)[-1]:.2f} ms",
            f"{in_pings(times, count, name):.2f}x",
        ]
        for count in sorted({count for count, _ in times})
        for name in CALLS
    ]
    say_table(["Call", "Intents", "Median", "95th", "Of ping"], rows)


def speed_checks(times, many):
    for name in (name for name in CALLS if name not in (PING, UNSIGNED)):
        small, large = in_pings(times, FEW, name), in_pings(times, many, name)
        most = MOST_PINGS_UNALIKE if name == UNALIKE else MOST_PINGS
        yield f"{name}: against ping", max(small, large), most, "x"
        yield f"{name}: {many:,} intents against {FEW}", large / small, MOST_SLOWDOWN, "x"


def idle_checks(daemons, seconds):
    """After the calls, so each daemon has a kernel, a warm worker and its reaper."""
    parents = {count: psutil.Process(daemon.pid) for count, daemon in daemons.items()}
    families = {n: [parent, *parent.children(recursive=True)] for n, parent in parents.items()}
    before = {count: cpu_seconds(family) for count, family in families.items()}
    time.sleep(seconds)
    rows, figures = [], []
    for count, family in families.items():
        cpu = (cpu_seconds(family) - before[count]) / seconds * 100
        own, *children = (process.memory_full_info() for process in family)
        resident = " + ".join(f"{child.rss / 1e6:.0f}" for child in children)
        # Adding up RSS would count the interpreter that they share once for each.
        alone, private = own.rss / 1e6, sum(child.uss for child in children) / 1e6
        rows.append(
            [count, f"{cpu:.2f}%", f"{alone:.0f} MB", f"{resident} MB", f"{private:.0f} MB"]
        )
        figures.append((cpu, alone, alone + private))
    click.echo(f"\nIdle for {seconds} s, after those calls")
    say_table(["Intents", "CPU of all", "Daemon's RSS", "Children's RSS", "Of it private"], rows)
    cpu, alone, together = map(max, zip(*figures, strict=True))
    return [
        ("Idle CPU: with children", cpu, MOST_CPU_PERCENT, "%"),
        ("Idle memory: the daemon", alone, MOST_MB, " MB"),
        ("Idle memory: with children's private", together, MOST_MB, " MB"),
    ]


def cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


if __name__ == "__main__":
    main()

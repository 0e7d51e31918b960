"""What an operator event costs, with little history and with much."""

import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack

import click

from emerge_site.cli.printing import say_table
from tests.daemon import Daemon

FEW, MANY = 100, 100_000
STEPS = ["open", "edit", "check", "save"]
WARM_UP_ROUNDS = 20
MOST_SLOWDOWN = 1.2

# All are of the machine and the app that are timed, which is the worst case.
_ROWS = """
from runners.models.operators import OperatorEvent
from runners.operators.schema import now_ms

end = now_ms() - ago_ms
OperatorEvent.objects.bulk_create(
    OperatorEvent(
        identity=f"{n:032}", origin="local", machine="local:bench", machine_id="bench",
        kind="runner_event", app="cad", event_type=steps[n % len(steps)], counted=True,
        payload={"content": f"wall {n}"}, ts_ms=end - (count - n) * apart_ms, received_ms=end,
    )
    for n in range(count)
)
"""
# How many events are stored, how long ago the last was, and how far apart they are.
HOMES = {
    "little history": (FEW, 3_600_000, 10_000),
    "much history": (MANY, 3_600_000, 10_000),
    "a full window": (200, 0, 2),
    "a flood in the window": (MANY, 0, 2),
}


def detection_checks(rounds):
    """Each round sends one event to every daemon, in a new order, so noise hits all alike."""
    times, shuffler = defaultdict(list), random.Random(0)
    with ExitStack() as stack:
        daemons = {name: _started_with(*home, stack) for name, home in HOMES.items()}
        for number in range(-WARM_UP_ROUNDS, rounds):
            for name in shuffler.sample(list(daemons), len(daemons)):
                took = _emit(daemons[name], STEPS[number % len(STEPS)])
                if number >= 0:
                    times[name].append(took)
        for daemon in daemons.values():
            (pattern,) = daemon.http.get("/api/patterns").json()["patterns"]
            assert sorted(pattern["steps"]) == sorted(STEPS), pattern
    medians = {name: statistics.median(times[name]) for name in HOMES}
    click.echo(f"\nPOST /api/operator-events, {rounds} interleaved rounds")
    rows = [[name, HOMES[name][0], f"{median:.2f} ms"] for name, median in medians.items()]
    say_table(["Home", "Stored events", "Median"], rows)
    little, much, full, flood = medians.values()
    return [
        (f"Operator event: {MANY:,} stored against {FEW}", much / little, MOST_SLOWDOWN, "x"),
        (f"Operator event: {MANY:,} in the window against 200", flood / full, MOST_SLOWDOWN, "x"),
    ]


def _started_with(count, ago_ms, apart_ms, stack):
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="emerge-bench-"))
    daemon = stack.enter_context(Daemon(folder))
    given = {"count": count, "ago_ms": ago_ms, "apart_ms": apart_ms, "steps": STEPS}
    finished = daemon.manage("shell", "-v0", "-c", f"exec({_ROWS!r}, {given})", timeout=None)
    assert finished.returncode == 0, finished.stderr
    return daemon


def _emit(daemon, step):
    event = {
        "app": "cad",
        "event_type": step,
        "machine_id": "bench",
        "payload": {"content": "wall"},
    }
    started = time.perf_counter()
    daemon.http.post("/api/operator-events", json=event).raise_for_status()
    return (time.perf_counter() - started) * 1000

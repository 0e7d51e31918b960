"""Many clients at once, a slow call beside quick ones, and memory over many calls."""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import click
import psutil

from tests.benchmarks.calls import Caller
from tests.daemon import Daemon

CLIENTS, ROUNDS, ROUND_S = 8, 7, 2
CALLS, SETTLING = 50_000, 5_000
MOST_DELAY, MOST_GROWTH = 1.2, 1.05


@contextmanager
def taught_callers(count):
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="emerge-bench-"))
        daemon = stack.enter_context(Daemon(scratch))
        sessions = (Caller(daemon, session=f"client-{n}") for n in range(count))
        callers = [stack.enter_context(closing(caller)) for caller in sessions]
        for caller in callers:
            caller.teach()
        yield daemon, callers


def load_checks():
    with taught_callers(CLIENTS) as (_, callers), ThreadPoolExecutor(CLIENTS) as threads:
        rounds = [one_round(callers, threads) for _ in range(ROUNDS + 1)][1:]
    one, many, alone, beside = map(statistics.median, zip(*rounds, strict=True))
    click.echo(
        f"\nCalls a second: {one:.0f} from one client, {many:.0f} from {CLIENTS}. A call takes "
        f"{alone:.2f} ms alone, and {beside:.2f} ms beside {CLIENTS - 1} slow ones."
    )
    return [
        (f"Throughput: one client against {CLIENTS}", one / many, 1, "x"),
        ("A call beside slow ones: against alone", beside / alone, MOST_DELAY, "x"),
    ]


def one_round(callers, threads):
    first, *others = callers
    alone = keep_calling(first)
    together = sum(map(len, threads.map(keep_calling, callers)))
    slow = threads.map(lambda caller: caller.sleep(ROUND_S + 0.2), others)
    beside = keep_calling(first)
    list(slow)
    return len(alone) / ROUND_S, together / ROUND_S, *map(statistics.mean, (alone, beside))


def keep_calling(caller):
    """The times of the calls that ended within the round, code and bridged in turn."""
    times, until = [], time.perf_counter() + ROUND_S
    while True:
        took = caller.bridged() if len(times) % 2 else caller.exec()
        if time.perf_counter() > until:
            return times
        times.append(took)


def memory_checks():
    with taught_callers(1) as (daemon, (caller,)):
        process, sizes = psutil.Process(daemon.pid), {}
        for number in range(1, CALLS + 1):
            caller.bridged() if number % 2 else caller.exec()
            if number % SETTLING == 0:
                family = [process, *process.children(recursive=True)]
                sizes[number] = sum(each.memory_info().rss for each in family) / 1e6
    listed = ", ".join(f"{size:.0f}" for size in sizes.values())
    click.echo(f"\nRSS of the daemon and its children after each {SETTLING:,} calls: {listed} MB")
    growth = sizes[CALLS] / sizes[SETTLING]
    return [(f"Memory: after {CALLS:,} calls against {SETTLING:,}", growth, MOST_GROWTH, "x")]

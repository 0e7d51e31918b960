"""Each page of the cockpit in a small home and in a large one."""

import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack

import click

from emerge_site.cli.printing import say_table
from tests.benchmarks import history
from tests.daemon import Daemon

FEW, RUNS_EACH, WARM_UP_ROUNDS = 100, 20, 3
MOST_SLOWDOWN, MOST_KB = 2, 150
PAGES = [
    "/",
    "/intents",
    "/intents?q=task1&sort=name",
    "/intents?stage=stable&sort=runs",
    "/intents?show=none",
    "/intents?page=9999",
    "/intents/c0.read.task0",
    "/intents/versions/1",
    "/intents/runs/1",
    "/connectors",
    "/connectors/c0",
    "/queue",
    "/watchers",
    "/audit",
    "/jobs",
    "/settings",
]


def page_checks(many, rounds):
    times, sizes, shuffler = defaultdict(list), defaultdict(int), random.Random(0)
    with ExitStack() as stack:
        daemons = {count: started_with(count, stack) for count in (FEW, many)}
        turns = [(count, page) for count in daemons for page in PAGES]
        for number in range(-WARM_UP_ROUNDS, rounds):
            for count, page in shuffler.sample(turns, len(turns)):
                started = time.perf_counter()
                reply = daemons[count].http.get(page)
                took = (time.perf_counter() - started) * 1000
                assert reply.status_code == 200, page
                sizes[page] = max(sizes[page], len(reply.content) / 1000)
                times[count, page] += [took] * (number >= 0)
    medians = {turn: statistics.median(taken) for turn, taken in times.items()}
    ratios = {page: medians[many, page] / medians[FEW, page] for page in PAGES}
    click.echo(f"\nPages, {rounds} interleaved rounds, {RUNS_EACH} runs for each intent")
    say_table(
        ["Page", f"{FEW} intents", f"{many:,} intents", "Ratio", "Weight"],
        [
            [
                page,
                *(f"{medians[count, page]:.1f} ms" for count in daemons),
                f"{ratios[page]:.2f}x",
                f"{sizes[page]:.0f} KB",
            ]
            for page in PAGES
        ],
    )
    return [
        (f"Worst page: {many:,} intents against {FEW}", max(ratios.values()), MOST_SLOWDOWN, "x"),
        ("Heaviest page", max(sizes.values()), MOST_KB, " KB"),
    ]


def started_with(count, stack):
    daemon = Daemon(stack.enter_context(tempfile.TemporaryDirectory(prefix="emerge-bench-")))
    history.fill(daemon, count, runs=RUNS_EACH)
    return stack.enter_context(daemon)

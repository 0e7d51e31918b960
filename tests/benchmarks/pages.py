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
    "/sessions",
    "/sessions/summary?session_id=s0",
    "/sessions/runs?session_id=s0",
    "/sessions/calls?session_id=s0",
    "/sessions/spans",
    "/sessions/deltas",
    "/sessions/risks",
    "/sessions/context?session_id=s0&prompt=task",
    "/connectors",
    "/connectors/c0",
    "/monitors",
    "/monitors/runners/r0",
    "/monitors/patterns",
    "/monitors/events",
    "/queue",
    "/watchers",
    "/audit",
    "/jobs",
    "/settings",
]
# A session for every four intents, each with a stretch of the runs. The pages show the oldest.
# A runner for every ten, and a page of them at least.
_SESSIONS = """
import os
from django.db import transaction
from django.utils import timezone
from cockpit.models import SessionSummary
from pipelines.models import Run, Span
from plugin import conversations
from plugin.models import Delta, Injection, Risk, ToolUse
from runners.models import Runner
from runners.models.operators import OperatorEvent, Pattern

with transaction.atomic():
    for n in range(count // 4):
        name, first, last = f"s{n}", n * runs + 1, (n + 1) * runs
        who = {"session": name, "agent": name}
        conversations.seen(name, os.getcwd())
        Run.objects.filter(pk__range=(first, last)).update(session=name)
        SessionSummary.objects.filter(session=name).update(
            runs=runs, first_run=first, last_run=last
        )
        for _ in range(2):
            Span.objects.create(signature=f"c0.read.task{n}", session=name, state="success")
        ToolUse.objects.bulk_create(
            ToolUse(
                call_id=f"{name}-{k}", tool="Bash", state="done", has_side_effects=False,
                session=name, agent=name if k % 4 else f"{name}/helper",
            )
            for k in range(40)
        )
        Delta.objects.bulk_create(
            Delta(
                message="It ran", level="peripheral" if k % 10 else "core_critical",
                verification_state="unverified", **who,
            )
            for k in range(20)
        )
        Injection.objects.create(event="UserPromptSubmit", text="Emerge connectors: c0", **who)
        handled = None if n < 20 else timezone.now()
        Risk.objects.create(session=name, text="It failed", handled_at=handled)

    for n in range(max(count // 10, 25)):
        name, at = f"r{n}", {"ts_ms": 10**12 + n, "received_ms": 10**12 + n}
        Runner.objects.create(name=name, profile=name, tags=["cad", "gpu"], version="1.0.0")
        OperatorEvent.objects.bulk_create(
            OperatorEvent(identity=f"{name}-{k}", profile=name, app="cad", event_type="save", **at)
            for k in range(40)
        )
        Pattern.objects.create(
            key=name, detector="frequency", name="cad.save", app="cad", steps=["save"],
            profile=name, occurrences=3, first_ms=0, last_ms=0, intent_signature="cad.write.save",
        )
"""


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
    script = f"exec({_SESSIONS!r}, dict(count={count}, runs={4 * RUNS_EACH}))"
    filled = daemon.manage("shell", "-v0", "-c", script, timeout=None)
    assert filled.returncode == 0, filled.stderr
    return stack.enter_context(daemon)

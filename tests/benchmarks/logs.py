"""Reading agents' logs beside Emulo, the memory that takes, and ingesting them twice."""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import click

from emerge_site.cli.printing import say_table
from tests.benchmarks import transcripts
from tests.daemon import EMERGE, Daemon

EMULO, SIZE, ROUNDS = "emulo==0.6.7", 200_000_000, 15
MOST_OF_EMULO, MOST_GROWTH, MOST_PERCENT = 0.666, 1.2, 5
# A child's peak begins at its parent's, so a small process starts it.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], "wb"), check=True)
took, used = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(took, used.ru_utime + used.ru_stime, peak)
"""


def log_checks():
    with tempfile.TemporaryDirectory(prefix="emerge-bench-") as name:
        folder = Path(name)
        venv.create(folder / "venv", with_pip=True)
        install = [folder / "venv/bin/pip", "install", "-q", "--disable-pip-version-check", EMULO]
        subprocess.run(install, check=True)
        whole, tenth = Daemon(folder / "whole"), Daemon(folder / "tenth")
        totals = transcripts.write(whole.user_home, SIZE)
        transcripts.write(tenth.user_home, SIZE // 10)
        os.sync()
        click.echo(
            f"\n{totals['bytes'] / 1e6:.0f} MB in {totals['logs']} logs, "
            f"{totals['results'] / totals['bytes']:.0%} tool results, {totals['prompts']:,} prompts"
        )
        ours = [EMERGE, "logs", "messages", "--json"]
        emulo = [folder / "venv/bin/emulo", "--source", "claude", "--dry-run", "--no-dedupe"]
        runs = {"emerge": (whole, ours), "emulo": (whole, emulo), "emerge, a tenth": (tenth, ours)}
        rounds = _rounds(runs)
        medians = {
            name: [statistics.median(column) for column in zip(*rows, strict=True)]
            for name, rows in rounds.items()
        }
        assert len(json.loads((whole.folder / "emerge").read_text())) == totals["prompts"]
        assert f"your messages: {totals['prompts']}" in (whole.folder / "emulo").read_text()
        rows = [
            [name, f"{wall:.2f} s", f"{cpu:.2f} s", f"{peak:.0f} MB"]
            for name, (wall, cpu, peak) in medians.items()
        ]
        say_table([f"Median of {ROUNDS}", "Time", "CPU", "Peak RSS"], rows)
        first, second = _ingestions(whole, totals["prompts"])
    (_, _, peak), _, (_, _, small_peak) = medians.values()
    # Within each round, since a shared machine's speed drifts.
    pairs = zip(rounds["emerge"], rounds["emulo"], strict=True)
    share = statistics.median(ours[0] / theirs[0] for ours, theirs in pairs)
    click.echo(f"emerge is {1 / share:.2f}x as fast as emulo")
    click.echo(f"Ingesting took {first:.2f} s, and again {second * 1000:.0f} ms")
    return [
        ("Reading logs: time against emulo's", share, MOST_OF_EMULO, "x"),
        ("Reading logs: peak memory against a tenth's", peak / small_peak, MOST_GROWTH, "x"),
        ("Second ingestion: against the first", second / first * 100, MOST_PERCENT, "%"),
    ]


def _rounds(runs):
    """The rounds are shuffled, after one that warms the caches."""
    figures, shuffler = {name: [] for name in runs}, random.Random(0)
    for _ in range(1 + ROUNDS):
        for name in shuffler.sample([*runs], len(runs)):
            scratch, command = runs[name]
            done = scratch.run(sys.executable, "-c", MEASURE, scratch.folder / name, *command)
            assert done.returncode == 0, done.stderr
            figures[name].append([*map(float, done.stdout.split())])
    return {name: rows[1:] for name, rows in figures.items()}


def _ingestions(daemon, prompts):
    with daemon:
        daemon.http.timeout = None
        daemon.http.get("/api/logs").raise_for_status()
        times = []
        for expected in (prompts, *[0] * ROUNDS):
            started = time.perf_counter()
            reply = daemon.http.post("/api/logs/ingest", json={}).json()
            times.append(time.perf_counter() - started)
            assert reply["new_messages"] == expected, reply
    return times[0], statistics.median(times[1:])

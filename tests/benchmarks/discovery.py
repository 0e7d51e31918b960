"""How long discovery takes beside reading the same logs, and whether it finds what was planted."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import django

from emerge_site.cli.printing import say_table
from memory.logs.history import tool_calls
from memory.logs.places import Places
from memory.logs.records import Skipped
from tests.benchmarks import planted

FEW, MANY, ROUNDS = 10_000, 100_000, 5
MOST_GROWTH, MOST_OF_READING = 12, 3
JUDGED, SEEDS = 5000, range(1, 6)


def discovery_checks():
    """In a process of its own, which has Django's settings and a scratch home."""
    with tempfile.TemporaryDirectory(prefix="emerge-bench-") as name:
        command = [sys.executable, "-m", __name__, name]
        root = Path(__file__).parents[2]
        done = subprocess.run(command, cwd=root, stdout=subprocess.PIPE, text=True, check=True)
    *tables, figures = done.stdout.splitlines()
    click.echo("\n".join(tables))
    growth, of_reading = map(float, figures.split())
    return [
        (f"Discovery: {MANY:,} calls against {FEW:,}", growth, MOST_GROWTH, "x"),
        ("Discovery: against reading the logs", of_reading, MOST_OF_READING, "x"),
    ]


def _show_findings(discover, folder):
    rows = []
    for name, routines in {"tuned": planted.TUNED, "held out": planted.HELD_OUT}.items():
        for seed in SEEDS:
            home = folder / f"{name} {seed}"
            planted.write(home, JUDGED, seed=seed, routines=routines)
            found = discover(Places(home), environment={}).routines
            which = [planted.index_of(routine, routines) for routine in found]
            top, anywhere = (len(set(each) - {None}) for each in (which[:10], which))
            others = [r.signature for r, i in zip(found, which[:10], strict=False) if i is None]
            rows.append([name, seed, top, anywhere, len(found), ", ".join(others)])
    click.echo(f"\nTwelve routines planted in {JUDGED:,} calls")
    say_table(["Set", "Seed", "In the top ten", "Found", "Listed", "Others in the top ten"], rows)


def _ratios(discover, folder):
    few, many = Places(folder / "few"), Places(folder / "many")
    planted.write(few.home, FEW)
    planted.write(many.home, MANY)
    runs = {
        "few": lambda: discover(few, environment={}),
        "many": lambda: discover(many, environment={}),
        "reading many": lambda: sum(1 for _ in tool_calls(many, Skipped())),
    }
    rounds, shuffler = [], random.Random(0)
    runs["few"]()
    for _ in range(ROUNDS):
        rounds.append({name: _seconds(runs[name]) for name in shuffler.sample([*runs], len(runs))})
    medians = [[name, f"{statistics.median(r[name] for r in rounds):.2f} s"] for name in runs]
    say_table([f"Median of {ROUNDS}", "CPU time"], medians)
    return [statistics.median(r["many"] / r[n] for r in rounds) for n in ("few", "reading many")]


def _seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    os.environ["EMERGE_HOME"] = str(scratch / "emerge")
    os.environ["DJANGO_SETTINGS_MODULE"] = "emerge_site.settings"
    django.setup()
    from memory.discovery import finding

    _show_findings(finding.discover, scratch)
    print(*_ratios(finding.discover, scratch))

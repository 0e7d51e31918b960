"""Filling a home with other intents, as long use would."""

import yaml

RUNS_EACH = 5
WITH_A_PIPELINE = 10

_ROWS = """
from journal.models import Event
from pipelines.models import Run
from policy.models import Intent, Transition

stages = ["explore", "canary", "stable"]
intents = Intent.objects.bulk_create(
    Intent(
        signature=f"c{n % 100}.read.task{n}", connector=f"c{n % 100}",
        attempts=runs, successes=runs, stage=stages[n % 3], description=f"The task number {n}",
    )
    for n in range(count)
)
Run.objects.bulk_create(
    Run(intent=intent, kind="code", outcome="success", session="old", code=f"__result = {n}")
    for intent in intents for n in range(runs)
)
Event.objects.bulk_create(
    Event(kind="code_ran", subject=intent.signature) for intent in intents for n in range(runs)
)
moves = Transition.objects.bulk_create(
    Transition(
        intent=intent, from_stage="stable", to_stage=intent.stage, attempts=runs, actor="emerge",
        reason="two_consecutive_failures", unseen=intent.pk % 10 == 1,
    )
    for intent in intents if intent.stage != "stable"
)
Event.objects.bulk_create(
    Event(
        kind="stage_changed", subject=move.intent.signature, actor="emerge",
        data={"from_stage": "stable", "to_stage": move.to_stage, "reason": move.reason},
    )
    for move in moves
)
"""

_ALL_STABLE = """
from pipelines.models import Version
from policy.models import Intent

Intent.objects.update(stage="stable")
Version.objects.bulk_create(
    Version(
        intent=intent, digest=f"{intent.pk:064}", origin="person", state="active",
        source="def run_read(metadata, args): return [1]",
        metadata_text=f"intent_signature: {intent}",
    )
    for intent in Intent.objects.filter(versions=None)
)
"""


def make_all_stable(daemon):
    """Give each intent of a running daemon a stable pipeline."""
    finished = daemon.manage("shell", "-v0", "-c", f"exec({_ALL_STABLE!r}, {{}})")
    assert finished.returncode == 0, finished.stderr


def multiply_runs(daemon, times):
    """Before its start, make each run and each run's event so many."""
    copies = " UNION ALL ".join(["SELECT 1"] * (times - 1))
    for table, which in (("pipelines_run", "code"), ("journal_event", "code_ran")):
        names = daemon.sql("SELECT name FROM pragma_table_info(?) WHERE NOT pk", table)
        columns = ", ".join(f'"{name}"' for (name,) in names)
        originals = f"SELECT {columns} FROM ({copies}) CROSS JOIN {table} WHERE kind = ?"
        daemon.sql(f"INSERT INTO {table} ({columns}) {originals}", which)


def fill(daemon, count, runs=RUNS_EACH, pipelines=None):
    """Before its first start, give a daemon intents with runs, and some of them pipelines."""
    script = f"exec({_ROWS!r}, dict(count={count}, runs={runs}))"
    for command in (["migrate"], ["shell", "-v0", "-c", script]):
        finished = daemon.manage(*command, timeout=None)
        assert finished.returncode == 0, finished.stderr
    for n in range(0, count, WITH_A_PIPELINE)[:pipelines]:
        path = daemon.home / f"connectors/c{n % 100}/pipelines/read/task{n}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"def run_read(metadata, args):\n    return [{n}]\n")
        metadata = {
            "intent_signature": f"c{n % 100}.read.task{n}",
            "rollback_or_stop_policy": "stop",
            "read_steps": ["run_read"],
            "verify_steps": ["verify_read"],
        }
        path.with_suffix(".yaml").write_text(yaml.safe_dump(metadata))

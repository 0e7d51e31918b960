"""Filling a home with other intents, as long use would."""

import yaml

RUNS_EACH = 5
WITH_A_PIPELINE = 10

_ROWS = """
from journal.models import Event
from pipelines.models import Run
from policy.models import Intent

intents = Intent.objects.bulk_create(
    Intent(
        signature=f"c{n % 100}.read.task{n}", connector=f"c{n % 100}",
        attempts=runs, successes=runs,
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
"""


def fill(daemon, count):
    """Before its first start, give a daemon intents with runs, and some of them pipelines."""
    script = f"exec({_ROWS!r}, dict(count={count}, runs={RUNS_EACH}))"
    for command in (["migrate"], ["shell", "-v0", "-c", script]):
        finished = daemon.manage(*command)
        assert finished.returncode == 0, finished.stderr
    for n in range(0, count, WITH_A_PIPELINE):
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

"""Running a read's version beside the agent's own code, to see whether it still holds."""

import time
from collections.abc import Callable
from typing import Any

from django.db import transaction

from journal.errors import EmergeError
from pipelines import bridge, health, plans, recording, running
from pipelines.definitions import definition_of
from pipelines.executions import Execution
from pipelines.models import Origin, Run, RunKind, RunOutcome, Version
from pipelines.shapes import Shape, printed_rows
from policy.lifecycle import Stage
from runners.replies import Reply


def answer_of(reply: Reply) -> Any:
    """What the agent's code gave, in the form that a pipeline would give it."""
    return reply.value if reply.result_name else printed_rows(reply.stdout.text)


def shape_of(reply: Reply) -> Shape:
    return Shape.of(reply.value) if reply.result_name else Shape.of_printed(reply.stdout.text)


def disagreement(reply: Reply, execution: Execution) -> str:
    if execution.value == answer_of(reply):
        return ""
    theirs, ours = (recording.kept(repr(v))[:300] for v in (answer_of(reply), execution.value))
    return f"it gave {ours} where the code gave {theirs}"


def check(version: Version, args: dict[str, Any], reply: Reply, call: running.Call) -> bool | None:
    """Whether the version passed, or None if no check was due."""

    def fault(execution: Execution) -> str:
        if version.origin != Origin.CRYSTALLIZED:
            return disagreement(reply, execution)
        missed = execution.shape.empty and not shape_of(reply).empty
        return "it found nothing where the code found rows" if missed else ""

    return _shadow(version, args, fault, call, may_drift=False)


def check_steps(
    version: Version, args: dict[str, Any], fault: Callable[[Execution], str], call: running.Call
) -> bool | None:
    """The same after a span. Steps that differ from run to run, as a clock does, get none."""
    return _shadow(version, args, fault, call, may_drift=True)


def _shadow(
    version: Version,
    args: dict[str, Any],
    fault: Callable[[Execution], str],
    call: running.Call,
    *,
    may_drift: bool,
) -> bool | None:
    canary = version.intent.stage == Stage.CANARY
    if not (canary or version.suspended_reason) or definition_of(version).change:
        return None
    try:
        plan = plans.plan_of(version, call.place)
        if plan.change or not (
            version.suspended_reason or bridge.takes_its_turn("shadow", version.pk)
        ):
            return None
        started = time.monotonic()
        execution = running.try_out(plan, args, call)
        problem = "" if execution.error else fault(execution)
        doubtful = problem and may_drift and not execution.change
        if doubtful and running.try_out(plan, args, call).value != execution.value:
            return None
    except EmergeError:
        return None
    execution.error = execution.error or problem

    run = recording.new_run(RunKind.SHADOW, version.intent, call.caller, call.place)
    run.runner = str(execution.runner or "")
    run.duration_ms = (time.monotonic() - started) * 1000
    recording.note_arguments(run, version, args)
    _record(run, version, execution, is_certain=bool(problem) and may_drift)
    return not execution.error


@transaction.atomic
def _record(run: Run, version: Version, execution: Execution, *, is_certain: bool) -> None:
    shape = execution.shape if execution.finished else None
    recording.note_output(run, stdout=execution.stdout.text, value=execution.value, shape=shape)
    run.outcome, run.change = RunOutcome.SUCCESS, execution.change
    if execution.error:
        recording.note_failure(run, health.BROKEN, execution.error)
    run.save()
    if execution.change:
        health.note_change(version, execution.change)
    if execution.error:
        error = f"Beside the agent's own way, {execution.error}"
        health.note_failure(version, health.BROKEN, error, runner=run.runner, at_once=is_certain)
    else:
        health.note_success(version, execution, shadow=True)

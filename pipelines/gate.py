"""What a version must show before it is trusted."""

import contextlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from journal.errors import InvalidInputError
from journal.redaction import MARK
from pipelines import crystallizer, definitions, engine, shadows
from pipelines.changes import change_seen_in
from pipelines.definitions import Definition
from pipelines.executions import Execution
from pipelines.flaws import flaws_of
from pipelines.models import Run
from pipelines.recording import sample_of
from pipelines.running import Call
from policy.signatures import Signature
from runners import kernels
from runners.errors import OfflineError
from runners.replies import Reply

MOST_CASES = 5


@dataclass(frozen=True)
class Case:
    run: Run
    args: dict[str, Any]


def check_crystallized(
    signature: Signature, crystal: crystallizer.Crystal, samples: Iterable[crystallizer.Sample]
) -> list[str]:
    """Give the findings, or raise NoPipelineError. Nothing is executed."""
    try:
        parameters = definitions.load(signature, crystal.text).parameters
    except InvalidInputError as error:
        raise crystallizer.NoPipelineError(
            f"Its code does not work as a function. {error}"
        ) from None
    for sample in samples:
        args = crystal.cases[sample.run_id]
        if parameters.problems(args) or not crystallizer.gives_back(crystal.template, args, sample):
            raise crystallizer.NoPipelineError(
                f"The template does not give run {sample.run_id} back."
            )
    if flaws := flaws_of(crystal.text):
        raise crystallizer.NoPipelineError(" ".join(flaws))
    return [
        f"Filled with their values, it gives back each of {len(crystal.cases)} runs exactly.",
        "It uses no undefined name and holds no secret.",
    ]


def cases_for(
    definition: Definition, runs: Iterable[Run], learned: dict[int, dict[str, Any]]
) -> list[Case]:
    """Recorded reads that can run again, each with other arguments for this pipeline."""
    cases: dict[str, Case] = {}
    for run in runs:
        if (
            run.change
            or run.obstacle
            or not run.replay
            or MARK.search(json.dumps([run.code, run.prelude, run.script_args]))
        ):
            continue
        values = (
            crystallizer.named_values(sample_of(run)) | learned.get(run.pk, {}) | run.script_args
        )
        parameters = definition.parameters
        args = (
            learned.get(run.pk, run.script_args) if parameters.open else parameters.select(values)
        )
        if not parameters.problems(args):
            # Runs that it cannot tell apart must still all agree with it.
            cases.setdefault(
                json.dumps([args, run.script_args, run.code], sort_keys=True), Case(run, args)
            )
    ordered = list(cases.values())
    first_of_each = list(
        {json.dumps(c.args, sort_keys=True): c for c in reversed(ordered)}.values()
    )
    return [*first_of_each, *(case for case in ordered if case not in first_of_each)][:MOST_CASES]


def trial(definition: Definition, cases: list[Case], call: Call) -> tuple[int, list[str]]:
    """Run a read beside the recorded code. Give how many cases were compared, and what failed."""
    compared, failures, verify_works, found_rows = 0, [], False, False
    for case in cases:
        expected = _run_again(case.run, call)
        if expected.cut_off and expected.failure:
            raise OfflineError(f"{expected.failure.summary} Propose it again.")
        if change := change_seen_in(expected):
            return compared, [f"The recorded code is meant to read, but this time {change}."]
        if expected.failure:
            continue
        compared += 1
        found_rows = found_rows or not shadows.shape_of(expected).empty
        with engine.program(definition, case.args, call.place, call.child) as program:
            program.run()
            execution = program.execution
            problem = execution.error or shadows.disagreement(expected, execution)
            if execution.change:
                problem = f"it is meant to read, but {execution.change}"
            if not problem and not (program.verify() or {"ok": True})["ok"]:
                problem = "its verify rejects the right result"
            execution.raise_if_cut_off()
            if problem:
                failures.append(f"With {json.dumps(case.args, ensure_ascii=False)}, {problem}.")
                break
            verdicts = (program.verify(wrong) for wrong in _corruptions(definition, execution))
            verify_works = verify_works or any(v is not None and not v["ok"] for v in verdicts)
            execution.raise_if_cut_off()
    if not failures and not found_rows:
        # Any pipeline that returns nothing would have agreed.
        return 0, []
    if not failures and not (verify_works and definition.checks):
        failures.append(
            "Its verify accepts a corrupted result. Make it check the rows' keys or their values."
        )
    return compared, failures


def _run_again(run: Run, call: Call) -> Reply:
    with contextlib.closing(kernels.start(call.place)) as kernel:
        return kernel.request(
            "exec",
            code="\n".join([*run.prelude, run.code]),
            path="",
            args=run.script_args,
            result_var=run.result_name,
            replay=False,
        )


def _corruptions(definition: Definition, execution: Execution) -> Iterator[Any]:
    """Wrong results that are not empty and keep the outer type, which `bool(rows)` misses."""
    for corrupt in (_with_other_values, _with_other_keys):
        if definition.steps:
            yield {name: corrupt(value) for name, value in execution.context.items()}
        else:
            yield corrupt(execution.value)


def _with_other_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_other_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_other_values(item) for item in value]
    return -1 if isinstance(value, str) else "corrupted"


def _with_other_keys(value: Any) -> Any:
    corrupted = {"corrupted": True}
    return [corrupted] * max(len(value), 1) if isinstance(value, list) else corrupted

"""Running a composite's children in order, and undoing them in reverse after a failure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from journal.errors import EmergeError
from pipelines import engine, health, writes
from pipelines.arguments import PREVIOUS_RESULT
from pipelines.executions import Execution
from pipelines.plans import Plan
from pipelines.results import ChildResult, PipelineResult, note_rollback
from runners import deliveries
from runners.errors import CannotStartError
from runners.places import Place
from runners.remote_kernel import RUNNER_LOST

RunChild = Callable[[Plan, dict[str, Any]], PipelineResult]


@dataclass(frozen=True)
class Finished:
    """A child's write that went well, as it is needed to undo it."""

    plan: Plan
    args: dict[str, Any]
    execution: Execution
    result: PipelineResult
    call: engine.CallChild


def refuse_if_unknown(plan: Plan, args: Mapping[str, Any], place: Place) -> None:
    """Refuse before the first child what would be refused at a later one."""
    for leaf in plan.leaves():
        writes.refuse_if_unknown(leaf.intent.parsed, leaf.select(args), place)


def run(plan: Plan, args: Mapping[str, Any], run_child: RunChild) -> PipelineResult:
    children, error, error_class = _run_children(plan, args, run_child)
    name = plan.intent.signature
    verified = all(child.result.verification_state == "verified" for child in children)
    result = PipelineResult(
        ok=not error,
        intent_signature=name,
        pipeline_id=name,
        verification_state="degraded" if error else "verified" if verified else "unverified",
        composite=True,
        composite_id=name,
        children=children,
    )
    outcomes = {child.result.outcome for child in children} - {""}
    if outcomes or plan.change:
        result.outcome = "unknown" if "unknown" in outcomes else "failure" if error else "success"
    if error:
        result.error = f"{name} stopped. {error}"
        result.error_class = error_class or health.BROKEN
        result.not_run = [child.intent.signature for child in plan.children[len(children) :]]
    return result


def undo(finished: Sequence[Finished], place: Place, result: PipelineResult) -> None:
    """Roll back the writes whose policy says so, and list both kinds in the composite's result."""
    result.rolled_back, result.not_rolled_back = [], []
    for done in reversed(finished):
        definition, execution = done.plan.definition, done.execution
        if definition.policy == "rollback":
            execution.events = []
            engine.undo(definition, done.args, place, done.call, execution)
            if refused := deliveries.take_emitted(execution.events, execution.runner):
                result.warnings = [*result.warnings, *refused]
            note_rollback(done.result, execution)
        if execution.lost:
            result.outcome = "unknown"
            result.error += f" Nobody knows how far the rollback of {done.plan.intent} got."
        undone = (execution.rollback_result or {}).get("ok")
        (result.rolled_back if undone else result.not_rolled_back).append(str(done.plan.intent))
    if result.rolled_back:
        result.error += f" Rolled back: {', '.join(result.rolled_back)}."
    if result.not_rolled_back:
        result.error += f" Still in effect: {', '.join(result.not_rolled_back)}."


def _run_children(
    plan: Plan, args: Mapping[str, Any], run_child: RunChild
) -> tuple[list[ChildResult], str, str]:
    """The results of those that ran, and the error that stopped the rest with its class."""
    children: list[ChildResult] = []
    previous = {name: value for name, value in args.items() if name == PREVIOUS_RESULT}
    for child in plan.children:
        try:
            result = run_child(child, child.select(args) | previous)
        except EmergeError as refusal:
            only_read = not plan.change and not any(each.result.wrote for each in children)
            unreachable = isinstance(refusal, CannotStartError)
            if unreachable and only_read:
                raise
            if isinstance(refusal, writes.NOT_STARTED) and not children:
                raise
            return children, f"At {child.intent}: {refusal}", RUNNER_LOST if unreachable else ""
        children.append(ChildResult(intent=child.intent.signature, result=result))
        if not result.ok:
            return children, result.error, result.error_class
        previous = {PREVIOUS_RESULT: result.sent()}
    return children, "", ""

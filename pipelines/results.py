"""What a caller is told about a pipeline's run."""

from typing import Any, Literal

from pydantic import BaseModel

from pipelines.executions import Execution
from pipelines.plans import Plan


class ChildResult(BaseModel):
    intent: str
    result: "PipelineResult"


class PipelineResult(BaseModel):
    """Only the fields that were set are sent, so a read has no `action_result`."""

    ok: bool
    intent_signature: str
    pipeline_id: str
    verification_state: Literal["verified", "degraded", "unverified"]
    version: str = ""
    # It answered an icc_exec.
    bridge_promoted: bool = False
    rows: Any = None
    action_result: dict[str, Any] | None = None
    stdout: str = ""
    stderr: str = ""
    verify_result: dict[str, Any] | None = None
    policy_status: str = ""
    # The values that never varied in the runs that taught it, so that the caller can see them.
    fixed: dict[str, Any] = {}
    warnings: list[str] = []

    error: str = ""
    # bridge_broken, bridge_silent_empty or bridge_schema_drift.
    error_class: str = ""
    traceback: str = ""

    # Of a write. `outcome` is success, failure or unknown.
    outcome: str = ""
    run_id: int = 0
    replayed: bool = False
    rollback_or_stop_policy: str = ""
    policy_enforced: bool = False
    stop_triggered: bool = False
    rollback_executed: bool = False
    rollback_result: dict[str, Any] | None = None
    # Of steps that stopped halfway: those that had finished, and what the named ones returned.
    finished_steps: list[str] = []
    step_results: list[dict[str, Any]] = []

    # Of a composite. The lists name its finished writes after a failure.
    composite: bool = False
    composite_id: str = ""
    children: list[ChildResult] = []
    rolled_back: list[str] = []
    not_rolled_back: list[str] = []
    not_run: list[str] = []

    @property
    def wrote(self) -> bool:
        """Whether a write started, after which nothing may be tried in its place."""
        return bool(self.outcome)

    def sent(self) -> dict[str, Any]:
        return self.model_dump(exclude_unset=True)


def result_of(plan: Plan, execution: Execution, error_class: str) -> PipelineResult:
    definition, name = plan.definition, plan.intent.signature
    verified = definition.checks and execution.verify_result is not None
    result = PipelineResult(
        ok=not execution.error,
        intent_signature=name,
        pipeline_id=name,
        version=str(plan.version),
        verification_state="degraded"
        if execution.error
        else "verified"
        if verified
        else "unverified",
        verify_result=execution.verify_result,
    )
    if execution.finished:
        setattr(result, "action_result" if definition.acts else "rows", execution.value)
        if definition.acts and "__rows" in execution.context:
            result.rows = execution.context["__rows"]
    if isinstance(fixed := definition.metadata.get("fixed"), dict):
        result.fixed = fixed
    if execution.stdout.text and not execution.printed:
        result.stdout = execution.stdout.text
    if execution.stderr.text:
        result.stderr = execution.stderr.text
    for what, output in (("output", execution.stdout), ("stderr", execution.stderr)):
        if output.truncated:
            result.warnings = [*result.warnings, f"Its {what} was cut to {output.limit} bytes."]
    if plan.change or execution.change or execution.doubt:
        result.outcome = (
            "unknown" if execution.lost else "failure" if execution.error else "success"
        )
        result.rollback_or_stop_policy = definition.policy
        result.policy_enforced = execution.verify_failed
        result.stop_triggered = execution.verify_failed and not execution.rollback_executed
        note_rollback(result, execution)
        if not execution.finished and execution.progress.finished:
            result.finished_steps = execution.progress.finished
            result.step_results = execution.progress.results
    if execution.error:
        result.error, result.error_class = _account(name, execution, result.wrote), error_class
        if execution.traceback:
            result.traceback = execution.traceback
    return result


def note_rollback(result: PipelineResult, execution: Execution) -> None:
    result.rollback_executed = execution.rollback_executed
    result.rollback_result = execution.rollback_result


def _account(name: str, execution: Execution, wrote: bool) -> str:
    cause = execution.error.rstrip(".")
    if execution.refused:
        return f"{name} was not run: {cause}."
    if not wrote:
        return f"{name} failed: {cause}."
    if not execution.finished and (done := execution.progress.finished):
        cause += f". Before that, {', '.join(done)} had finished, and no later step ran"
    if execution.lost:
        return (
            f"The outcome of {name} is unknown: {cause}. It may have made its change, and it was "
            "not run again. Check before you repeat it."
        )
    ran = (
        "ran once, but"
        if execution.finished
        else "started and may have changed something, but failed:"
    )
    undone = execution.rollback_result
    if undone is None:
        after = "Nothing was rolled back."
    elif undone["ok"]:
        after = "It was rolled back."
    else:
        after = f"It was not rolled back: {undone.get('error', 'its rollback failed')}."
    return f"{name} {ran} {cause}. {after} It was not run again."

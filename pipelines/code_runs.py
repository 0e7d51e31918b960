"""The long way: running the agent's code, recording it, and learning from it."""

import json
import time
from dataclasses import dataclass, replace
from typing import Any

from django.db import transaction
from pydantic import BaseModel

from journal import events, rows
from journal.redaction import MARK, redact
from pipelines import (
    bridge,
    crystallizer,
    edits,
    health,
    learning,
    recording,
    savings,
    scripts,
    shadows,
    synthesis,
    versions,
)
from pipelines.changes import change_by, obstacle_in
from pipelines.definitions import definition_of
from pipelines.models import Origin, Run, RunKind, RunOutcome, Version
from pipelines.plans import Plan
from pipelines.results import PipelineResult
from pipelines.running import Call
from policy import registry
from policy.lifecycle import Outcome
from policy.models import Intent
from policy.signatures import Mode, Signature
from runners import deliveries, kernels, sessions
from runners.kernel.databases import LOST
from runners.places import DEFAULT_PROFILE
from runners.process import TIMEOUT
from runners.remote_kernel import on_behalf_of
from runners.replies import Reply

_KEY_UNUSED = (
    "idempotency_key guards only a pipeline's writes. Code runs each time that it is sent."
)
_NOT_COMMITTED = (
    "A SQLite connection was closed or dropped before commit(), so its changes are lost."
)


@dataclass(frozen=True)
class Submission:
    code: sessions.Code
    # Without one the run is recorded, and teaches nothing.
    signature: Signature | None
    description: str = ""


class Shortcut(BaseModel):
    intent_signature: str
    args: dict[str, Any]
    target_profile: str = ""


class CodeResult(BaseModel):
    """Only the fields that were set are sent."""

    ok: bool
    stdout: str
    stderr: str
    result: Any
    # Under Emerge 0.3's names, for a call that gave result_var.
    result_var_name: str = ""
    result_var_value: Any = None
    result_var_error: str = ""
    intent_signature: str = ""
    policy_status: str = ""
    synthesis_ready: bool = False
    synthesis_skipped_reason: str = ""
    next_step: str = ""
    shortcut: Shortcut | None = None
    warnings: list[str] = []
    truncation: dict[str, int] = {}
    # After a kernel's restart: the names that came back, and those that did not.
    restored: list[str] = []
    lost: list[str] = []

    error_class: str = ""
    error_summary: str = ""
    traceback: str = ""
    failed_line: int | None = None
    timed_out: bool = False


def run_unless_bridged(
    submission: Submission, pipeline: Signature, call: Call
) -> CodeResult | PipelineResult:
    """Try a pipeline on the script's arguments, with the code as the way to fall back on."""
    code = submission.code
    answer = bridge.earlier_write(pipeline, code.args, call) or bridge.attempt(
        pipeline, code.args, call, lambda plan: _contradiction(plan, code)
    )
    if isinstance(answer, PipelineResult):
        return answer
    result = run_code(replace(submission, signature=submission.signature or pipeline), call)
    result.warnings = [answer.reason, *result.warnings]
    return result


def run_code(submission: Submission, call: Call) -> CodeResult:
    code, signature, started = submission.code, submission.signature, time.monotonic()
    # Code may do anything, so it is sent to one machine and never to a second.
    call = replace(call, place=kernels.ready(call.place)[0])
    with on_behalf_of(str(signature or "")):
        reply, restart = sessions.execute(call.caller.session, call.place, code)
    run = _run_of(code, reply.for_the_record(), call)
    run.duration_ms = (time.monotonic() - started) * 1000
    result = _result_of(reply, restart)
    if code.result_var:
        _name_result(result, code.result_var, reply)
    if reply.uncommitted == LOST:
        result.warnings = [*result.warnings, _NOT_COMMITTED]
    if call.key:
        result.warnings = [*result.warnings, _KEY_UNUSED]
    if reply.events and (refused := deliveries.take_emitted(reply.events, call.place.runner)):
        result.warnings = [*result.warnings, *refused]
    if reply.cut_off:
        result.error_summary += " The code may have run, or may still be running. It is not resent."
    if signature is None or not reply.ran or reply.cut_off:
        run.intent = Intent.objects.filter(signature=str(signature)).first() if signature else None
        rows.insert(run)
        return result

    if problems := edits.take_up(signature):
        result.warnings = [*result.warnings, *problems]
    intent = run.intent = registry.register(signature, description=submission.description)
    if signature.mode is Mode.READ:
        run.change = change_by(code.text, reply)
    else:
        run.change = f"it is a {signature.mode}"
    version = versions.serving(intent, call.place.key)
    args = _fitted(version, run, code) if version and result.ok else None
    if version and args is not None:
        scripts.note_fitting(version, run)
    verified = None
    if version and result.ok:
        asked = _stated(version, run, code) if args is None else args
        verified = None if asked is None else _compare(version, asked, run, reply, call)
        # Other code is known to do what the version does only where they were seen to agree.
        args = asked if verified and code.args else args

    teaches = result.ok and (version is None or args is None or bool(version.suspended_reason))
    if teaches:
        run.family = crystallizer.family_of(recording.sample_of(run), signature)

    with transaction.atomic():
        rows.insert(run)
        savings.count_long_way()
        outcome = Outcome(result.ok, verified)
        intent = registry.record_outcome(intent, outcome, evidence_id=call.caller.call_id)
        events.record("code_ran", subject=intent.signature, actor=run.session, ok=result.ok)

    result.intent_signature, result.policy_status = intent.signature, intent.stage
    result.synthesis_ready = False
    if teaches:
        if reason := learning.learn(intent, call.place, after=run):
            result.synthesis_ready, result.synthesis_skipped_reason = True, reason
            result.next_step = synthesis.next_step(signature)
        elif (newer := versions.serving(intent, call.place.key)) != version:
            version, args = newer, _fitted(newer, run, code) if newer else None
            intent.refresh_from_db()
            result.policy_status = intent.stage
    if version and args is not None and not version.suspended_reason and verified is not False:
        result.shortcut = Shortcut(intent_signature=intent.signature, args=args)
        if call.place.profile != DEFAULT_PROFILE:
            result.shortcut.target_profile = call.place.profile
    return result


def _run_of(code: sessions.Code, reply: Reply, call: Call) -> Run:
    run = recording.new_run(RunKind.CODE, None, call.caller, call.place)
    run.code, run.replay = redact(code.text).replace("\0", "\ufffd"), code.replay
    run.script, run.script_args = code.path, recording.storable(code.args)
    run.prelude = [redact(statement) for statement in reply.prelude]
    run.obstacle = obstacle_in(code.text, reply)
    run.result_name, run.outcome = reply.result_name, RunOutcome.SUCCESS
    shape = None if reply.failure else shadows.shape_of(reply)
    recording.note_output(run, stdout=reply.stdout.text, value=reply.value, shape=shape)
    if reply.failure:
        recording.note_failure(
            run, reply.failure.kind, reply.failure.traceback or reply.failure.summary
        )
    elif reply.declares_failure:
        recording.note_failure(run, "ActionFailed", "__action says that it did not succeed.")
    return run


def _result_of(reply: Reply, restart: sessions.Restart | None) -> CodeResult:
    stdout, stderr, failure = reply.stdout, reply.stderr, reply.failure
    result = CodeResult(ok=not failure, stdout=stdout.text, stderr=stderr.text, result=reply.value)
    if failure:
        result.error_class, result.error_summary = failure.kind, failure.summary
        result.traceback, result.failed_line = failure.traceback, failure.line
        if failure.kind == TIMEOUT:
            result.timed_out = True
    elif reply.declares_failure:
        result.ok, result.error_class = False, "ActionFailed"
        result.error_summary = "The code ran, and its __action says that it did not succeed."
    if stdout.truncated or stderr.truncated:
        result.truncation = {
            "stdout_bytes": stdout.size,
            "stderr_bytes": stderr.size,
            "stdout_limit": stdout.limit,
            "stderr_limit": stderr.limit,
        }
    if restart:
        result.restored, result.lost = restart.kept, restart.lost
        if restart.lost:
            result.warnings = [f"The kernel was restarted, and lost: {', '.join(restart.lost)}."]
    return result


def _name_result(result: CodeResult, name: str, reply: Reply) -> None:
    result.result_var_name = name
    if reply.failure is None:
        result.result_var_value = reply.value
    elif reply.failure.kind in ("ResultVarError", "ResultError"):
        result.result_var_error = reply.failure.summary


def _fitted(version: Version, run: Run, code: sessions.Code) -> dict[str, Any] | None:
    """The arguments with which the version's template is this code, if there are any."""
    if not version.template or run.obstacle:
        return None
    sample = replace(recording.sample_of(run), script_args=code.args)
    return _usable(version, crystallizer.fit(version.template, sample))


def _stated(version: Version, run: Run, code: sessions.Code) -> dict[str, Any] | None:
    """The arguments that other code gives for a version that someone wrote."""
    if version.origin == Origin.CRYSTALLIZED:
        return None
    if code.args:
        return _usable(version, code.args)
    parameters = definition_of(version).parameters
    # Going by the names of its variables is a guess, so it may only clear a version, not fault it.
    clears = version.suspended_reason or (version.failures_in_a_row and run.shape["empty"])
    if parameters.open or not clears:
        return None
    return _usable(version, parameters.select(crystallizer.named_values(recording.sample_of(run))))


def _usable(version: Version, args: dict[str, Any] | None) -> dict[str, Any] | None:
    if args is None or definition_of(version).parameters.problems(args):
        return None
    return None if MARK.search(json.dumps(args)) else args


def _compare(
    version: Version, args: dict[str, Any], run: Run, reply: Reply, call: Call
) -> bool | None:
    """Let this run say what these arguments give, and give a shadow run's verdict if one is due."""
    empty = run.shape["empty"]
    # The result of other code need not look like that of a pipeline that someone wrote.
    if version.origin == Origin.CRYSTALLIZED or empty:
        recording.note_arguments(run, version, args)
    if run.change:
        known = version.observed_change or definition_of(version).change
        if version.origin == Origin.CRYSTALLIZED and not known:
            # It is this same code, and a probe might run it on these arguments.
            health.note_change(version, run.change)
        return None
    if empty and version.failures_in_a_row:
        health.withdraw_empty(version, args)
        version.refresh_from_db()
        if not version.suspended_reason:
            return None
    verified = shadows.check(version, args, reply, call)
    if verified is not None:
        version.refresh_from_db()
    return verified


def _contradiction(plan: Plan, code: sessions.Code) -> bridge.Declined | None:
    """Object where the code asks a question other than the one that the pipeline would answer."""
    version = plan.version
    if version is None or not version.template:
        return None
    sample = crystallizer.Sample(
        redact(code.text), script_args=code.args, result_name=code.result_var
    )
    if crystallizer.fit(version.template, sample) == code.args:
        return None
    if code.args and not crystallizer.resembles(version.template, sample):
        return None
    return bridge.Declined(
        f"bridge fallback: {plan.intent} ({plan.intent.parsed.mode}) was not used, "
        "because the code holds values that script_args does not."
    )

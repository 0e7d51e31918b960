"""The tools that run work, and the list of all. A docstring here is what the model reads."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from connectors import search
from journal.errors import InvalidInputError
from mcp_endpoint import authoring, hub, memory, notify
from mcp_endpoint.tool import ACTOR, Description, Input, Named, Profile, Tool
from pipelines import code_runs, running, spans
from pipelines.arguments import Values
from pipelines.code_runs import CodeResult
from pipelines.models import SpanState
from pipelines.results import PipelineResult
from pipelines.running import Call
from pipelines.writes import UnknownOutcomeError
from plugin import batches, deltas, state
from plugin.models import Reconciled, session_of
from policy.signatures import Signature
from runners import scripts
from runners.places import DEFAULT_PROFILE, Caller
from runners.sessions import Code

Key = Annotated[
    str, Field(max_length=200, description="A write with the same key never runs twice")
]


class ExecInput(Input):
    code: str = Field("", description="Python")
    intent_signature: Named = ""
    description: Description = ""
    script_args: Values = Field({}, description="The code's `__args`, or the pipeline's arguments")
    result_var: str = Field(
        "", description="The variable to return in place of __result or __action"
    )
    mode: Literal["inline_code", "script_ref"] = "inline_code"
    script_ref: str = Field(
        "", max_length=4096, description="A Python file in the project, in place of code"
    )
    no_replay: bool = Field(
        False, description="Do not rerun its imports and definitions after a restart"
    )
    target_profile: Profile = DEFAULT_PROFILE
    base_pipeline_id: str = Field(
        "", description="A pipeline to try first. The code is its fallback."
    )
    idempotency_key: Key = ""
    # Emerge 0.3 took this too, and did not list it either.
    runner_id: SkipJsonSchema[str] = ""

    @property
    def profile(self) -> str:
        if self.runner_id and self.target_profile not in (DEFAULT_PROFILE, self.runner_id):
            raise InvalidInputError(
                "runner_id and target_profile name different machines, so nothing ran. Send one."
            )
        return self.runner_id or self.target_profile


def icc_exec(given: ExecInput, caller: Caller) -> CodeResult | PipelineResult:
    """Run Python in your own lasting kernel, in the project folder. Set `__result` for a read or
    `__action` for a write, or print. Give each kind of task one intent_signature: after about five
    similar runs Emerge makes a pipeline, and the reply's `shortcut` shows how to call it with
    icc_run. With no code, this runs that pipeline on script_args."""
    call = Call(caller, caller.place(given.profile), given.idempotency_key)
    signature = Signature.parse(given.intent_signature) if given.intent_signature else None
    pipeline = Signature.parse(given.base_pipeline_id) if given.base_pipeline_id else None
    path, text = "", given.code.removeprefix("\ufeff")
    if given.result_var and not given.result_var.isidentifier():
        raise InvalidInputError(
            f"result_var {given.result_var[:100]!r} is not a variable's name, so nothing ran. "
            "Assign the value to a variable, and name that."
        )
    if given.script_ref and text.strip():
        raise InvalidInputError("Send code or script_ref, not both.")
    if given.script_ref:
        script, text = scripts.read_script(given.script_ref, call.place.folder)
        path = str(script)
    elif given.mode == "script_ref":
        raise InvalidInputError("The mode script_ref needs script_ref: the path of a Python file.")

    code = Code(text, given.script_args, given.result_var, path, replay=not given.no_replay)
    submission = code_runs.Submission(code, signature, given.description)
    result: CodeResult | PipelineResult
    if text.strip() or path:
        if pipeline is None:
            return code_runs.run_code(submission, call)
        result = code_runs.run_unless_bridged(submission, pipeline, call)
    elif target := pipeline or signature:
        result = running.run_pipeline(target, given.script_args, call)
    else:
        raise InvalidInputError("Send code, a script_ref, or the intent_signature of a pipeline.")
    if isinstance(result, PipelineResult):
        result.bridge_promoted = True
    return result


class RunInput(Input):
    intent_signature: Named
    args: Values = {}
    target_profile: Profile = DEFAULT_PROFILE
    idempotency_key: Key = ""


def icc_run(given: RunInput, caller: Caller) -> PipelineResult:
    """Run a pipeline with arguments and no code. icc_find lists pipelines and their arguments. A
    read gives `rows` and a write `action_result`. Refused arguments mean that nothing ran: use
    icc_exec. A write runs at most once, so never repeat a failed one without reading the error."""
    call = Call(caller, caller.place(given.target_profile), given.idempotency_key, direct=True)
    return running.run_pipeline(Signature.parse(given.intent_signature), given.args, call)


class FindInput(Input):
    query: str = Field(
        max_length=2000, description="A few words about the task. Empty lists the best."
    )


def icc_find(given: FindInput, caller: Caller) -> search.Found:
    """Find pipelines, with their arguments, notes, and the user's rules. Call this before you write
    code for a task that may have been done before."""
    return search.find(given.query, caller.place(), *memory.recalled(given.query, caller))


class SpanOpenInput(Input):
    intent_signature: Named
    description: Description = ""
    args: Values | None = Field(
        None, description="The task's values. A write is bridged only with these."
    )
    source: Literal["manual", "skill"] = "manual"
    skill_name: str = Field("", max_length=200)
    idempotency_key: Key = ""


def icc_span_open(given: SpanOpenInput, caller: Caller) -> spans.Opened | PipelineResult:
    """Say that you are starting a task that you will do with other tools, and wait for the reply.
    If it has `bridge: true`, a proven pipeline has done it: use `result`, and do not do it again
    or close anything. Otherwise do the task, then call icc_span_close."""
    signature = Signature.parse(given.intent_signature)
    opening = spans.Opening(
        signature, given.description, given.args, given.source, given.skill_name
    )
    try:
        opened = spans.open_span(opening, Call(caller, caller.here(), given.idempotency_key))
    except UnknownOutcomeError:
        batches.hold(caller, str(signature))
        raise
    if opened.result and opened.result.wrote:
        batches.hold(caller, str(signature))
    return opened.result if opened.result and not opened.result.ok else opened


class SpanCloseInput(Input):
    outcome: Literal["success", "failure", "aborted"]
    span_id: str = Field("", max_length=200, description="By default, your open span")
    result_summary: Values = {}
    intent_signature: str = Field("", description="If given, it must be the span's")


def icc_span_close(given: SpanCloseInput, caller: Caller) -> spans.Closed:
    """Close the span that icc_span_open opened, with how the task really went. It counts as
    evidence for its intent."""
    return spans.close_span(
        caller,
        SpanState(given.outcome),
        span_id=given.span_id,
        signature=Signature.parse(given.intent_signature) if given.intent_signature else None,
        summary=given.result_summary,
    )


class ReconcileInput(Input):
    delta_id: str = Field(description="From state://deltas, such as d12")
    outcome: Literal["confirm", "correct", "retract"]
    intent_signature: str = Field("", description="If given, it must be the delta's")


class ReconcileReply(BaseModel):
    delta_id: str
    outcome: str
    intent_signature: str | None
    # The session's, now.
    verification_state: str


def icc_reconcile(given: ReconcileInput, caller: Caller) -> ReconcileReply:
    """Say what an earlier result or change of this session proved to be. confirm: you checked it,
    and it is right. correct: a person had to fix it. retract: it was wrong. The last two count
    against its intent. Nothing is undone."""
    session = session_of(caller.session)
    delta = deltas.reconcile(
        given.delta_id,
        Reconciled(given.outcome),
        signature=Signature.parse(given.intent_signature) if given.intent_signature else None,
        session=session,
        actor=ACTOR,
    )
    return ReconcileReply(
        delta_id=str(delta),
        outcome=given.outcome,
        intent_signature=delta.signature or None,
        verification_state=state.verification_of(session),
    )


TOOLS = {
    tool.listing.name: tool
    for tool in (
        Tool.of(icc_find, "Find pipelines", read_only=True, always_loaded=True),
        Tool.of(icc_run, "Run a pipeline", runs_code=True, always_loaded=True),
        Tool.of(icc_exec, "Run Python", runs_code=True),
        Tool.of(icc_span_open, "Start a task", runs_code=True, always_loaded=True),
        Tool.of(icc_span_close, "Finish a task", always_loaded=True),
        *authoring.TOOLS,
        Tool.of(icc_reconcile, "Reconcile a delta"),
        *hub.TOOLS,
        *memory.TOOLS,
        *notify.TOOLS,
    )
}

"""The hooks around each tool call. For a tool that is not ours they only take notes."""

from collections.abc import Mapping
from typing import Any

from connectors import folders
from journal.errors import InvalidInputError
from journal.redaction import redact
from pipelines import span_log
from plugin import batches, consent, conversations, deltas, risks, state, tool_uses
from plugin.hooks.payloads import SERVER, Output, Payload
from plugin.models import Risk, UseState
from plugin.prose import clipped
from policy.signatures import Signature
from runners.models import Session

LONGEST_NOTES = 1200

_SPAN_EDGES = {"icc_span_open", "icc_span_close"}


def before(payload: Payload) -> Output | None:
    if payload.tool == "icc_span_open":
        batches.release(payload.agent)
    elif (reason := batches.objection(payload.agent)) and tool_uses.may_change(
        payload.tool, payload.tool_input
    ):
        return payload.output(permissionDecision="deny", permissionDecisionReason=reason)
    if not payload.calls_us:
        _note_start(payload)
        return payload.output(updatedInput=_for_this_session(payload))
    try:
        given = _normalised(payload.tool_input)
    except InvalidInputError as error:
        return payload.output(permissionDecision="deny", permissionDecisionReason=str(error))
    question = consent.question_before(payload.tool, given, payload.caller)
    _note_start(payload, question)
    news = [_notes(payload, given), _new_folder(payload)]
    return payload.output(
        permissionDecision=question and "ask",
        permissionDecisionReason=question and question.text,
        updatedInput=given != payload.tool_input and given,
        additionalContext="\n".join(filter(None, news)),
    )


def after(payload: Payload) -> None:
    note_end(payload, UseState.DONE)


def batch_ended(payload: Payload) -> None:
    batches.release(payload.agent)


def failed(payload: Payload) -> None:
    ending = UseState.INTERRUPTED if payload.is_interrupt else UseState.FAILED
    note_end(payload, ending, payload.error or "It failed.")
    span = span_log.open_span_of(payload.agent)
    # Our own tools' failures are noted where they happen.
    if span is None or payload.is_interrupt or payload.calls_us:
        return
    if not Risk.objects.filter(cause=(cause := deltas.span_cause(span))).exists():
        error = clipped(redact(payload.error[:2000]), 400)
        text = f"{payload.tool} failed inside the span for {span.signature}: {error}"
        risks.add(payload.session_id, text, signature=span.signature, cause=cause)


def note_end(payload: Payload, ending: UseState, error: str | None = None) -> None:
    tool_uses.note_end(payload.tool_use_id, ending)
    if payload.tool not in _SPAN_EDGES and (span := span_log.open_span_of(payload.agent)):
        span_log.note_end(
            span,
            payload.caller,
            payload.tool,
            payload.tool_input,
            output=payload.response,
            error=error,
        )


def _note_start(payload: Payload, question: consent.Question | None = None) -> None:
    caller, tool, given = payload.caller, payload.tool, payload.tool_input
    if caller.call_id and payload.cwd:
        tool_uses.note_start(caller, tool, given, question=question.digest if question else "")
    if tool not in _SPAN_EDGES and (span := span_log.open_span_of(payload.agent)):
        span_log.note_start(span, caller, tool, given)


def _normalised(given: Mapping[str, Any]) -> dict[str, Any]:
    """The whole input, since `updatedInput` replaces it. The server refuses a wrong type."""

    def signature(value: Any) -> Any:
        return str(Signature.parse(value)) if value and isinstance(value, str) else value

    named = {k: signature(given[k]) for k in ("intent_signature", "base_pipeline_id") if k in given}
    if isinstance(children := given.get("children"), list):
        named["children"] = [signature(child) for child in children]
    return {**given, **named}


def _for_this_session(payload: Payload) -> dict[str, Any] | None:
    """Reading a resource carries no tool-use id, so the session has to go into the address."""
    given = payload.tool_input
    if given.get("server") == SERVER and given.get("uri") == state.URI:
        return given | {"uri": state.uri_of(payload.session_id)}
    return None


def _notes(payload: Payload, given: Mapping[str, Any]) -> str:
    signature = given.get("intent_signature") or given.get("base_pipeline_id")
    if not signature or not isinstance(signature, str):
        return ""
    connector = signature.partition(".")[0]
    try:
        notes = folders.notes_of(connector).strip()
    except InvalidInputError as error:
        notes = str(error)
    if not notes or not conversations.is_news(payload.agent, f"notes:{connector}"):
        return ""
    text = f"Emerge's notes on {connector}:\n{notes}"
    rest = f"…\nThe rest is in connector://{connector}/notes."
    return text if len(text) <= LONGEST_NOTES else text[: LONGEST_NOTES - len(rest)] + rest


def _new_folder(payload: Payload) -> str:
    """After a `cd` or in a worktree, code meets another kernel."""
    if payload.tool != "icc_exec":
        return ""
    known = set(Session.objects.filter(caller=payload.agent).values_list("folder", flat=True))
    if not known or str(payload.caller.folder.resolve()) in known:
        return ""
    return (
        "Emerge: your folder has changed. icc_exec now runs there, in a new kernel that lacks "
        "your earlier variables."
    )

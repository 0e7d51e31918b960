"""Spans: the agent says what it is about to do, and then how that went."""

import uuid
from dataclasses import dataclass, replace
from typing import Any, Literal

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from journal import events, shared_secrets
from journal.errors import ConflictError, NotFoundError
from journal.redaction import redact, secrets_of
from pipelines import bridge, edits, learning, recording, savings, span_lessons, synthesis, versions
from pipelines.models import Origin, Span, SpanState
from pipelines.plans import Plan
from pipelines.results import PipelineResult
from pipelines.running import Call
from pipelines.span_crystallizer.bash_lines import shell_in
from pipelines.span_log import open_span_of
from policy import registry
from policy.lifecycle import Outcome, Stage
from policy.models import Intent
from policy.signatures import Mode, Signature
from runners.places import Caller

_SUGGESTIONS = 5
_UNHOOKED = "no hooks report this client's tool calls. Use Emerge's Claude Code plugin, or icc_exec"


@dataclass(frozen=True)
class Opening:
    signature: Signature
    description: str = ""
    # None where the caller sent none, which is not the same as none being needed.
    args: dict[str, Any] | None = None
    source: str = "manual"
    skill_name: str = ""


class Opened(BaseModel):
    intent_signature: str
    status: Literal["opened", "confirm_needed", "bridged"]
    span_id: str = ""
    policy_status: str = ""
    warnings: list[str] = []
    existing_intents: list[str] = []
    message: str = ""
    bridge: bool = False
    bridge_type: str = ""
    result: PipelineResult | None = None


class Closed(BaseModel):
    span_id: str
    intent_signature: str
    outcome: str
    policy_status: str
    synthesis_ready: bool
    is_read_only: bool
    synthesis_skipped_reason: str = ""
    next_step: str = ""


def open_span(opening: Opening, call: Call) -> Opened:
    """Answer with the active version where that is due, and otherwise open a span."""
    signature, session = opening.signature, call.caller.session
    _refuse_second(session)
    warnings = edits.take_up(signature)
    intent = Intent.objects.filter(signature=str(signature)).first()
    if intent is None and (question := _question(signature, session)):
        return question
    answer = _answer(intent, opening, call) if intent else bridge.Declined("")
    if isinstance(answer, PipelineResult):
        return Opened(
            intent_signature=str(signature),
            status="bridged",
            bridge=True,
            bridge_type="result",
            result=answer,
        )
    warnings += [answer.reason] if answer.reason else []

    # Its tool calls will hold them under no name.
    shared_secrets.note(secrets_of(opening.args or {}))
    with transaction.atomic():
        _refuse_second(session)
        intent = registry.register(signature, description=opening.description)
        span = Span(
            signature=str(signature),
            session=session,
            state=SpanState.OPEN,
            args=recording.storable(opening.args or {}),
            source=opening.source,
            skill_name=redact(opening.skill_name),
            bash_program=shell_in(call.place.environment),
            obstacle="" if call.caller.hooked_session else _UNHOOKED,
        )
        span.place = call.place
        span.save()
        events.record("span_opened", subject=span.signature, actor=session, span_id=str(span))
    opened = Opened(
        intent_signature=span.signature,
        status="opened",
        span_id=str(span),
        policy_status=intent.stage,
    )
    if warnings:
        opened.warnings = warnings
    return opened


def close_span(
    caller: Caller,
    outcome: SpanState,
    *,
    span_id: str = "",
    signature: Signature | None = None,
    summary: dict[str, Any] | None = None,
) -> Closed:
    """Close the span with this id, or else the caller's open one, and count it as evidence."""
    span = _span_to_close(caller, span_id)
    if signature and str(signature) != span.signature:
        raise ConflictError(
            f"The open span is for {span.signature}, not {signature}. It is still open."
        )
    span.state, span.closed_at = outcome, timezone.now()
    span.result_summary = recording.storable(summary or {})
    intent = registry.register(Signature.parse(span.signature))
    edits.take_up(intent.parsed)
    place = replace(span.place, shell=caller.shell)
    version, fits, verified = versions.serving(intent, span.place_key), False, None
    if version and version.span_cases:
        fits, verified = learning.review(span, version, Call(caller, place))
    # One transaction, so that a crash cannot leave it closed and uncounted.
    with transaction.atomic():
        _span_to_close(caller, str(span.span_id))
        span.save(update_fields=["state", "closed_at", "result_summary"])
        savings.count_long_way()
        events.record(
            "span_closed",
            subject=span.signature,
            actor=span.session,
            span_id=str(span),
            outcome=outcome.value,
        )
        evidence = Outcome(outcome == SpanState.SUCCESS, verified)
        intent = registry.record_outcome(intent, evidence, evidence_id=str(span))
    reason = ""
    if version is None or (version.span_cases and (version.suspended_reason or not fits)):
        reason = learning.learn(intent, place)
        intent.refresh_from_db()
        learned = versions.serving(intent, span.place_key)
        if learned and learned != version and learned.span_cases:
            # The first shadow run is due now, before the steps have answered anyone.
            learning.review(span, learned, Call(caller, place))
    closed = Closed(
        span_id=str(span),
        intent_signature=span.signature,
        outcome=outcome,
        policy_status=intent.stage,
        synthesis_ready=bool(reason),
        is_read_only=intent.parsed.mode is Mode.READ,
    )
    if reason:
        closed.synthesis_skipped_reason = reason
        closed.next_step = synthesis.next_step(intent.parsed)
    return closed


def _answer(intent: Intent, opening: Opening, call: Call) -> PipelineResult | bridge.Declined:
    signature, args = opening.signature, opening.args or {}
    if earlier := bridge.earlier_write(signature, args, call):
        return earlier
    if Stage(intent.stage).proven and (intent.composite or intent.versions.active().exists()):
        return bridge.attempt(signature, args, call, lambda plan: _objection(plan, opening, call))
    return bridge.Declined("")


def _objection(plan: Plan, opening: Opening, call: Call) -> bridge.Declined | None:
    if plan.change and opening.args is None:
        return bridge.Declined(
            f"{plan.intent} has a pipeline, but a write is bridged only when `args` is present."
        )
    from_code = plan.version and plan.version.origin == Origin.CRYSTALLIZED and plan.version.source
    if from_code and span_lessons.do_more_than_code(
        span_lessons.tools_of_recent_spans(plan.intent.signature, call.place.key)
    ):
        return bridge.Declined(
            f"The pipeline of {plan.intent} is only its icc_exec code, and its spans do more. "
            "Give the span a signature of its own."
        )
    if plan.intent.stage == Stage.CANARY and not bridge.takes_its_turn("span", plan.intent.pk):
        return bridge.Declined("")
    return None


def _refuse_second(session: str) -> None:
    if span := open_span_of(session):
        raise ConflictError(
            f"The span {span} for {span.signature} is still open. "
            "Close it with icc_span_close before you open another."
        )


def _question(signature: Signature, session: str) -> Opened | None:
    """Ask once whether a new name is meant, since a near miss splits an intent's evidence."""
    known = list(Intent.objects.filter(connector=signature.connector).recent_first()[:_SUGGESTIONS])
    if not known or Span.objects.filter(signature=str(signature)).exists():
        return None
    Span.objects.create(signature=str(signature), session=session, state=SpanState.ASKED)
    return Opened(
        intent_signature=str(signature),
        status="confirm_needed",
        existing_intents=[f"{other} ({other.successes}/{other.attempts})" for other in known],
        message="No span is open yet. If one of these is the same work, use its signature. "
        "Otherwise repeat this call.",
    )


def _span_to_close(caller: Caller, span_id: str) -> Span:
    spans = Span.objects.filter(session=caller.session)
    if not span_id:
        if span := spans.filter(state=SpanState.OPEN).first():
            return span
        raise NotFoundError("No span is open, so nothing was counted. Open one with icc_span_open.")
    try:
        span = spans.exclude(state=SpanState.ASKED).get(span_id=uuid.UUID(span_id))
    except (ValueError, Span.DoesNotExist):
        raise NotFoundError(
            f"This session never opened a span {span_id!r}, so nothing was counted. "
            "Leave span_id out to close the open one."
        ) from None
    if span.state != SpanState.OPEN:
        raise ConflictError(f"The span {span} is closed already ({span.state}), and counts once.")
    return span

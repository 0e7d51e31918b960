"""The events that 0.3 gave a `type`: messages, suggestions and reports of an outcome."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from journal import events
from journal.errors import InvalidInputError
from policy import registry
from policy.lifecycle import Outcome, Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.models.operators import OperatorEvent
from runners.operators import patterns, schema

M = TypeVar("M", bound=BaseModel)


class _Attachment(BaseModel):
    path: str
    mime: str = ""


class _Message(BaseModel):
    text: str = Field("", max_length=20_000)
    attachments: list[_Attachment] = Field([], max_length=50)


class _Suggestion(BaseModel):
    intent_signature_hint: str = Field("", max_length=200)
    raw_actions: list[Any] = []


class _Report(BaseModel):
    intent_signature: str = Field(validation_alias=AliasChoices("intent_signature", "sig"))
    success: bool
    evidence_unit_id: str = Field("", max_length=190)
    verify_observed: bool = False
    verify_passed: bool = False
    human_fix: bool = False
    is_degraded: bool = False
    reason: str = ""

    @property
    def failed(self) -> bool:
        return not self.success or self.is_degraded or self.verify_observed > self.verify_passed


def _read(model: type[M], event: OperatorEvent) -> M:
    try:
        return model.model_validate({k: v for k, v in event.payload.items() if v is not None})
    except ValidationError as error:
        raise InvalidInputError.about(f"The {event.kind} is refused", error) from None


def _record(kind: str, event: OperatorEvent, subject: str, **data: Any) -> None:
    if event.profile:
        data["runner_profile"] = event.profile
    events.record(kind, subject=subject, actor="operator", machine_id=event.machine_id, **data)


def _message(event: OperatorEvent) -> None:
    message = _read(_Message, event)
    if not (message.text.strip() or message.attachments):
        raise InvalidInputError("The operator_message is refused: it has no text.")
    _record("operator_message", event, event.runner or event.machine_id, **message.model_dump())


def _suggestion(event: OperatorEvent) -> None:
    suggestion = _read(_Suggestion, event)
    if hint := suggestion.intent_signature_hint.strip():
        patterns.note_suggestion(event, hint)
    elif event.kind == "pattern_suggestion" or suggestion.raw_actions:
        raise InvalidInputError(f"The {event.kind} is refused: it has no intent_signature_hint.")


def _outcome(event: OperatorEvent) -> None:
    """Nothing here saw the work, so a report can take trust away but never add to it."""
    report = _read(_Report, event)
    signature = str(Signature.parse(report.intent_signature))
    intent = Intent.objects.filter(signature=signature, composite=False).first()
    counted = False
    if intent and (report.failed or report.human_fix) and not _is_overtaken(event, intent):
        evidence_id = f"report:{report.evidence_unit_id or event.identity}"
        if report.failed:
            verified = report.verify_passed if report.verify_observed else None
            outcome = Outcome(False, verified, report.human_fix)
            after = registry.record_outcome(intent, outcome, evidence_id=evidence_id)
        else:
            after = registry.record_human_fix(intent, evidence_id=evidence_id, actor="operator")
        counted = (after.attempts, after.human_fixes) != (intent.attempts, intent.human_fixes)
    _record(
        "outcome_reported",
        event,
        signature,
        ok=not report.failed,
        human_fix=report.human_fix,
        counted=counted,
        reason=report.reason[:1000],
    )


def _is_overtaken(event: OperatorEvent, intent: Intent) -> bool:
    """Only evidence that is newer than a demotion counts, and an outbox may have held this."""
    move = intent.transitions.order_by("pk").last()
    if move is None or Stage(move.to_stage).rank > Stage(move.from_stage).rank:
        return False
    return bool(move.at.timestamp() * 1000 - event.ts_ms > schema.FRESH_MS)


HANDLERS: dict[str, Callable[[OperatorEvent], None]] = {
    "operator_message": _message,
    "pattern_suggestion": _suggestion,
    "runner_subagent_message": _suggestion,
    "evidence_report": _outcome,
    "bridge_outcome_report": _outcome,
}

"""A session's deltas and risks as the doors show them, and the token that outlives compaction."""

import json
from datetime import datetime
from typing import Any
from urllib.parse import quote

from pydantic import BaseModel

from pipelines import span_log
from plugin.models import Delta, Level, Risk, RiskStatus, Verification
from plugin.prose import clipped

URI = "state://deltas"
MOST = 500
LONGEST_TOKEN = 800
_IN_TOKEN, _LONGEST_IN_TOKEN = 4, 100


def _ms(moment: datetime | None) -> int | None:
    return int(moment.timestamp() * 1000) if moment else None


class DeltaEntry(BaseModel):
    id: str
    message: str
    level: Level
    verification_state: Verification
    provisional: bool
    intent_signature: str
    session_id: str
    agent: str
    ts_ms: int
    reconcile_outcome: str

    @classmethod
    def of(cls, delta: Delta) -> "DeltaEntry":
        named = {"id": str(delta), "intent_signature": delta.signature, "session_id": delta.session}
        derived = {"provisional": delta.provisional, "ts_ms": _ms(delta.at)}
        return cls.model_validate(vars(delta) | named | derived)


class RiskEntry(BaseModel):
    risk_id: str
    text: str
    status: RiskStatus
    intent_signature: str
    session_id: str
    created_at_ms: int | None
    snoozed_until_ms: int | None
    handled_reason: str
    source_delta_id: str | None

    @classmethod
    def of(cls, risk: Risk) -> "RiskEntry":
        return cls(
            risk_id=str(risk),
            text=risk.text,
            status=risk.status,
            intent_signature=risk.signature,
            session_id=risk.session,
            created_at_ms=_ms(risk.created_at),
            snoozed_until_ms=_ms(risk.snoozed_until),
            handled_reason=risk.handled_reason,
            source_delta_id=f"d{risk.source_delta_id}" if risk.source_delta_id else None,
        )


class State(BaseModel):
    """Newest first."""

    session_id: str
    verification_state: Verification
    active_span_id: str | None
    active_span_intent: str | None
    open_risks: list[RiskEntry]
    deltas: list[DeltaEntry]


def uri_of(session: str) -> str:
    return f"{URI}/{quote(session, safe='')}"


def state_of(session: str, *, most: int = MOST) -> State:
    span = span_log.open_span_of(session)
    risks = Risk.objects.concerning(session).open().order_by("-pk")[:most]
    deltas = Delta.objects.filter(session=session).order_by("-pk")[:most]
    return State(
        session_id=session,
        verification_state=verification_of(session),
        active_span_id=str(span) if span else None,
        active_span_intent=span.signature if span else None,
        open_risks=[RiskEntry.of(risk) for risk in risks],
        deltas=[DeltaEntry.of(delta) for delta in deltas],
    )


def verification_of(session: str) -> Verification:
    if Risk.objects.filter(session=session).open().exists():
        return Verification.DEGRADED
    unchecked = Delta.objects.filter(session=session).changes().unreconciled()
    if unchecked.filter(verification_state=Verification.UNVERIFIED).exists():
        return Verification.UNVERIFIED
    return Verification.VERIFIED


def recovery_token(session: str) -> str:
    """What a summary must not lose, newest first. Empty if there is nothing."""
    span = span_log.open_span_of(session)
    risks = Risk.objects.concerning(session).open().order_by("-pk")
    changes = Delta.objects.filter(session=session).changes().unreconciled().order_by("-pk")
    if not (total := risks.count() + changes.count()) and not span:
        return ""
    token: dict[str, Any] = {
        "schema_version": "flywheel.v1",
        "verification_state": verification_of(session),
        "active_span_id": str(span) if span else None,
        "active_span_intent": span.signature if span else None,
        "open_risks": [clipped(risk.text, _LONGEST_IN_TOKEN) for risk in risks[:_IN_TOKEN]],
        "deltas": [_in_token(delta) for delta in changes[:_IN_TOKEN]],
    }
    while True:
        shown = token["open_risks"], token["deltas"]
        if left_out := total - sum(map(len, shown)):
            token["left_out"] = {"count": left_out, "see": uri_of(session)}
        text = f"FLYWHEEL_TOKEN\n{json.dumps(token, ensure_ascii=False, separators=(',', ':'))}"
        if len(text) <= LONGEST_TOKEN or not any(shown):
            return text
        max(reversed(shown), key=len).pop()


def _in_token(delta: Delta) -> dict[str, Any]:
    fields = {"id", "level", "verification_state", "provisional"}
    entry = DeltaEntry.of(delta).model_dump(mode="json", include=fields)
    return entry | {"message": clipped(delta.message, _LONGEST_IN_TOKEN)}

"""Raising, handling and snoozing risks."""

import re
from datetime import timedelta
from typing import Literal

from django.db import transaction
from django.utils import timezone

from journal import events
from journal.errors import InvalidInputError, NotFoundError
from journal.redaction import redact
from plugin.models import Delta, Risk, RiskQuerySet, Told
from policy.signatures import Signature

LONGEST_TEXT = 2000
USUAL_SNOOZE = timedelta(hours=1)

Change = Literal["handle", "snooze", "reopen"]


def told_key(risk: Risk) -> str:
    return f"risk:{risk}"


@transaction.atomic
def add(
    session: str,
    text: str,
    *,
    signature: str = "",
    delta: Delta | None = None,
    cause: str = "",
    actor: str = "emerge",
) -> Risk:
    """A blank session stands for every session."""
    if not text.strip() or len(text) > LONGEST_TEXT:
        raise InvalidInputError(f"Say what the risk is, in at most {LONGEST_TEXT:,} characters.")
    risk = Risk.objects.create(
        session=session,
        text=redact(text.strip()),
        signature=str(Signature.parse(signature)) if signature else "",
        source_delta=delta,
        cause=cause,
    )
    events.record("risk_added", subject=str(risk), actor=actor, session=session, text=risk.text)
    return risk


def named(risk_id: str) -> Risk:
    number = re.fullmatch(r"r([0-9]{1,18})", risk_id)
    if risk := number and Risk.objects.filter(pk=number[1]).first():
        return risk
    raise NotFoundError(f"There is no risk {risk_id[:100]!r}. state://deltas lists them.")


@transaction.atomic
def update(
    risk: Risk, change: Change, *, reason: str = "", snooze: timedelta = USUAL_SNOOZE, actor: str
) -> Risk:
    now = timezone.now()
    risk.handled_at = now if change == "handle" else None
    risk.handled_reason = redact(reason) if change == "handle" else ""
    risk.snoozed_until = now + snooze if change == "snooze" else None
    risk.save()
    # When it is open again, the agent hears of it again.
    Told.objects.filter(key=told_key(risk)).delete()
    events.record("risk_updated", subject=str(risk), actor=actor, status=risk.status, reason=reason)
    return risk


def settle(risks: RiskQuerySet, reason: str, *, actor: str = "emerge") -> None:
    for risk in risks.filter(handled_at=None):
        update(risk, "handle", reason=reason, actor=actor)

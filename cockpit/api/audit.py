from datetime import date
from typing import Annotated, Any

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from cockpit import audit, paging
from cockpit.api.conventions import Success, epoch_ms
from cockpit.event_words import Telling
from journal.models import Event

router = Router(tags=["audit"])


class AuditEntry(BaseModel):
    id: int
    ts_ms: int
    actor: str
    kind: str
    subject: str
    text: str
    data: dict[str, Any]

    @classmethod
    def of(cls, event: Event) -> "AuditEntry":
        told = {"ts_ms": epoch_ms(event.at), "text": str(Telling.of(event))}
        return cls.model_validate(vars(event) | told)


class AuditTrail(Success):
    events: list[AuditEntry]
    next_before: int | None


@router.get("/audit", response=AuditTrail)
def audit_trail(
    request: HttpRequest,
    actor: str = "",
    kind: str = "",
    subject: str = "",
    since: date | None = None,
    until: date | None = None,
    calls: bool = False,
    before: Annotated[int | None, Field(ge=1, le=paging.LARGEST_ID)] = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 100,
) -> AuditTrail:
    """Who did what, newest first. Days are in UTC. For more, send `next_before` as `before`."""
    search = audit.Search(actor, kind, subject, since, until, calls)
    found = audit.find(search, before=before, limit=limit)
    return AuditTrail(events=[AuditEntry.of(row) for row in found.rows], next_before=found.older)

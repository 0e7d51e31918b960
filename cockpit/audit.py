"""The event log, read as an audit trail."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from cockpit import paging
from journal.models import PER_CALL_KINDS, Event


@dataclass(frozen=True)
class Search:
    actor: str = ""
    kind: str = ""
    subject: str = ""
    # Whole days in UTC, both included.
    since: date | None = None
    until: date | None = None
    # Also the events that each call of the agent leaves.
    calls: bool = False


def find(search: Search, *, before: int | None, limit: int) -> paging.Slice[Event]:
    found = Event.objects.all()
    if not search.calls and search.kind not in PER_CALL_KINDS:
        found = found.notable()
    exact = {"actor": search.actor, "kind": search.kind, "subject": search.subject}
    found = found.filter(**{column: value for column, value in exact.items() if value})
    if search.since:
        found = found.filter(at__gte=datetime.combine(search.since, time.min, UTC))
    if search.until:
        found = found.filter(at__lte=datetime.combine(search.until, time.max, UTC))
    return paging.newest_first(found, before=before, limit=limit)

"""Writing to the event log."""

from django.db import transaction

from journal import cluster, rows
from journal.fanout import Announcement, hub
from journal.models import Event
from journal.redaction import redact_json


def record(kind: str, *, subject: str = "", actor: str = "emerge", **data: object) -> Event:
    """Log an event in the current transaction, and announce it once that commits."""
    event = Event(kind=kind, subject=subject, actor=actor, data=redact_json(data))
    rows.insert(event)
    transaction.on_commit(lambda: _announce.everywhere(Announcement.of(event)))
    return event


@cluster.shared
def _announce(announcement: Announcement) -> None:
    hub.announce(announcement)

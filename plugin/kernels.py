"""A session's kernels as a person may see them, and starting the session afresh."""

from django.db import transaction
from django.db.models import Count, Prefetch, prefetch_related_objects
from pydantic import BaseModel

from journal import events
from journal.errors import InvalidInputError
from plugin import conversations
from plugin.models import Delta, Risk, Told, agents_of, session_of
from runners import sessions
from runners.models import SavedName, Session

_MOST_KERNELS, _MOST_NAMES = 10, 50


class Kernel(BaseModel):
    """Its names, and never their values."""

    agent: str
    folder: str
    target_profile: str
    status: sessions.Status
    # Those that a restart brings back, those that it does not, and how many are not listed.
    kept: list[str]
    lost: list[str]
    more_names: int

    @classmethod
    def of(cls, row: Session, first: list[SavedName], count: int) -> "Kernel":
        return cls(
            agent=row.caller,
            folder=row.folder,
            target_profile=row.profile,
            status=sessions.status_of(row),
            kept=[saved.name for saved in first if _comes_back(saved)],
            lost=[saved.name for saved in first if not _comes_back(saved)],
            more_names=count - len(first),
        )


def _comes_back(saved: SavedName) -> bool:
    entry = saved.entry
    return entry["literal"] is not None or bool(entry["repeatable"] and entry["source"])


def kernels_of(session: str) -> list[Kernel]:
    """Those that are alive or have names to bring back, the main agent's first."""
    own = Session.objects.filter(agents_of(session, "caller")).order_by("caller", "-pk")
    rows = own.annotate(count=Count("names"))
    wanted = [row for row in rows if row.count or sessions.status_of(row) != "ended"]
    del wanted[_MOST_KERNELS:]
    first = Prefetch("names", SavedName.objects.order_by("name")[:_MOST_NAMES], to_attr="first")
    prefetch_related_objects(wanted, first)
    return [Kernel.of(row, vars(row)["first"], row.count) for row in wanted]


def reset(session: str, *, full: bool, actor: str) -> None:
    """Runs, evidence and idempotency keys stay, so no write can run twice because of this."""
    if not session or session_of(session) != session:
        raise InvalidInputError("Name a whole session. A subagent is reset with its session.")
    sessions.reset(session)
    with transaction.atomic():
        conversations.abandon_spans(session, "its session was reset")
        if full:
            Risk.objects.filter(session=session).delete()
            Delta.objects.filter(session=session).delete()
            Told.objects.filter(agents_of(session, "agent")).delete()
            conversations.forget(session)
        events.record("session_reset", subject=session, actor=actor, full=full)

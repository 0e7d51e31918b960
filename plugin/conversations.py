"""A session's life, and what its agents have been told."""

from collections.abc import Collection
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from journal import events
from pipelines import span_log
from pipelines.models import Span, SpanState
from plugin.models import Conversation, Injection, Told, ToolUse, agents_of
from runners import sessions

KEPT_FOR = timedelta(days=30)
# Starts the key of what is said only once, even across compaction.
EVER = "ever:"


@transaction.atomic
def seen(session: str, folder: str) -> Conversation:
    """Any event may be a session's first, since its start can come before the daemon's."""
    known = Conversation.objects.select_for_update().filter(session=session).first()
    conversation = known or Conversation(session=session)
    if known is None or known.ended_at:
        events.record("session_started", subject=session, actor="agent", folder=folder)
    conversation.folder = folder or conversation.folder
    conversation.seen_at, conversation.ended_at = timezone.now(), None
    conversation.save()
    return conversation


def end(session: str, reason: str) -> None:
    with transaction.atomic():
        abandon_spans(session, "its session ended")
        now = timezone.now()
        if Conversation.objects.filter(session=session, ended_at=None).update(ended_at=now):
            events.record("session_ended", subject=session, actor="agent", reason=reason)
        for model in (ToolUse, Injection, Told):
            model.objects.filter(at__lt=now - KEPT_FOR).delete()
    sessions.end(session)


def abandon_spans(session: str, reason: str) -> None:
    for span in Span.objects.filter(agents_of(session, "session"), state=SpanState.OPEN):
        span_log.abandon(span, reason)


def told(agent: str) -> set[str]:
    return set(Told.objects.filter(agent=agent).values_list("key", flat=True))


def tell(agent: str, keys: Collection[str]) -> None:
    Told.objects.bulk_create((Told(agent=agent, key=key) for key in keys), ignore_conflicts=True)


def untell(agent: str, start: str) -> None:
    Told.objects.filter(agent=agent, key__startswith=start).delete()


def is_news(agent: str, key: str) -> bool:
    """True once, even for calls that are made together."""
    return Told.objects.get_or_create(agent=agent, key=key)[1]


def forget(agent: str) -> None:
    """Its context is gone, so everything is news again."""
    Told.objects.filter(agent=agent).exclude(key__startswith=EVER).delete()
    Conversation.objects.filter(session=agent).update(deltas_told=0)

"""Every session that has called, with or without hooks, and how each one stands."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from django.db import connection
from django.db.models import Count, F, Max, Q
from django.db.models.signals import post_save
from django.dispatch import receiver
from django.utils import timezone

from cockpit.models import SessionSummary
from pipelines.models import Run, Span, SpanState
from plugin.models import EVERY_SESSION, Conversation, Risk, ToolUse, session_of

# Each run pays for this, and the ORM would take several times as long.
_NOTE = """
INSERT INTO cockpit_sessionsummary AS known
    (session, folder, started_at, seen_at, runs, first_run, last_run, spans, first_span, last_span)
VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
ON CONFLICT (session) DO UPDATE SET
    folder = COALESCE(NULLIF(excluded.folder, ''), known.folder), seen_at = excluded.seen_at,
""" + ",".join(
    f"""
    {kind}s = known.{kind}s + excluded.{kind}s,
    first_{kind} = CASE WHEN excluded.first_{kind} < known.first_{kind} THEN excluded.first_{kind}
        ELSE COALESCE(known.first_{kind}, excluded.first_{kind}) END,
    last_{kind} = CASE WHEN excluded.last_{kind} > known.last_{kind} THEN excluded.last_{kind}
        ELSE COALESCE(known.last_{kind}, excluded.last_{kind}) END"""
    for kind in ("run", "span")
)


def _note(agent: str, folder: str, *, run: int | None = None, span: int | None = None) -> None:
    if not (session := session_of(agent)):
        return
    now = connection.ops.adapt_datetimefield_value(timezone.now())
    # A subagent may work in a worktree of its own.
    place = folder if agent == session else ""
    counted = [int(bool(run)), run, run, int(bool(span)), span, span]
    with connection.cursor() as cursor:
        cursor.execute(_NOTE, [session, place, now, now, *counted])


@receiver(post_save, sender=Run)
def _note_run(instance: Run, created: bool, **kwargs: object) -> None:
    if created:
        _note(instance.session, instance.folder, run=instance.pk)


@receiver(post_save, sender=Span)
def _note_span(instance: Span, created: bool, **kwargs: object) -> None:
    if instance.state != SpanState.ASKED:
        _note(instance.session, instance.folder, span=instance.pk if created else None)


@receiver(post_save, sender=Conversation)
def _note_conversation(instance: Conversation, **kwargs: object) -> None:
    _note(instance.session, instance.folder)


@dataclass(frozen=True)
class Subagent:
    agent: str
    calls: int
    seen_at: datetime


@dataclass(frozen=True)
class Standing:
    summary: SessionSummary
    # None for a caller that no hook has seen.
    conversation: Conversation | None
    open_risks: int
    open_spans: list[Span]
    # The latest first.
    subagents: list[Subagent]

    @property
    def state(self) -> Literal["open", "ended", "plain"]:
        if self.conversation is None:
            return "plain"
        return "ended" if self.conversation.ended_at else "open"


def latest(*, search: str = "", until: datetime | None = None, limit: int) -> list[SessionSummary]:
    found = SessionSummary.objects.order_by("-seen_at")
    if search:
        found = found.filter(Q(session__icontains=search) | Q(folder__icontains=search))
    return list((found.filter(seen_at__lte=until) if until else found)[:limit])


def at_risk(limit: int) -> list[SessionSummary]:
    names = Risk.objects.open().exclude(session=EVERY_SESSION).values("session")
    return list(SessionSummary.objects.filter(session__in=names).order_by("-seen_at")[:limit])


def standings(summaries: Sequence[SessionSummary]) -> list[Standing]:
    names = {summary.session for summary in summaries}
    conversations = Conversation.objects.in_bulk(names, field_name="session")
    risky = Risk.objects.open().filter(session__in=names)
    risks = dict(risky.values_list("session").annotate(Count("pk")))
    spans = list(Span.objects.filter(state=SpanState.OPEN).only("span_id", "signature", "session"))
    subagents = _subagents(names)
    return [
        Standing(
            summary,
            conversations.get(summary.session),
            risks.get(summary.session, 0),
            [span for span in spans if session_of(span.session) == summary.session],
            [each for each in subagents if session_of(each.agent) == summary.session],
        )
        for summary in summaries
    ]


def _subagents(sessions: Collection[str]) -> list[Subagent]:
    uses = ToolUse.objects.filter(~Q(agent=F("session")), session__in=sessions)
    found = uses.values_list("session", "agent").annotate(Count("pk"), last=Max("at"))
    return [Subagent(agent, calls, last) for _, agent, calls, last in found.order_by("-last")]

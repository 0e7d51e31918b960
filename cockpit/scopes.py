"""Whose records a page or a route is about: everyone's, a session's, or one subagent's."""

from dataclasses import dataclass
from typing import TypeVar

from django.conf import settings
from django.db.models import Func, Model, OuterRef, Q, QuerySet, Subquery

from cockpit.models import SessionSummary
from journal.errors import NotFoundError
from pipelines.models import Run, Span, SpanCall, SpanState
from plugin.models import (
    Conversation,
    Delta,
    DeltaQuerySet,
    Injection,
    Level,
    Risk,
    RiskQuerySet,
    ToolUse,
    agents_of,
    session_of,
)

R = TypeVar("R", bound=QuerySet[Model])

# A change that failed or that nothing has checked, and of which nobody has said how it turned out.
PROVISIONAL = Q(level=Level.CRITICAL, reconcile_outcome="")
# Unlike a join, this counts only for the spans of one page.
CALL_COUNT = Subquery(
    SpanCall.objects.filter(span=OuterRef("pk")).values(count=Func("pk", function="COUNT"))
)


@dataclass(frozen=True)
class Scope:
    # Blank for everyone. A session takes in its subagents.
    agent: str
    # Unsaved for a session that has left no record.
    summary: SessionSummary

    @classmethod
    def of(cls, agent: str) -> "Scope":
        session = session_of(agent)
        found = SessionSummary.objects.filter(session=session).first() if agent else None
        return cls(agent, found or SessionSummary(session=session))

    @classmethod
    def known(cls, agent: str) -> "Scope":
        """The default session exists before its first call."""
        scope = cls.of(agent)
        if agent and not scope.summary.pk and agent != settings.EMERGE_SESSION_ID:
            raise NotFoundError(f"There is no session {agent[:200]!r}.")
        return scope

    @property
    def session(self) -> str:
        return self.summary.session

    @property
    def is_subagent(self) -> bool:
        return self.agent != self.session

    def whole(self) -> "Scope":
        return Scope(self.session, self.summary)

    def conversation(self) -> Conversation | None:
        return Conversation.objects.filter(session=self.session).first()

    def runs(self) -> QuerySet[Run]:
        return self._between(Run.objects.all(), self.summary.first_run, self.summary.last_run)

    def spans(self) -> QuerySet[Span]:
        spans = Span.objects.exclude(state=SpanState.ASKED)
        return self._between(spans, self.summary.first_span, self.summary.last_span)

    def tool_uses(self) -> QuerySet[ToolUse]:
        return self._own(ToolUse.objects.all())

    def injections(self) -> QuerySet[Injection]:
        return self._own(Injection.objects.all())

    def deltas(self) -> DeltaQuerySet:
        return self._own(Delta.objects.all())

    def risks(self) -> RiskQuerySet:
        return Risk.objects.concerning(self.session) if self.agent else Risk.objects.all()

    def _between(self, rows: R, first: int | None, last: int | None) -> R:
        if not self.agent:
            return rows
        return rows.filter(agents_of(self.agent, "session"), pk__range=(first or 0, last or 0))

    def _own(self, rows: R) -> R:
        rows = rows.filter(session=self.session) if self.agent else rows
        return rows.filter(agent=self.agent) if self.is_subagent else rows

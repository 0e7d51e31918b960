"""Recording the tool calls of an open span, and whatever may have hidden some."""

from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.utils import timezone

from journal import events
from journal.redaction import redact_json
from pipelines import recording
from pipelines.models import CallState, Span, SpanCall, SpanState
from runners.places import Caller


def open_span_of(session: str) -> Span | None:
    # Each of the agent's tool calls asks this twice, and the ORM would take longer than the query.
    query = "SELECT * FROM pipelines_span WHERE session = %s AND state = 'open'"
    return next(iter(Span.objects.raw(query, [session])), None)


def note_start(span: Span, caller: Caller, tool: str, given: Mapping[str, Any]) -> None:
    fields = {"tool": tool, "folder": str(caller.folder), "input": recording.storable(given)}
    SpanCall.objects.get_or_create(span=span, call_id=caller.call_id, defaults=fields)


def note_end(
    span: Span,
    caller: Caller,
    tool: str,
    given: Mapping[str, Any],
    *,
    output: Any = None,
    error: str | None = None,
) -> None:
    """`given` is the input that the tool really got, which another hook may have changed."""
    ended = span.calls.filter(call_id=caller.call_id).update(
        input=recording.storable(given),
        output=redact_json(output),
        state=CallState.DONE if error is None else CallState.FAILED,
        error=recording.kept(error or ""),
    )
    if not ended:
        note_gap(span, f"the start of a {tool} call was not seen")


def note_gap(span: Span, reason: str) -> None:
    """The first reason sticks."""
    Span.objects.filter(pk=span.pk, obstacle="").update(obstacle=reason)


@transaction.atomic
def abandon(span: Span, reason: str) -> None:
    """End a span whose agent has gone. It counts neither for nor against its intent."""
    still_open = Span.objects.filter(pk=span.pk, state=SpanState.OPEN)
    if still_open.update(state=SpanState.ABANDONED, closed_at=timezone.now(), obstacle=reason):
        facts = {"span_id": str(span), "outcome": SpanState.ABANDONED.value}
        events.record("span_closed", subject=span.signature, actor=span.session, **facts)

"""Recording the tool calls of an open span, and whatever may have hidden some."""

import contextlib
import json
import threading
from collections.abc import Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from journal import events, persisting, rows
from journal.redaction import redact_json
from pipelines import recording
from pipelines.models import CallState, Span, SpanCall, SpanState
from runners.places import Caller

MOST_CALLS = 50
# In characters of JSON, for each of a call's input and its output.
LARGEST = 64_000
_TOO_LARGE = f"a call's input was over {LARGEST:,} characters. Keep large data in files"
_OUTAGE = "Emerge's database could not be used in the middle of it"

_noting_outage: threading.Thread | None = None


def open_span_of(session: str) -> Span | None:
    return rows.first(Span, "session = %s AND state = 'open'", session)


def note_start(span: Span, caller: Caller, tool: str, given: Mapping[str, Any]) -> None:
    if span.calls.count() >= MOST_CALLS:
        note_gap(span, f"it had over {MOST_CALLS} tool calls. Split the work into smaller spans")
        return
    call = SpanCall(span=span, call_id=caller.call_id, tool=tool, folder=str(caller.folder))
    call.input = _kept_input(span, given)
    # A call that was put off is announced again when it runs.
    SpanCall.objects.bulk_create([call], ignore_conflicts=True)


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
        input=_kept_input(span, given),
        output=_kept_output(output),
        state=CallState.DONE if error is None else CallState.FAILED,
        error=recording.kept(error or ""),
    )
    if not ended:
        note_gap(span, f"the start of a {tool} call was not seen")


def _kept_input(span: Span, given: Mapping[str, Any]) -> Any:
    if _fits(given):
        return recording.storable(given)
    note_gap(span, _TOO_LARGE)
    return {}


def _kept_output(output: Any) -> Any:
    """None for one that is too large. A part of it would pass for the whole."""
    if not _fits(output):
        return None
    if isinstance(output, str) and output.startswith("{"):
        # A secret is known by its key, which is hidden while the JSON is a string.
        with contextlib.suppress(ValueError, RecursionError):
            return json.dumps(redact_json(json.loads(output)), ensure_ascii=False)
    return redact_json(output)


def _fits(value: Any) -> bool:
    return len(json.dumps(value, ensure_ascii=False)) <= LARGEST


def note_restart() -> None:
    """The hooks of the spans that are open may have gone to a daemon that was not there."""
    still_open = Span.objects.filter(state=SpanState.OPEN, obstacle="")
    still_open.update(obstacle="Emerge was restarted in the middle of it")


def note_outage() -> None:
    """A hook could not be stored. The spans that are open now hear of it once that is possible."""
    global _noting_outage
    if _noting_outage and _noting_outage.is_alive():
        return
    now = timezone.now()
    open_now = Span.objects.filter(
        Q(state=SpanState.OPEN) | Q(closed_at__gte=now), opened_at__lte=now, obstacle=""
    )
    _noting_outage = persisting.in_the_background(lambda: open_now.update(obstacle=_OUTAGE))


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

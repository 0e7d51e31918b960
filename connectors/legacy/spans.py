"""Emerge 0.3's spans, to be looked at. It kept only a hash of each call, so they teach nothing."""

import re
import time
from pathlib import Path

from django.db import transaction

from connectors.legacy import records
from connectors.legacy.intents import Roll
from connectors.legacy.records import SpanRow
from connectors.legacy.report import Report, counted
from journal.redaction import redact
from pipelines import recording
from pipelines.models import CallState, Span, SpanCall

SESSION = "0.3-spans"
_OWN_PREFIX = re.compile(r"^mcp__.*emerge.*__(?=icc_)")


def bring_in(path: Path, roll: Roll, report: Report) -> None:
    known = set(Span.objects.filter(session=SESSION).values_list("span_id", flat=True))
    broken, nameless = [], 0
    for number, row in records.lines_of(path, SpanRow):
        if row is None:
            broken.append(number)
        elif row.span_id in known:
            report.spans.already_here += 1
        elif intent := roll.intent_named(row.intent_signature):
            known.add(row.span_id)
            _store(row, intent.signature)
            report.spans.added += 1
            # SQLite has no queue for writers, so the others need a gap to find.
            time.sleep(0.001)
        else:
            nameless += 1
    report.note_broken(path, broken)
    if nameless:
        report.problems.append(f"Left out for naming no intent here: {counted(nameless, 'span')}.")


def _store(row: SpanRow, signature: str) -> None:
    span = Span(
        span_id=row.span_id,
        signature=signature,
        session=SESSION,
        state=row.outcome,
        args=recording.storable(row.args),
        source=row.source[:16],
        skill_name=redact(row.skill_name),
        result_summary=recording.storable(row.result_summary),
        opened_at=records.moment(row.opened_at_ms or row.closed_at_ms),
        closed_at=records.moment(row.closed_at_ms),
        obstacle="Emerge 0.3 kept only a hash of what each tool was given",
    )
    calls = [
        SpanCall(
            span=span,
            call_id=str(number),
            tool=_OWN_PREFIX.sub("", action.tool_name),
            input=recording.storable(action.args_snapshot),
            output=recording.storable(action.result_summary) or None,
            state=CallState.DONE,
            at=records.moment(action.ts_ms or row.closed_at_ms),
        )
        for number, action in enumerate(row.actions)
    ]
    with transaction.atomic():
        span.save()
        SpanCall.objects.bulk_create(calls)

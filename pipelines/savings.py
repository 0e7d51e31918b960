"""Counting, by the day, the runs with and without the model, and what the latter saved."""

import json
import statistics
from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db import connection
from django.utils import timezone

from pipelines.models import Run, RunKind, Span, SpanCall, SpanState, Version

_RECENT = 20
# One statement on every call's path. SQLite and PostgreSQL both know it.
_ADD = """
INSERT INTO pipelines_tally AS t (day, with_model, without_model, saved_ms, saved_characters)
VALUES (%s, %s, %s, %s, %s)
ON CONFLICT (day) DO UPDATE SET
    with_model = t.with_model + excluded.with_model,
    without_model = t.without_model + excluded.without_model,
    saved_ms = t.saved_ms + excluded.saved_ms,
    saved_characters = t.saved_characters + excluded.saved_characters
"""


def measure_long_way(version: Version) -> None:
    """Note on a version what its intent's latest successful code and spans cost."""
    runs = version.intent.runs.successful().filter(kind=RunKind.CODE).order_by("-pk")
    runs = runs.filter(pk__in=version.cases) if version.cases or version.span_cases else runs
    spans = Span.objects.filter(signature=version.intent.signature, state=SpanState.SUCCESS)
    costs = list(runs.values_list("duration_ms", "code", "script_args")[:_RECENT])
    times = [duration for duration, _, _ in costs] + [
        (span.closed_at - span.opened_at).total_seconds() * 1000
        for span in spans.order_by("-pk")[:_RECENT]
        if span.closed_at
    ]
    sizes = [len(code) + _size(args) for _, code, args in costs]
    written = SpanCall.objects.filter(span__in=list(version.span_cases)).values_list(
        "span", "input"
    )
    by_span: Counter[int] = Counter()
    for span, given in written:
        by_span[span] += _size(given)
    sizes = list(by_span.values()) or sizes
    version.long_way_ms = statistics.median(times) if times else None
    version.long_way_characters = round(statistics.median(sizes)) if sizes else None


def count_long_way() -> None:
    _add(with_model=1)


def count_shortcut(run: Run, args: Mapping[str, Any], *, outermost: bool) -> None:
    """A composite is one call, and saves what its children do. A slower pipeline saves less."""
    version = run.version
    long_ms = version.long_way_ms if version else None
    characters = version.long_way_characters if version else None
    _add(
        without_model=int(outermost),
        ms=0 if long_ms is None else long_ms - run.duration_ms,
        characters=0 if characters is None else characters - _size(args),
    )


def _size(args: Mapping[str, Any]) -> int:
    return len(json.dumps(args, ensure_ascii=False)) if args else 0


def _add(
    *, with_model: int = 0, without_model: int = 0, ms: float = 0, characters: int = 0
) -> None:
    today = timezone.now().date().isoformat()
    with connection.cursor() as cursor:
        cursor.execute(_ADD, [today, with_model, without_model, ms, characters])

"""What an intent's recorded spans teach, and what a new one says about the version they taught."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db.models import QuerySet

from journal.redaction import redact_json
from pipelines import health, shadows, span_crystallizer, versions
from pipelines.crystallizer import NoPipelineError
from pipelines.definitions import Definition, definition_of
from pipelines.effects.unseen import first_reason
from pipelines.executions import Execution
from pipelines.models import Origin, Run, Span, SpanCall, SpanState, Version
from pipelines.running import Call
from pipelines.shapes import Shape
from pipelines.span_crystallizer import BOOKKEEPING, Crystal, DivergedError
from pipelines.span_traces import code_runs_in, surroundings_of, traces_of
from policy.models import Intent
from policy.signatures import Signature
from runners.places import Place

RECENT = 20
_CLOSED = (SpanState.SUCCESS, SpanState.FAILURE, SpanState.ABORTED)


def closed_spans(signature: str, place_key: str) -> QuerySet[Span]:
    found = Span.objects.filter(signature=signature, place_key=place_key, state__in=_CLOSED)
    return found.order_by("-pk")


def tools_of_recent_spans(signature: str, place_key: str) -> list[list[str]]:
    spans = closed_spans(signature, place_key).filter(state=SpanState.SUCCESS)
    used: dict[int, list[str]] = {pk: [] for pk in spans.values_list("pk", flat=True)[:RECENT]}
    calls = SpanCall.objects.filter(span__in=list(used)).exclude(tool__in=BOOKKEEPING)
    for span, tool in calls.values_list("span", "tool"):
        used[span].append(tool)
    return list(used.values())


def do_more_than_code(used: list[list[str]]) -> bool:
    """Whether any of these spans did what a pipeline learned from icc_exec would leave out."""
    return any(tools not in ([], ["icc_exec"], ["icc_run"]) for tools in used)


def lesson(
    intent: Intent, target: Signature, place: Place, serving: Version | None
) -> versions.Candidate | None:
    """None if the serving version already does all that a new one would."""
    spans = closed_spans(intent.signature, place.key)
    waiting = intent.versions.pending().filter(place_key=place.key).exclude(span_cases={})
    taught = serving or waiting.first()
    earlier = spans.filter(pk__in=taught.span_cases if taught else [])
    if serving and health.has_broken(serving):
        since = Run.objects.filter(pk=serving.suspended_after).values_list("at", flat=True).first()
        spans = spans.filter(closed_at__gt=since or serving.created_at)
    elif serving and serving.span_cases:
        spans = spans.filter(pk__gte=min(map(int, serving.span_cases)))
    try:
        crystal = _crystal(intent, target, place, spans[:RECENT], earlier)
    except DivergedError:
        if not (serving and serving.suspended_reason):
            raise
        # Its own spans may hold a value that the agent has since corrected.
        crystal = _crystal(intent, target, place, spans[:RECENT], [])
    if serving and _same(crystal.definition, serving, "steps", "args"):
        return None
    if serving and serving.suspended_reason and _same(crystal.definition, serving, "steps"):
        # The same steps again would bring a suspended version back with no check and no person.
        return None
    taught_by = spans.filter(pk__in=crystal.cases, calls__tool="icc_exec").distinct()
    change = first_reason(run.change for span in taught_by for run in code_runs_in(span))
    cases = {number: _is_empty(results) for number, results in crystal.cases.items()}
    return versions.Candidate(
        crystal.text,
        Origin.CRYSTALLIZED,
        # Code may name the worktree that it ran in, which need not be the caller's.
        Span.objects.get(pk=max(cases)).place,
        findings=crystal.findings,
        observed_change=change,
        span_cases=cases,
    )


def review(span: Span, version: Version, call: Call) -> tuple[bool, bool | None]:
    """Whether the steps would have made this span's calls, and a shadow run's verdict if due.

    If they would have taken its arguments and gone another way, the version is suspended.
    """
    intent = version.intent
    if span.obstacle or definition_of(version).parameters.problems(span.args):
        return False, None
    taught = Span.objects.filter(pk__in=version.span_cases).order_by("-pk")
    try:
        crystal = _crystal(intent, intent.parsed, call.place, [span, *taught], [])
    except DivergedError as reason:
        health.note_divergence(version, str(reason))
        return False, None
    except NoPipelineError:
        return False, None
    results = crystal.cases.get(span.pk)
    if results is None or not _same(crystal.definition, version, "steps", "args"):
        return False, None
    if _is_empty(results) and version.failures_in_a_row:
        health.withdraw_empty(version, span.args)
        version.refresh_from_db()
    if version.suspended_reason and _is_still_in_doubt(version, call.place):
        return True, None
    return True, shadows.check_steps(version, span.args, lambda run: _differs(run, results), call)


def _is_still_in_doubt(version: Version, place: Place) -> bool:
    """Shadow runs cannot clear steps while a recent span shows the agent going another way."""
    try:
        lesson(version.intent, version.intent.parsed, place, version)
    except NoPipelineError as reason:
        return isinstance(reason, DivergedError) or not health.has_broken(version)
    return False


def _crystal(
    intent: Intent, target: Signature, place: Place, spans: Iterable[Span], earlier: Iterable[Span]
) -> Crystal:
    return span_crystallizer.generalise(
        target,
        traces_of(spans),
        surroundings_of(target.connector, place),
        earlier=traces_of(earlier),
        description=intent.description,
    )


def _same(definition: Definition, version: Version, *keys: str) -> bool:
    return all(definition.metadata[key] == definition_of(version).metadata.get(key) for key in keys)


def _is_empty(results: Sequence[Any]) -> bool:
    return results[-1] is not None and Shape.of_steps(results).empty


def _differs(execution: Execution, results: Sequence[Any]) -> str:
    for row, theirs in zip(execution.progress.results, results, strict=True):
        ours = redact_json({key: row[key] for key in row if key not in ("step", "call")})
        if theirs is not None and ours != theirs:
            return f"{row['step']} gave {str(ours)[:300]} where the agent got {str(theirs)[:300]}"
    return ""

"""Noticing that a version has stopped giving true answers, suspending it and bringing it back."""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from django.db import transaction
from django.db.models import Q

from journal import events
from journal.redaction import MARK
from pipelines import recording, synthesis
from pipelines.arguments import digest_of
from pipelines.definitions import definition_of
from pipelines.executions import Execution
from pipelines.models import Origin, Run, RunKind, RunOutcome, Span, Version, VersionState
from pipelines.shapes import Shape
from policy import registry, thresholds

BROKEN, SILENT_EMPTY, SCHEMA_DRIFT = "bridge_broken", "bridge_silent_empty", "bridge_schema_drift"
DIVERGED = "span_diverged"
PASSES_TO_RETURN = 3
_RECENT = 50

# Runs the version on other arguments.
Probe = Callable[[dict[str, Any]], Execution]


def judge(
    version: Version, place_key: str, args: Mapping[str, Any], execution: Execution, probe: Probe
) -> str:
    """The class of a read's failure, or "". A result that looks wrong is made a failure here."""
    if not execution.finished:
        return BROKEN
    shape = execution.shape
    suspicious = shape.empty or shape.table_columns not in (None, version.columns)
    if suspicious and (found := _decline(version, place_key, args, shape, probe)):
        kind, reason = found
        execution.error = f"{reason}, and {execution.error}" if execution.error else reason
        return kind
    return BROKEN if execution.error else ""


def _decline(
    version: Version, place_key: str, args: Mapping[str, Any], shape: Shape, probe: Probe
) -> tuple[str, str] | None:
    """Compare with what these arguments gave before or, if they are new, try ones that are not."""
    past = version.runs.successful().filter(place_key=place_key, pk__gt=version.judged_after)
    past = past.exclude(shape=None).order_by("-pk")
    digest, spans = digest_of(version.intent.signature, args), _spans_as_runs(version)
    same = past.filter(args_digest=digest).first()
    same = same or next((run for run in spans if run.args_digest == digest), None)
    if same and (shape.empty or not same.shape["empty"]):
        return _worse(Shape(**same.shape), shape, "these arguments")
    case = _latest_with_rows(version, [*past[:_RECENT], *spans])
    if case is None or not _worse(Shape(**case.shape), shape, ""):
        return None
    again = probe(case.args)
    if not again.finished:
        return BROKEN, f"a recorded case now fails: {again.error}"
    return _worse(Shape(**case.shape), again.shape, "the arguments of a recorded case")


def _spans_as_runs(version: Version) -> list[Run]:
    """The spans that taught it say what their arguments used to give. These are never saved."""
    if not version.span_cases or version.judged_after:
        return []
    return [
        Run(
            args=span.args,
            args_digest=digest_of(version.intent.signature, span.args),
            shape={"kind": "array", "empty": version.span_cases[str(span.pk)]},
        )
        for span in Span.objects.filter(pk__in=version.span_cases).order_by("-pk")
    ]


def _latest_with_rows(version: Version, past: Iterable[Run]) -> Run | None:
    parameters, seen = definition_of(version).parameters, set()
    for run in past:
        usable = not parameters.problems(run.args) and not MARK.search(json.dumps(run.args))
        if usable and run.args_digest not in seen and not run.shape["empty"]:
            return run
        seen.add(run.args_digest)
    return None


def _worse(before: Shape, now: Shape, subject: str) -> tuple[str, str] | None:
    if now.empty and not before.empty:
        return SILENT_EMPTY, f"it found nothing, and {subject} gave rows before but none now"
    if before.table_columns and now.table_columns not in (None, before.table_columns):
        return SCHEMA_DRIFT, (
            f"its columns changed from {', '.join(before.columns)} to {', '.join(now.columns)}"
        )
    return None


def note_success(version: Version, execution: Execution, *, shadow: bool = False) -> None:
    columns = execution.shape.table_columns or version.columns
    if version.suspended_reason and shadow:
        _count_pass(version)
    elif version.failures_in_a_row or columns != version.columns:
        Version.objects.filter(pk=version.pk).update(failures_in_a_row=0, columns=columns)


@transaction.atomic
def note_failure(
    version: Version,
    kind: str,
    error: str,
    *,
    runner: str = "",
    attempted: bool = False,
    at_once: bool = False,
) -> bool:
    """Count a failure, whose run is saved. True if that took its intent down from stable."""
    version = _locked(version)
    if version.state != VersionState.ACTIVE:
        # It was replaced while it ran, and its failure says nothing about its successor.
        return False
    limit = thresholds.current().bridge_broken_threshold
    on_its_machine = _failures_in_a_row_on(runner, version, limit)
    version.failures_in_a_row = max(version.failures_in_a_row + 1, on_its_machine)
    version.shadow_passes = 0
    enough = version.failures_in_a_row >= limit
    suspend = (enough or at_once) and not version.suspended_reason
    if suspend:
        version.suspended_reason = recording.kept(f"{kind}: {error}")[:1000]
        version.suspended_after = Run.objects.last_id()
    version.save()
    intent, facts = version.intent, {"version": str(version), "reason": kind, "error": error}
    events.record(
        "version_suspended" if suspend else "version_failed", subject=intent.signature, **facts
    )
    if not suspend:
        return False
    synthesis.ask(intent, f"Its pipeline was suspended. {version.suspended_reason}")
    reason = BROKEN if kind == DIVERGED else kind
    after = registry.drop_to_canary(intent, reason=reason, detail=error, attempted=attempted)
    demotion = after.last_move_id() if intent.stage != after.stage else None
    Version.objects.filter(pk=version.pk).update(demotion=demotion)
    return demotion is not None


def _failures_in_a_row_on(runner: str, version: Version, most: int) -> int:
    """A success on one machine does not make up for the failures on another."""
    judged = Q(outcome=RunOutcome.SUCCESS) | Q(error_class__in=[BROKEN, SILENT_EMPTY, SCHEMA_DRIFT])
    runs = version.runs.filter(judged, runner=runner, pk__gt=version.judged_after)
    latest = runs.exclude(kind=RunKind.CODE).order_by("-pk").values_list("error_class", flat=True)
    return len(list(itertools.takewhile(bool, latest[:most])))


def has_run_cleanly(version: Version) -> bool:
    """Whether its code has been watched to its end, and changed nothing."""
    clean = version.runs.successful().filter(change="", legacy_key="")
    # The agent's code is the version's own only if that was crystallized from it.
    own = clean if version.origin == Origin.CRYSTALLIZED else clean.exclude(kind=RunKind.CODE)
    return own.exists()


def note_divergence(version: Version, reason: str) -> None:
    """The agent did what the steps would not have. Once is enough to know that they are wrong."""
    note_failure(version, DIVERGED, reason, at_once=True)


def has_broken(version: Version) -> bool:
    """Whether it is suspended for failing, and not for what a span showed."""
    return bool(version.suspended_reason) and not version.suspended_reason.startswith(DIVERGED)


def note_change(version: Version, change: str) -> None:
    """A read was seen to change something, so it is a write from now on."""
    Version.objects.filter(pk=version.pk).update(observed_change=change)


@transaction.atomic
def withdraw_empty(version: Version, args: Mapping[str, Any]) -> None:
    """The agent's own code found nothing either, so an empty result for its arguments was true."""
    failed = version.runs.filter(kind=RunKind.PIPELINE, outcome=RunOutcome.FAILURE)
    latest = failed.order_by("-pk")[: version.failures_in_a_row]
    wrongly = Run.objects.filter(
        pk__in=list(latest.values_list("pk", flat=True)),
        args_digest=digest_of(version.intent.signature, args),
        error_class=SILENT_EMPTY,
    )
    if not (count := wrongly.update(outcome=RunOutcome.SUCCESS, error_class="", error="")):
        return
    version = _locked(version)
    version.failures_in_a_row = max(version.failures_in_a_row - count, 0)
    version.save()
    intent = version.intent
    events.record("version_failure_withdrawn", subject=intent.signature, version=str(version))
    if (
        has_broken(version)
        and version.failures_in_a_row < thresholds.current().bridge_broken_threshold
    ):
        _resume(version)
        if version.demotion:
            registry.withdraw_demotion(intent, version.demotion)


@transaction.atomic
def _count_pass(version: Version) -> None:
    version = _locked(version)
    version.shadow_passes += 1
    version.save()
    if version.shadow_passes >= PASSES_TO_RETURN:
        # The data may have changed for good, so only what it gave since then is the standard.
        version.failures_in_a_row, version.columns = 0, None
        version.judged_after = version.suspended_after
        _resume(version)


def _resume(version: Version) -> None:
    version.suspended_reason, version.shadow_passes = "", 0
    version.save()
    synthesis.withdraw(version.intent)
    events.record("version_reinstated", subject=version.intent.signature, version=str(version))


def _locked(version: Version) -> Version:
    return Version.objects.select_for_update().get(pk=version.pk)

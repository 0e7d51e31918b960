"""What is deleted to keep a home within its bounds. Operator events have bounds of their own."""

import shutil
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db.models import Exists, F, Min, OuterRef, Q, QuerySet
from django.db.models.functions import Greatest
from django.utils import timezone

from cockpit.models import Action, ActionState, SessionSummary
from emerge_site.data.folders import UPLOADS
from journal import bounds
from journal.audiences import NEWS
from journal.bounds import Bound, Sweep
from journal.models import Event, Job, JobState, Watcher
from pipelines.models import Run, RunOutcome, Span, SpanState
from pipelines.pruning import Pruning
from plugin.conversations import KEPT_FOR
from plugin.models import (
    Conversation,
    Delta,
    Injection,
    Level,
    Reconciled,
    Risk,
    Told,
    ToolUse,
    session_of,
)
from policy.models import CountedEvidence
from runners.models import LateResult
from runners.models.questions import Question, QuestionState

_KEPT_JOBS = 10_000
# A repeat of a call has to find its first, however few runs are kept.
_FEWEST_EVIDENCE_IDS = 100_000
# Its question may still be open.
_YOUNG_UPLOAD_S = 3600
# These are read back, and not only shown.
_STATE_KINDS = (
    *("version_rolled_back", "pattern_observed", "local_pattern_observed", "pattern_aggregated"),
    *("pattern_accepted", "pattern_dismissed", "pattern_reopened"),
    *("plan_approved", "segment_reported", "profile_mined", "messages_forgotten"),
)


def every() -> Iterator[tuple[str, Sweep]]:
    """Each with what it deletes. Finish one before asking for the next."""
    of_runs = Bound(settings.EMERGE_KEEP_RUNS, settings.EMERGE_KEEP_RUNS_DAYS)
    of_events = Bound(settings.EMERGE_KEEP_EVENTS, settings.EMERGE_KEEP_EVENTS_DAYS)
    lately, of_hooks = timezone.now() - KEPT_FOR, Bound(days=KEPT_FOR.days)

    pruning = Pruning(of_runs, _uncount)
    yield "spans", pruning.spans()
    yield "runs", pruning.runs()
    yield "events", bounds.sweep(_spent_events(lately), of_events)
    yield "uploads", _uploads()
    yield "risks", bounds.sweep(Risk.objects.exclude(handled_at=None), of_runs, "created_at")
    yield "deltas", bounds.sweep(_spent_deltas(lately), of_runs)
    in_doubt = Run.objects.filter(pk=OuterRef("run_id"), outcome=RunOutcome.UNKNOWN)
    yield "late results", bounds.sweep(LateResult.objects.filter(~Exists(in_doubt)), of_runs)
    # An operator's report can come again at any time.
    of_calls = CountedEvidence.objects.exclude(key__startswith="report:")
    most = max(settings.EMERGE_KEEP_RUNS, _FEWEST_EVIDENCE_IDS)
    yield "evidence ids", bounds.sweep(of_calls, Bound(most))
    ended = Action.objects.filter(state__in=[ActionState.APPLIED, ActionState.FAILED])
    yield "actions", bounds.sweep(ended, of_events)
    settled = Question.objects.exclude(state=QuestionState.ASKED).filter(due__lt=timezone.now())
    yield "popups", bounds.sweep(settled, of_events, "asked_at")
    yield "jobs", bounds.sweep(Job.objects.filter(state=JobState.DONE), Bound(_KEPT_JOBS))
    for model in (ToolUse, Injection, Told):
        yield "hook records", bounds.sweep(model.objects.all(), of_hooks)
    yield "sessions", _empty_sessions(lately)
    yield "sign-ins", _expired_sign_ins()


def any_due() -> bool:
    return any(next(sweep, None) is not None for _, sweep in every())


def _uncount(going: QuerySet[Any]) -> None:
    field = "spans" if going.model is Span else "runs"
    counted = going.exclude(state=SpanState.ASKED) if going.model is Span else going
    sessions = Counter(map(session_of, counted.values_list("session", flat=True)))
    for session, count in sessions.items():
        fewer = {field: Greatest(F(field) - count, 0)}
        SessionSummary.objects.filter(session=session).update(**fewer)


def _spent_events(lately: datetime) -> QuerySet[Event]:
    spent = Event.objects.exclude(kind__in=_STATE_KINDS)
    behind = Watcher.objects.filter(seen_at__gt=lately).aggregate(at=Min("position"))["at"]
    # A watcher that resumes is owed the news that it missed.
    return spent if behind is None else spent.exclude(pk__gt=behind, kind__in=NEWS)


def _spent_deltas(lately: datetime) -> QuerySet[Delta]:
    # A run that was found wrong must never be given as an example.
    found_wrong = Q(reconcile_outcome__in=[Reconciled.CORRECT, Reconciled.RETRACT])
    unchecked = Q(level=Level.CRITICAL, reconcile_outcome="", at__gt=lately)
    risky = Exists(Risk.objects.filter(source_delta=OuterRef("pk"), handled_at=None))
    return Delta.objects.filter(~(found_wrong | unchecked | risky))


def _empty_sessions(lately: datetime) -> Sweep:
    def drop_conversations(going: QuerySet[Any]) -> None:
        Conversation.objects.filter(session__in=going.values("session")).delete()

    empty = SessionSummary.objects.filter(
        ~Exists(Delta.objects.filter(session=OuterRef("session"))),
        ~Exists(Risk.objects.filter(session=OuterRef("session"))),
        runs=0,
        spans=0,
        seen_at__lt=lately,
    )
    if last := empty.order_by("pk").values_list("pk", flat=True).last():
        yield 0
        for some in bounds.stretches(empty, last):
            yield bounds.delete(some, drop_conversations)


def _expired_sign_ins() -> Sweep:
    if (expired := Session.objects.filter(expire_date__lt=timezone.now())).exists():
        yield 0
        yield bounds.delete(expired)


def _uploads() -> Sweep:
    found: list[tuple[float, int, Path]] = []
    for upload in (settings.EMERGE_HOME / UPLOADS).glob("*/*/"):
        # A runner's next upload clears up too.
        with suppress(OSError):
            size = sum(file.stat().st_size for file in upload.iterdir())
            found.append((time.time() - upload.stat().st_mtime, size, upload))
    total, days = sum(size for _, size, _ in found), settings.EMERGE_KEEP_UPLOADS_DAYS
    for age_s, size, upload in sorted(found, reverse=True):
        too_much = total > settings.EMERGE_KEEP_UPLOAD_BYTES and age_s > _YOUNG_UPLOAD_S
        if not (too_much or (days and age_s > days * 24 * 3600)):
            return
        yield 0
        shutil.rmtree(upload, ignore_errors=True)
        total -= size
        yield 1

"""Deleting old runs and spans, but none that a version's proof or a write's safety rests on."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from journal import bounds
from journal.bounds import Bound, Sweep
from pipelines import learning, span_lessons
from pipelines.arguments import digest_of
from pipelines.models import Origin, Run, RunKind, RunOutcome, Span, SpanState, Version

_UNSETTLED = (RunOutcome.RUNNING, RunOutcome.UNKNOWN)
_RUN_FIELDS = ("intent", "version", "place_key", "args_digest", "kind", "outcome", "session", "at")
_FAILED = Q(outcome=RunOutcome.FAILURE) & ~Q(kind=RunKind.CODE)
_SHAPED = Q(outcome=RunOutcome.SUCCESS, shape__isnull=False)
# PostgreSQL holds JSON as text, so a query can only search it.
_WITH_ROWS = _SHAPED & Q(shape_text__contains='"empty": false')

Farewell = Callable[[QuerySet[Any]], None]


class Pruning:
    """One pass. `spans` comes first, since each span that stays keeps its runs.

    `farewell` sees the runs or spans in the transaction that deletes them.
    """

    def __init__(self, bound: Bound, farewell: Farewell) -> None:
        self._bound, self._farewell = bound, farewell
        self._last_run = bound.last_beyond(Run)
        self._runs: set[int] = set()
        self._spans: set[int] = set()
        # Of what stays, by version. Their latest run stays too, or an outdated one would count.
        self._arguments: set[tuple[int | None, str]] = set()
        self._windows: dict[str, list[tuple[datetime, datetime | None]]] = defaultdict(list)
        self._recent: dict[tuple[object, ...], set[int]] = {}

    def spans(self) -> Sweep:
        last = max(self._bound.last_beyond(Span, "opened_at"), self._last_span_with_old_runs())
        if not (last or self._last_run):
            return
        yield 0
        yield from self._read_proofs()
        for some in bounds.stretches(Span.objects.defer("args", "result_summary"), last):
            spent = []
            for span in some:
                if self._keeps_span(span):
                    self._windows[span.session].append((span.opened_at, span.closed_at))
                else:
                    spent.append(span.pk)
            yield bounds.delete(Span.objects.filter(pk__in=spent), self._farewell)

    def runs(self) -> Sweep:
        if self._last_run:
            yield 0
        for some in bounds.stretches(_settled_without_key(), self._last_run):
            spent = [run.pk for run in some.only(*_RUN_FIELDS) if not self._keeps_run(run)]
            yield self._delete_runs(spent) if spent else 0

    def _last_span_with_old_runs(self) -> int:
        """A span without its runs could hide that the agent went another way, so it goes too."""
        last = Run.objects.filter(pk__lte=self._last_run, legacy_key="").order_by("pk").last()
        if last is None:
            return 0
        ids = Span.objects.order_by("pk").values_list("pk", flat=True)
        later = ids.filter(opened_at__gt=last.at).first()
        return later - 1 if later else ids.last() or 0

    def _read_proofs(self) -> Iterator[int]:
        """Of every version, since a person can bring back any."""
        versions = Version.objects.select_related("intent").defer("source", "metadata_text")
        newest = versions.order_by("pk").values_list("pk", flat=True).last() or 0
        for some in bounds.stretches(versions, newest):
            for version in some:
                self._note_proof(version)
            yield 0

    def _note_proof(self, version: Version) -> None:
        # The time of the last run before a suspension decides which spans may replace it.
        self._runs.update(version.cases, [version.suspended_after])
        self._spans.update(map(int, version.span_cases))
        for args in Span.objects.filter(pk__in=version.span_cases).values_list("args", flat=True):
            self._arguments.add((version.pk, digest_of(version.intent.signature, args)))
        if version.origin == Origin.AGENT:
            # It does not name the runs that the gate compared it with. They are among these.
            samples = version.intent.runs.successful().filter(kind=RunKind.CODE)
            samples = samples.filter(place_key=version.place_key) if version.place_key else samples
            earlier = samples.filter(at__lte=version.created_at).order_by("-pk")
            self._runs.update(earlier.values_list("pk", flat=True)[: learning.RECENT])

    def _keeps_span(self, span: Span) -> bool:
        if span.state == SpanState.OPEN or span.pk in self._spans:
            return True
        # The latest ones show whether code was all of the work, and whether steps are in doubt.
        key = (Span, span.signature, span.place_key)
        if key not in self._recent:
            closed = span_lessons.closed_spans(span.signature, span.place_key)
            self._recent[key] = {
                pk
                for spans in (closed, closed.filter(state=SpanState.SUCCESS))
                for pk in spans.values_list("pk", flat=True)[: span_lessons.RECENT]
            }
        return span.pk in self._recent[key]

    def _keeps_run(self, run: Run) -> bool:
        reasons = (self._is_in_a_span, self._may_teach, self._is_a_standard)
        if kept := run.pk in self._runs or any(reason(run) for reason in reasons):
            self._arguments.add((run.version_id, run.args_digest))
        return kept

    def _is_in_a_span(self, run: Run) -> bool:
        return run.kind == RunKind.CODE and any(
            opened <= run.at <= (closed or run.at)
            for opened, closed in self._windows.get(run.session, ())
        )

    def _may_teach(self, run: Run) -> bool:
        """Work that is done rarely must still become a pipeline in the end."""
        if run.kind != RunKind.CODE or run.intent_id is None:
            return False
        key = (Run, run.intent_id, run.place_key)
        if key not in self._recent:
            served = Version.objects.active_in(run.place_key).filter(
                intent=run.intent_id, suspended_reason=""
            )
            samples = Run.objects.filter(intent=run.intent_id).samples(run.place_key)
            latest = samples.values_list("pk", flat=True)[: learning.RECENT]
            self._recent[key] = set() if served.exists() else set(latest)
        return run.pk in self._recent[key]

    def _is_a_standard(self, run: Run) -> bool:
        """Whether `health` would judge its version by this run."""
        if run.version_id is None:
            return False
        if run.outcome != RunOutcome.SUCCESS:
            return self._is_latest(run, _FAILED)
        known = (run.version_id, run.args_digest) in self._arguments
        return self._is_latest(run, _WITH_ROWS) or (
            known and self._is_latest(run, _SHAPED & Q(args_digest=run.args_digest))
        )

    def _is_latest(self, run: Run, among: Q) -> bool:
        key = (Version, run.version_id, run.place_key, among)
        if key not in self._recent:
            own = Run.objects.filter(version=run.version_id, place_key=run.place_key)
            alike = own.alias(shape_text=Cast("shape", TextField())).filter(among)
            self._recent[key] = set(alike.order_by("-pk").values_list("pk", flat=True)[:1])
        return run.pk in self._recent[key]

    @transaction.atomic
    def _delete_runs(self, ids: list[int]) -> int:
        # A version may have been learned from them since this pass began.
        linked = Version.objects.filter(pk__in=Run.objects.filter(pk__in=ids).values("version"))
        cases = {pk for cases in linked.values_list("cases", flat=True) for pk in cases}
        return bounds.delete(Run.objects.filter(pk__in=set(ids) - cases), self._farewell)


def _settled_without_key() -> QuerySet[Run]:
    """Any other may be what stops a write from running twice."""
    kin = Run.objects.filter(outcome__in=_UNSETTLED)
    in_doubt = (
        Q(outcome__in=_UNSETTLED)
        | Exists(kin.filter(pk=OuterRef("part_of")))
        | Exists(kin.filter(part_of=OuterRef("pk")))
    )
    return Run.objects.filter(~in_doubt, idempotency_key="")

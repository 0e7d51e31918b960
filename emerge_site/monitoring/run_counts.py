"""Counting the runs that end, by reading only the rows that are new since the last look."""

from collections import Counter

from django.db.models import Count
from django.dispatch import receiver

from journal.signals import daemon_starting
from pipelines.models import Run, RunKind, RunOutcome

OUTCOMES = (RunOutcome.SUCCESS, RunOutcome.FAILURE, RunOutcome.UNKNOWN)
# So that a first look after months stays quick. The next ones catch up.
_MOST_AT_ONCE = 50_000


class RunCounts:
    """Since this daemon started. Ids are committed in order, so no run is missed."""

    def __init__(self) -> None:
        self._counted = Counter(
            {(kind, end.value): 0 for kind in RunKind.values for end in OUTCOMES}
        )
        self._running: list[int] = []
        self._last_id = 0

    def begin(self) -> None:
        self._last_id = Run.objects.last_id()

    def look(self) -> dict[tuple[str, str], int]:
        """By kind and outcome. One thread at a time may ask."""
        last_id = min(Run.objects.last_id(), self._last_id + _MOST_AT_ONCE)
        new = Run.objects.filter(pk__gt=self._last_id, pk__lte=last_id, legacy_key="")
        # These are read one by one, so a write that ends between the queries counts once.
        started = Run.objects.filter(outcome=RunOutcome.RUNNING).values_list("pk", flat=True)
        watched = [*self._running, *(pk for pk in started if self._last_id < pk <= last_id)]
        ended = list(
            new.exclude(pk__in=watched).values_list("kind", "outcome").annotate(Count("pk"))
        )
        rows = list(Run.objects.filter(pk__in=watched).values_list("pk", "kind", "outcome"))
        ended += [(kind, outcome, 1) for _, kind, outcome in rows if outcome != RunOutcome.RUNNING]
        for kind, outcome, count in ended:
            settled = RunOutcome.UNKNOWN.value if outcome == RunOutcome.RESOLVED else outcome
            self._counted[kind, settled] += count
        self._running = [pk for pk, _, outcome in rows if outcome == RunOutcome.RUNNING]
        self._last_id = max(last_id, self._last_id)
        return dict(self._counted)


runs = RunCounts()


@receiver(daemon_starting)
def _begin(**kwargs: object) -> None:
    runs.begin()

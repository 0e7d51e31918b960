"""How much of a table is kept, and deleting the rest a little at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

from django.db import transaction
from django.db.models import Max, Min, Model, QuerySet
from django.utils import timezone

M = TypeVar("M", bound=Model)
# Gives how many rows each step deleted. Between two steps, no transaction is open. It has no steps
# if there is nothing to look at, and otherwise begins with one that deletes nothing.
Sweep = Iterator[int]

_AT_A_TIME = 200


@dataclass(frozen=True)
class Bound:
    count: int | None = None
    days: int | None = None

    def last_beyond(self, model: type[Model], time_field: str = "at") -> int:
        """The id up to which rows are too many or too old, or 0.

        It is never the newest, from which readers learn how far the ids have come.
        """
        ids = model._default_manager.order_by("pk").values_list("pk", flat=True)
        oldest, newest = (ids.aggregate(end=end("pk"))["end"] or 0 for end in (Min, Max))
        last = 0
        if self.count and newest - oldest >= self.count and (over := ids.count() - self.count) > 0:
            last = next(iter(ids[over - 1 : over]), 0)
        if self.days:
            # No record is older than this, and a date has its limits.
            since = timezone.now() - timedelta(days=min(self.days, 36_500))
            young = ids.filter(**{f"{time_field}__gte": since}).first()
            last = max(last, (young or newest) - 1)
        return last if last >= oldest else 0


def stretches(rows: QuerySet[M], last: int) -> Iterator[QuerySet[M]]:
    """The rows up to an id, oldest first, in parts that are quick to read however few match."""
    ids = rows.model._default_manager.order_by("pk").values_list("pk", flat=True)
    start = 0
    while some := list(ids.filter(pk__gt=start, pk__lte=last)[:_AT_A_TIME]):
        yield rows.filter(pk__range=(some[0], some[-1])).order_by("pk")
        start = some[-1]


def delete(rows: QuerySet[Any], before: Callable[[QuerySet[Any]], None] | None = None) -> int:
    """`before` sees the rows in the transaction that deletes them."""
    if not rows.exists():
        return 0
    with transaction.atomic():
        if before:
            before(rows)
        return rows.only("pk").delete()[1].get(rows.model._meta.label, 0)


def sweep(rows: QuerySet[Any], bound: Bound, time_field: str = "at") -> Sweep:
    """Delete those of these rows that lie beyond their whole table's bound."""
    if last := bound.last_beyond(rows.model, time_field):
        yield 0
        yield from map(delete, stretches(rows, last))

"""Paging by id: no count, no offset, and a page that stays put while new rows arrive."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from django.db.models import Model, QuerySet

M = TypeVar("M", bound=Model)

LARGEST_ID = 2**63 - 1


@dataclass(frozen=True)
class Slice(Generic[M]):
    rows: list[M]
    # The `before` of the next page, if there is one.
    older: int | None


def newest_first(rows: QuerySet[M], *, before: int | None, limit: int) -> Slice[M]:
    found = list((rows.filter(pk__lt=before) if before else rows).order_by("-pk")[: limit + 1])
    return Slice(found[:limit], found[limit - 1].pk if len(found) > limit else None)

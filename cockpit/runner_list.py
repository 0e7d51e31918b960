"""Finding runners, those in trouble first."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from django.db.models import OuterRef, Q, Subquery

from runners import distribution, links
from runners.models import Runner
from runners.models.operators import OperatorEvent
from runners.status import Entry


class Health(StrEnum):
    """In the order of the list."""

    TROUBLED = "troubled"
    OFFLINE = "offline"
    ONLINE = "online"
    REVOKED = "revoked"


OUTDATED = "outdated"


@dataclass(frozen=True)
class Row:
    runner: Runner
    entry: Entry
    health: Health
    outdated: bool
    # Of its whole profile.
    last_event_ms: int | None

    @classmethod
    def of(cls, runner: Runner, last_event_ms: int | None = None) -> "Row":
        health = Health.REVOKED if runner.revoked_at else _health(links.of(runner))
        return cls(runner, Entry.of(runner), health, _is_outdated(runner.build), last_event_ms)


@dataclass(frozen=True)
class Found:
    ids: list[int]
    # Of all that match the search, by health and `OUTDATED`.
    counts: Counter[str]


def find(search: str = "", show: str = "") -> Found:
    """Health is in the links, which no query sees, so this reads three columns of every runner."""
    runners = Runner.objects.filter(revoked_at__isnull=show != Health.REVOKED)
    for word in search.split():
        columns = ("name", "profile", "hostname", "tags")
        runners = runners.filter(
            Q(*((f"{column}__icontains", word) for column in columns), _connector=Q.OR)
        )
    healths = {link.name: _health(link) for link in links.every()}
    groups: dict[str, list[int]] = {health: [] for health in (*Health, OUTDATED)}
    for pk, name, build in runners.order_by("name").values_list("pk", "name", "build"):
        if show == Health.REVOKED:
            groups[show].append(pk)
            continue
        groups[healths.get(name, Health.OFFLINE)].append(pk)
        if _is_outdated(build):
            groups[OUTDATED].append(pk)
    ids = groups[show] if show else [pk for health in Health for pk in groups[health]]
    return Found(ids, Counter({str(name): len(group) for name, group in groups.items()}))


def rows_of(ids: list[int]) -> list[Row]:
    events = OperatorEvent.objects.filter(profile=OuterRef("profile")).order_by("-ts_ms")
    runners = Runner.objects.annotate(last_ms=Subquery(events.values("ts_ms")[:1])).in_bulk(ids)
    return [Row.of(runners[pk], vars(runners[pk])["last_ms"]) for pk in ids]


def _health(link: links.Link) -> Health:
    if not link.online:
        return Health.OFFLINE
    return Health.TROUBLED if link.problems else Health.ONLINE


def _is_outdated(build: str) -> bool:
    """One with no build runs from Emerge's own source, or has never connected."""
    return build not in ("", distribution.current().build)

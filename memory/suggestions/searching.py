"""Running discovery in the daemon, and keeping what it finds."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from django.conf import settings
from django.db import transaction
from django.dispatch import receiver
from django.utils import timezone

from journal import cluster, events, presence
from journal.errors import ConflictError
from journal.signals import daemon_stopping
from memory import marks
from memory.discovery.routines import Discovered
from memory.logs import history
from memory.logs.places import Places
from memory.logs.records import Skipped
from memory.models.suggestions import Search, Suggestion, SuggestionQuerySet
from memory.suggestions.reports import Searched

MOST = 50
_MOST_NAMED = 20
_turn, _stopping = cluster.Lock("discovery"), threading.Event()


def places_of(home: Path | None = None, environment: Mapping[str, str] | None = None) -> Places:
    """By default the daemon's own. A `home` alone has no overrides."""
    if environment is None:
        environment = {} if home else settings.EMERGE_USER_ENVIRONMENT
    return Places.of(home, environment)


def search(places: Places, *, most: int = MOST, actor: str) -> Searched:
    """Waits for a search that is under way."""
    with _turn:
        return _search(places, _stamps(places), max(most, MOST), actor)


def search_if_changed(places: Places) -> None:
    with _turn:
        stamps, last = _stamps(places), Search.objects.filter(home=_home(places)).first()
        if not stamps.items() <= (last.stamps if last else {}).items():
            _search(places, stamps, MOST, "emerge")


def is_running() -> bool:
    return _runs_here() or any(_runs_here.at_others())


@cluster.shared
def _runs_here() -> bool:
    return _turn.is_held_here()


def last() -> Searched | None:
    result = Search.objects.order_by("finished_at").values_list("result", flat=True).last()
    return Searched.model_validate(result) if result else None


def waiting_from(places: Places) -> SuggestionQuerySet:
    return Suggestion.objects.waiting().filter(home=_home(places))


def _search(places: Places, stamps: dict[str, str], most: int, actor: str) -> Searched:
    # Few daemons ever search, and every one would import this at its start.
    from memory.discovery.finding import discover

    # Those that a person has dealt with must not crowd out the rest.
    most += Suggestion.objects.filter(decided=True).count()
    found = discover(places, environment=settings.EMERGE_USER_ENVIRONMENT, most=most, pause=_pause)
    with transaction.atomic():
        result = _keep(found, _home(places), stamps)
        counts = result.model_dump(include={"logs", "calls", "found", "new"})
        events.record("routines_discovered", actor=actor, **counts)
    return result


def _keep(found: Discovered, home: str, stamps: dict[str, str]) -> Searched:
    routines = {marks.digest_of(routine.key)[:10]: routine for routine in found.routines}
    new = 0
    for name, routine in routines.items():
        facts = {"routine": routine.model_dump(mode="json"), "score": routine.score, "home": home}
        _, created = Suggestion.objects.update_or_create(
            name=name, defaults={**facts, "outlived_logs": False}
        )
        new += created
    missing = Suggestion.objects.filter(home=home, outlived_logs=False).exclude(name__in=routines)
    before = Search.objects.filter(home=home).first()
    if before and not _lost_logs(before, found, stamps):
        # The same logs and more speak against these, as when a longer routine now holds one.
        missing.filter(decided=False).delete()
    else:
        missing.update(outlived_logs=True)
    result = Searched(
        **found.model_dump(include={"calls", "sessions", "broken_lines", "long_lines"}),
        logs=len(stamps),
        found=len(routines),
        new=new,
        logs_unreadable=len(found.unreadable),
        unreadable=dict(islice(found.unreadable.items(), _MOST_NAMED)),
        finished_at=timezone.now(),
    )
    stored = {"stamps": stamps, "result": result.model_dump(mode="json")}
    Search.objects.update_or_create(
        home=home, defaults={**stored, "finished_at": result.finished_at}
    )
    return result


def _lost_logs(before: Search, found: Discovered, stamps: dict[str, str]) -> bool:
    """A log that is still there may have been cut short, or be a database that lost sessions."""
    fewer = any(getattr(found, count) < before.result[count] for count in ("calls", "sessions"))
    unreadable = len(found.unreadable) > before.result["logs_unreadable"]
    return fewer or unreadable or not before.stamps.keys() <= stamps.keys()


def _home(places: Places) -> str:
    return marks.digest_of(str(places.home.resolve()))


def _stamps(places: Places) -> dict[str, str]:
    stamps = {}
    for reader in history.readers(places):
        for log in reader.find(Skipped()):
            facts = []
            for path in reader.files_of(log):
                with suppress(OSError, ValueError):
                    status = path.stat()
                    facts.append((status.st_size, status.st_mtime_ns, status.st_ino))
            stamps[marks.digest_of(str(log))[:16]] = marks.digest_of(str(facts))[:16]
    return stamps


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()


def _pause() -> None:
    if _stopping.is_set():
        raise ConflictError("Emerge is stopping, so the search was given up.")
    presence.give_way()

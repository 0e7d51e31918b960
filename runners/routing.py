"""Which runners a name or a set of tags stands for, in the order in which to try them."""

import contextlib
import difflib
import hashlib
import re
import threading
from collections.abc import Collection, Iterable
from urllib.parse import urlsplit

from django.db import DatabaseError, transaction
from django.db.models import Q
from django.utils import timezone

from journal.errors import InvalidInputError
from runners import route_map
from runners.models import Runner
from runners.remote.protocol import DEFAULT_PROFILE, LOCAL_PROFILE, is_name
from runners.route_map import RouteMap
from runners.signals import map_taken_up

_MOST_NAMED = 30
_NEAR_MISS = 0.8
# What someone may call the daemon's own machine.
_HERE = (LOCAL_PROFILE, "localhost", "127.0.0.1")

_taking_up = threading.Lock()
_taken_up: RouteMap | None = None


def runners_for(name: str) -> list[Runner]:
    """For a profile or a runner id. There are none for the daemon's own machine."""
    if name == LOCAL_PROFILE:
        return []
    routes = route_map.current()
    if name == DEFAULT_PROFILE and not (routes.fallback or name in routes.map):
        return []
    take_up(routes)
    serving = Runner.objects.in_service()
    if name in routes.map:
        return list(serving.filter(url=routes.map[name]))
    if is_name(name) and (named := list(serving.filter(Q(name=name) | Q(profile=name)))):
        return in_order(named, name)
    profiles = serving.filter(url="").values_list("profile", flat=True)
    known = sorted({*routes.map, *profiles} - {DEFAULT_PROFILE})
    if routes.fallback and (name == DEFAULT_PROFILE or _is_free(name, known)):
        return in_order(serving.filter(url__in=routes.fallback), name)
    raise InvalidInputError(
        f"There is no target_profile or runner {name[:100]!r}, so nothing ran. "
        f"Known profiles: {_listed(known, name[:100])}."
    )


def with_tags(tags: Collection[str], among: Iterable[Runner]) -> list[Runner]:
    return [runner for runner in among if set(tags) <= set(runner.tags)]


def any_alike(these: Collection[str], those: Collection[str]) -> bool:
    """Whether two sets of runner ids may lead to one machine, or to two that stand in for another.

    A machine gets a new id with a new URL or enrolment, and is then known by its name and folder.
    """

    def marks(names: Collection[str]) -> set[tuple[str, ...]]:
        runners = Runner.objects.filter(name__in=names)
        return {(r.profile,) for r in runners} | {
            (r.hostname, r.folder) for r in runners if r.folder
        }

    return not marks(these).isdisjoint(marks(those))


def in_order(runners: Iterable[Runner], key: str) -> list[Runner]:
    """Rendezvous hashing: a runner that comes or goes moves only the keys that are its own."""

    def weight(runner: Runner) -> bytes:
        return hashlib.sha256(f"{key}\0{runner.url or runner.name}".encode()).digest()

    return sorted(runners, key=weight)


def take_up(routes: RouteMap) -> None:
    """Keep a row for each direct runner of the map, and retire those that have left it."""
    global _taken_up
    with _taking_up:
        if routes is _taken_up:
            return
        urls = set(routes.labels.values())
        with transaction.atomic():
            gone = Runner.objects.in_service().exclude(url__in=["", *urls])
            gone.update(revoked_at=timezone.now())
            runners = [_row_for(url, routes) for url in urls]
        map_taken_up.send(None, routes=routes, runners=runners)
        _taken_up = routes


def take_up_the_map() -> None:
    # Each call that needs the map, and runner://status, say what is wrong with it.
    with contextlib.suppress(InvalidInputError, DatabaseError):
        take_up(route_map.current())


def _listed(known: list[str], asked: str) -> str:
    """Of too many to name, those most like what was asked for."""
    nearest = difflib.get_close_matches(asked, known, n=_MOST_NAMED, cutoff=0)
    named = ", ".join([DEFAULT_PROFILE, *sorted(nearest), LOCAL_PROFILE])
    left_out = len(known) - len(nearest)
    return f"{named}, and {left_out} more" if left_out else named


def _is_free(name: str, known: list[str]) -> bool:
    """A pool takes any name, except what looks like a slip for another machine's."""
    taken = [DEFAULT_PROFILE, *known, *_HERE, *Runner.objects.values_list("name", flat=True)]
    near = difflib.get_close_matches(name.lower(), [*map(str.lower, taken)], cutoff=_NEAR_MISS)
    revoked = Runner.objects.filter(Q(name=name) | Q(profile=name), url="")
    return is_name(name) and not near and not revoked.exists()


def _row_for(url: str, routes: RouteMap) -> Runner:
    address = re.sub(r"[^A-Za-z0-9.]+", "-", urlsplit(url).netloc)[:50]
    name = f"{address}-{hashlib.sha256(url.encode()).hexdigest()[:8]}"
    profile = next((profile for profile, mapped in routes.map.items() if mapped == url), name)
    given = {"url": url, "profile": profile, "revoked_at": None}
    return Runner.objects.update_or_create(name=name, defaults=given)[0]

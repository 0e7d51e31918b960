"""How the runners are, for runner://status, `emerge runner-status` and the cockpit."""

from datetime import datetime, timedelta

from django.utils import timezone
from pydantic import BaseModel

from journal.errors import InvalidInputError
from runners import links, route_map
from runners.models import Runner


class Entry(BaseModel):
    runner_id: str
    runner_profile: str
    connected: bool
    # Why it cannot be reached, where that is known.
    error: str
    # What it says is wrong on its machine.
    problems: list[str]
    # How many commands await its reply.
    busy: int
    # Of a direct runner.
    url: str
    machine_id: str
    hostname: str
    tags: list[str]
    version: str
    build: str
    platform: str
    python: str
    folder: str
    display: bool
    connected_at_ms: int | None
    last_seen_ms: int | None

    @classmethod
    def of(cls, runner: Runner) -> "Entry":
        link = links.of(runner)
        heard = timezone.now() - timedelta(seconds=link.silent_s)
        described = {name: getattr(runner, name) for name in cls.model_fields.keys() & vars(runner)}
        return cls(
            **described,
            runner_id=runner.name,
            runner_profile=runner.profile,
            connected=link.online,
            error=link.trouble,
            problems=link.problems,
            busy=link.busy,
            connected_at_ms=_ms(runner.connected_at),
            last_seen_ms=_ms(heard if link.instance else runner.seen_at),
        )


class Endpoint(BaseModel):
    """A direct runner, as Emerge 0.3 listed it."""

    name: str
    url: str
    reachable: bool
    health: dict[str, bool]
    error: str


class Report(BaseModel):
    configured: bool
    any_reachable: bool
    runners: list[Entry]
    endpoint_count: int
    endpoints: list[Endpoint]
    # A mistake in the map of direct runners.
    problems: list[str]


def report() -> Report:
    try:
        routes = route_map.current()
        labels, problems = routes.labels, routes.warnings
    except InvalidInputError as error:
        labels, problems = {}, [str(error)]
    entries = [Entry.of(runner) for runner in Runner.objects.in_service().order_by("name")]
    by_url = {entry.url: entry for entry in entries}
    endpoints = [
        Endpoint(
            name=name,
            url=url,
            reachable=entry.connected,
            health={"ok": entry.connected},
            error=entry.error,
        )
        for name, url in labels.items()
        if (entry := by_url.get(url))
    ]
    return Report(
        configured=bool(entries or labels),
        any_reachable=any(entry.connected for entry in entries),
        runners=entries,
        endpoint_count=len(endpoints),
        endpoints=endpoints,
        problems=problems,
    )


def _ms(moment: datetime | None) -> int | None:
    return int(moment.timestamp() * 1000) if moment else None

"""What this daemon knows of the others. `joining` keeps it up to date."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django.db.models import Q, QuerySet

from journal.cluster.roster import ID, Roster
from journal.cluster.wire import Wire

Rows = TypeVar("Rows", bound=QuerySet[Any])


@dataclass(frozen=True)
class Cluster:
    name: str
    roster: Roster
    wire: Wire


# None for a lone daemon, and in any process that is no daemon.
joined: Cluster | None = None


def is_joined() -> bool:
    return joined is not None


def me() -> str:
    """This daemon's name, which outlasts a restart. A lone daemon has none."""
    return joined.name if joined else ""


def members() -> list[str]:
    return sorted(joined.roster.view.names.values()) if joined else []


def leader() -> int:
    """The daemon that does what only one may do, or 0 while there is none."""
    return joined.roster.view.leader if joined else ID


def leads() -> bool:
    return leader() == ID


def alive() -> set[int]:
    """Asks the database, so that a daemon that has just died is not among them."""
    return {ID, *(joined.roster.look().names if joined else ())}


def others() -> set[int]:
    """As of a moment ago."""
    return joined.roster.view.names.keys() - {ID} if joined else set()


def reachable(daemon: int) -> bool:
    return bool(joined and daemon in joined.roster.view.names and joined.wire.hears(daemon))


def hears_all() -> bool:
    """While it does not, no word comes of what the others change, so a cache cannot be trusted."""
    return all(map(reachable, others()))


def orphaned(rows: Rows) -> Rows:
    """Those whose `daemon` has gone."""
    # In this order, or a daemon that has only just come would pass for dead.
    owners = set(rows.order_by().values_list("daemon", flat=True).distinct())
    return rows.filter(Q(daemon=None) | Q(daemon__in=owners - alive() - {None}))


def trouble() -> str:
    if joined is None:
        return ""
    if not joined.wire.hears(ID):
        return "The Redis of EMERGE_REDIS_URL does not answer, so no other daemon can be reached."
    view = joined.roster.view
    awaited = view.names.keys() - view.new
    if silent := sorted(view.names[each] for each in awaited if not joined.wire.hears(each)):
        return (
            f"Nothing is heard from the daemon {', '.join(silent)}. All need the same "
            "EMERGE_REDIS_URL, token and version of Emerge."
        )
    return ""

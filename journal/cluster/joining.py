"""Taking a place among the daemons, and noticing as they come and go."""

import logging
import threading
import time

from django.conf import settings
from django.db import DatabaseError

from journal.cluster import calls, membership
from journal.cluster.roster import Roster
from journal.cluster.wire import Wire
from journal.errors import ConflictError
from journal.signals import catching_up, daemon_gone, lead_changed

logger = logging.getLogger(__name__)

_LOOK_S = 0.5
_LONGEST_GREETING_S = 3.0

_roster: Roster | None = None
# The others, as of the last time that what the dead had left was put in order.
_known: set[int] = set()
_stopping = threading.Event()


def enter(name: str) -> None:
    """Before the database is migrated. From here on, a `Lock` holds among all daemons."""
    global _roster
    if settings.EMERGE_DATABASE_URL:
        _roster = Roster(name, alone=not settings.EMERGE_REDIS_URL)
        _known.update(_roster.look().names)
        if settings.EMERGE_REDIS_URL:
            membership.joined = membership.Cluster(name, _roster, Wire(calls.take, _missed))


def greet() -> None:
    """Open the wire, and learn what the others hold in memory."""
    if membership.joined:
        membership.joined.wire.start()
        until = time.monotonic() + _LONGEST_GREETING_S
        while not all(map(membership.reachable, membership.alive())) and time.monotonic() < until:
            time.sleep(0.01)
        _catch_up.at_others()


def serve() -> None:
    """Once everything has started that the signals are for."""
    lead_changed.send(None)
    if _roster:
        threading.Thread(target=_keep_watch, args=[_roster], name="roster", daemon=True).start()


def leave() -> None:
    _stopping.set()


def _missed(sender: int) -> None:
    # Either side may be the one that has to say something again.
    calls.in_turn(_catch_up)
    calls.tell(_catch_up, to=sender)


@calls.shared
def _catch_up() -> None:
    membership.alive()
    catching_up.send_robust(None)


def _keep_watch(roster: Roster) -> None:
    known, heard, led, problem = _known, _heard(), membership.leads(), ""
    while not _stopping.wait(_LOOK_S):
        try:
            now = set(roster.look().names)
            if known - now:
                daemon_gone.send(None)
            known, latest = now, membership.trouble()
        except (DatabaseError, ConflictError) as error:
            latest = f"The database cannot be used: {error}"
        if bool(latest) != bool(problem):
            logger.warning("%s", latest or "The database and the other daemons answer again.")
        if heard - (heard := _heard()) or (problem and not latest):
            _missed(0)
        problem = latest
        if led != (led := membership.leads()):
            lead_changed.send_robust(None)


def _heard() -> set[int]:
    return set(filter(membership.reachable, membership.others()))

"""Who is alive and who leads. Each is an advisory lock, which ends with its holder's process."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from typing import Any

from django.db import OperationalError, connection

from journal.errors import ConflictError

# This process among the daemons. What it has under way is stored with it.
ID = secrets.randbelow(2**31 - 1) + 1

# Shared by the daemons of a cluster, and exclusive for a lone one and for a restore.
IN_USE = int.from_bytes(b"emerge:d")
_MEMBER, _LEAD = int.from_bytes(b"emrm"), int.from_bytes(b"emrl")
_HOLDERS = f"""
SELECT l.classid::bigint, l.objid::bigint, l.pid, a.application_name,
    a.backend_start > now() - interval '30 seconds'
FROM pg_locks l JOIN pg_stat_activity a USING (pid)
WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 2 AND l.classid IN ({_MEMBER}, {_LEAD})
AND l.database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
# After the server's restart, the others get this long to come back before they count as dead.
_GRACE_S = 5.0
# A killed daemon's connection ends a moment after its process.
_LONGEST_WAIT = "2s"


def own_connection(name: str) -> Any:
    """One that no request closes, and that waits for a lock for as long as it takes."""
    with connection.wrap_database_errors:
        params = connection.get_connection_params() | {"application_name": name}
        made = connection.get_new_connection(params)
        made.execute("SET lock_timeout = 0")
    return made


@dataclass(frozen=True)
class View:
    names: dict[int, str] = field(default_factory=dict)
    leader: int = 0
    # Those that may still be starting.
    new: frozenset[int] = frozenset()


class Roster:
    def __init__(self, name: str, *, alone: bool) -> None:
        self._name, self._alone = name, alone
        self._lock = threading.Lock()
        self._connection: Any = None
        self._remembered_until = 0.0
        self.view = View()

    def look(self) -> View:
        """As things are now. This daemon takes the lead if nobody has it."""
        with self._lock:
            try:
                with connection.wrap_database_errors:
                    self.view = self._read()
            except (OperationalError, ConflictError):
                if self._connection:
                    self._connection.close()
                self._connection, self.view = None, View(self.view.names)
                raise
            return self.view

    def _read(self) -> View:
        if self._connection is None:
            self._enter()
        rows = self._connection.execute(_HOLDERS).fetchall()
        members = {pid: (number, name) for kind, number, pid, name, _ in rows if kind == _MEMBER}
        leading = {pid for kind, _, pid, *_ in rows if kind == _LEAD}
        leader = next((number for pid, (number, _) in members.items() if pid in leading), 0)
        if not leader and self._ask(f"pg_try_advisory_lock({_LEAD}, 0)"):
            leader = ID
        remembered = self.view.names if time.monotonic() < self._remembered_until else {}
        new = frozenset(number for _, number, *_, is_new in rows if is_new)
        return View(remembered | dict(members.values()), leader, new)

    def _enter(self) -> None:
        from psycopg.errors import LockNotAvailable

        self._connection = own_connection(self._name)
        self._connection.execute(f"SET lock_timeout = '{_LONGEST_WAIT}'")
        try:
            self._ask(f"pg_advisory_lock{'' if self._alone else '_shared'}({IN_USE})")
        except LockNotAvailable:
            raise ConflictError(
                "Another daemon, or a restore, is using the database of EMERGE_DATABASE_URL. "
                "Daemons can share it only if every one has EMERGE_REDIS_URL too."
            ) from None
        self._ask(f"pg_advisory_lock({_MEMBER}, {ID})")
        if self.view.names:
            self._remembered_until = time.monotonic() + _GRACE_S

    def _ask(self, call: str) -> object:
        return self._connection.execute(f"SELECT {call}").fetchone()[0]

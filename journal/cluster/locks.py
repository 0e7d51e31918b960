"""A lock that one thread of one daemon holds."""

import contextlib
import threading
import zlib
from typing import Any

from django.db import OperationalError, connection

from journal.cluster import membership
from journal.cluster.roster import own_connection

_NAMED = int.from_bytes(b"emrk")


class Lock:
    """Re-entrant. Take it before a database transaction, never inside one."""

    def __init__(self, name: str) -> None:
        self._name, self._key = name, f"{_NAMED}, {zlib.crc32(name.encode()) >> 1}"
        self._here = threading.RLock()
        self._depth = 0
        self._connection: Any = None

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()

    def acquire(self, blocking: bool = True) -> bool:
        if not self._here.acquire(blocking):
            return False
        taken = False
        try:
            taken = bool(self._depth or not membership.joined or self._take(blocking))
        finally:
            if taken:
                self._depth += 1
            else:
                self._here.release()
        return taken

    def release(self) -> None:
        self._depth -= 1
        try:
            if self._connection and not self._depth:
                # A lost connection has given the lock up already.
                with contextlib.suppress(OperationalError):
                    self._ask("pg_advisory_unlock")
        finally:
            self._here.release()

    def is_held_here(self) -> bool:
        return self._depth > 0

    def _take(self, blocking: bool) -> bool:
        function = "pg_advisory_lock" if blocking else "pg_try_advisory_lock"
        if self._connection:
            with contextlib.suppress(OperationalError):
                return self._ask(function) is not False
        self._connection = own_connection(f"emerge: {self._name}")
        return self._ask(function) is not False

    def _ask(self, function: str) -> object:
        try:
            with connection.wrap_database_errors:
                return self._connection.execute(f"SELECT {function}({self._key})").fetchone()[0]
        except OperationalError:
            self._connection.close()
            self._connection = None
            raise

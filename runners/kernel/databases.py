"""What SQLite connections change, and whether they commit it.

SQLite raises no audit event for a statement, so each connection gets an authorizer.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable
from typing import Any

ACTING_PRAGMAS = {"OPTIMIZE", "WAL_CHECKPOINT", "INCREMENTAL_VACUUM"}
# These take a value, and either only report or last no longer than the connection.
HARMLESS_PRAGMAS = {
    *("TABLE_INFO", "TABLE_XINFO", "TABLE_LIST", "INDEX_INFO", "INDEX_XINFO", "INDEX_LIST"),
    *("FOREIGN_KEY_LIST", "FOREIGN_KEY_CHECK", "INTEGRITY_CHECK", "QUICK_CHECK", "FOREIGN_KEYS"),
    *("BUSY_TIMEOUT", "QUERY_ONLY", "CACHE_SIZE", "TEMP_STORE", "MMAP_SIZE", "SYNCHRONOUS"),
    *("CASE_SENSITIVE_LIKE", "READ_UNCOMMITTED", "THREADS"),
}
# What became of changes that were not committed.
OPEN, LOST = "open", "lost"

_CHANGED = "it changed a SQLite database"
_DML = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_READING = {
    *(sqlite3.SQLITE_READ, sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION),
    *(sqlite3.SQLITE_RECURSIVE, sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH),
}
_BOUNDARIES = {sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT}
_Plain = sqlite3.Connection


class Databases:
    def __init__(self, note: Callable[[str], None]) -> None:
        self.note = note
        # Of the connections that have written.
        self.accounts: set[_Account] = set()
        self._opening = threading.local()
        connect, connection_class = sqlite3.connect, _watched_class(self, self._opening)

        @functools.wraps(connect)
        def watched(*args: Any, **kwargs: Any) -> Any:
            # The sixth argument is the factory.
            if len(args) < 6:
                kwargs.setdefault("factory", connection_class)
            self._opening.watched = True
            try:
                connection = connect(*args, **kwargs)
            finally:
                self._opening.watched = False
            if not isinstance(connection, connection_class):
                self.opened()
            return connection

        for module in (sqlite3, sqlite3.dbapi2):
            vars(module).update(connect=watched, Connection=connection_class)

    def opened(self) -> None:
        if not getattr(self._opening, "watched", False):
            self.note("it opened a SQLite connection that cannot be watched")

    def settle(self) -> str:
        """Note what cached statements changed, and say what became of uncommitted changes."""
        if not self.accounts:
            return ""
        if any(account.still_open() for account in list(self.accounts)):
            # A dropped connection refers to itself, and holds its locks until it is collected.
            gc.collect()
        accounts = list(self.accounts)
        left_open = [account for account in accounts if account.still_open()]
        self.accounts -= {account for account in accounts if account.ended}
        return LOST if any(account.lost for account in accounts) else OPEN if left_open else ""


class _Account:
    """One connection's changes. It must not keep the connection alive."""

    def __init__(self, databases: Databases, connection: sqlite3.Connection, path: Any) -> None:
        self._databases, self._connection = databases, weakref.ref(connection)
        name = os.fsdecode(path)
        self.in_memory = name in ("", ":memory:") or (
            name.startswith("file:") and (name.startswith("file::memory:") or "mode=memory" in name)
        )
        self.own_authorizer: Callable[..., int] | None = None
        self.ended = self.lost = False
        # Whether the transaction has prepared a change, and the latest DML was for a file.
        self._pending = self._rows_last = False
        # A cached statement is not authorized again, so changed rows are counted too.
        self._rows_noted = self._rows_at_begin = 0

    def authorize(self, action: int, *about: Any) -> int:
        if action in _BOUNDARIES:
            self._boundary(ends=action == sqlite3.SQLITE_TRANSACTION and about[0] != "BEGIN")
        elif action not in _READING:
            self._statement(action, *about[:3])
        return self.own_authorizer(action, *about) if self.own_authorizer else sqlite3.SQLITE_OK

    def _boundary(self, *, ends: bool) -> None:
        connection = self._connection()
        if ends:
            # Its owner may commit as both are being collected.
            self._pending = self.lost = False
        elif connection and not connection.in_transaction:
            self._rows_at_begin = connection.total_changes

    def _statement(self, action: int, name: Any, value: Any, database: Any) -> None:
        if action == sqlite3.SQLITE_PRAGMA:
            name, database = name.upper(), database or "main"
            if name not in ACTING_PRAGMAS and (value is None or name in HARMLESS_PRAGMAS):
                return
        elif action == sqlite3.SQLITE_ALTER_TABLE:
            database = name
        elif action == sqlite3.SQLITE_UPDATE and name == "sqlite_master":
            # Opening a virtual table, such as json_each, reports this.
            return
        lasts = database != "temp" and not (self.in_memory and database == "main")
        of_rows = action in _DML and not name.startswith("sqlite_")
        if of_rows:
            self._rows_last = lasts
        if lasts:
            # Python begins a transaction for DML only after it has prepared the statement.
            self.wrote(begins=of_rows)

    def wrote(self, *, begins: bool = False) -> None:
        self._databases.note(_CHANGED)
        self._databases.accounts.add(self)
        if connection := self._connection():
            begins = begins and connection.isolation_level is not None
            self._pending = self._pending or begins or connection.in_transaction

    def still_open(self) -> bool:
        connection = self._connection()
        self.ended = self.ended or connection is None
        return connection is not None and not self.ended and self.uncommitted(connection)

    def uncommitted(self, connection: sqlite3.Connection) -> bool:
        try:
            rows, in_transaction = connection.total_changes, connection.in_transaction
        except sqlite3.ProgrammingError:
            return False
        if rows != self._rows_noted and self in self._databases.accounts:
            self._databases.note(_CHANGED)
        self._rows_noted = rows
        if not in_transaction:
            self._pending, self._rows_at_begin = False, rows
        return self._pending or (self._rows_last and rows != self._rows_at_begin)


def _watched_class(databases: Databases, opening: threading.local) -> type[sqlite3.Connection]:
    class Connection(_Plain):
        def __init__(self, database: Any, *args: Any, **kwargs: Any) -> None:
            opening.watched = True
            try:
                super().__init__(database, *args, **kwargs)
            finally:
                opening.watched = False
            self.__account = _Account(databases, self, database)
            super().set_authorizer(self.__account.authorize)

        def set_authorizer(self, authorizer_callback: Any) -> None:
            self.__account.own_authorizer = authorizer_callback
            super().set_authorizer(self.__account.authorize)

        def backup(self, target: Any, **options: Any) -> None:
            if not (isinstance(target, Connection) and target.__account.in_memory):
                databases.note(_CHANGED)
            super().backup(target, **options)

        if hasattr(_Plain, "blobopen"):

            def blobopen(self, *args: Any, **options: Any) -> Any:
                if not options.get("readonly") and not self.__account.in_memory:
                    self.__account.wrote()
                return super().blobopen(*args, **options)

        def close(self) -> None:
            uncommitted = self.__account.uncommitted(self)
            super().close()
            self.__end(uncommitted)

        def __del__(self) -> None:
            # One that could not be opened has no account.
            with contextlib.suppress(AttributeError):
                self.__end(self.__account.uncommitted(self))
            # From Python 3.12 on, this is what closes it.
            if finalize := getattr(super(), "__del__", None):
                finalize()

        def __end(self, uncommitted: bool) -> None:
            self.__account.ended = True
            self.__account.lost = self.__account.lost or uncommitted

    Connection.__module__, Connection.__qualname__ = "sqlite3", "Connection"
    return Connection

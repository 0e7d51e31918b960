"""Noticing the changes that code really makes, wherever the lines that make them live."""

from __future__ import annotations

import functools
import os
import sqlite3
import sys
from typing import Any

from .failures import printable

_FILE_EVENTS = {
    *("os.remove", "os.rename", "os.rmdir", "os.mkdir", "os.link", "os.symlink"),
    *("os.chmod", "os.chown", "os.truncate", "os.utime"),
}
_EVENTS = {
    *_FILE_EVENTS,
    "open",
    "subprocess.Popen",
    "os.system",
    "os.posix_spawn",
    "http.client.send",
    "smtplib.send",
}
_CHANGING_METHODS = (b"POST ", b"PUT ", b"PATCH ", b"DELETE ")
_CHANGING_SQL = {sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE}
_MOST_PROGRAMS = 2000


class Watch:
    """A second line behind reading the code, which cannot see into imported modules."""

    def __init__(self) -> None:
        # How many changes and programs there have been in all.
        self.effects = 0
        self._change = ""
        self._programs: dict[tuple[str, ...], None] = {}
        sys.addaudithook(self._audit)
        self._watch_sqlite()

    def take(self) -> dict[str, Any]:
        """What was seen since the last time. Whether a program is read-only is not judged here."""
        seen = {"change": self._change, "programs": list(self._programs)}
        self._change, self._programs = "", {}
        return seen

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event not in _EVENTS:
            return
        if event == "open" or event in _FILE_EVENTS:
            path = arguments[0]
            if isinstance(path, int):
                return
            writing = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if writing and str(path) != os.devnull and "__pycache__" not in str(path):
                self._note("it changed a file")
        elif event == "http.client.send":
            if isinstance(arguments[1], bytes) and arguments[1].startswith(_CHANGING_METHODS):
                self._note("it sent an HTTP request other than GET")
        elif event == "smtplib.send":
            self._note("it sent mail")
        elif len(self._programs) >= _MOST_PROGRAMS:
            self._note(f"it started over {_MOST_PROGRAMS} programs")
        else:
            self.effects += 1
            argv = ["sh", "-c", arguments[0]] if event == "os.system" else arguments[1]
            self._programs[tuple(printable(os.fsdecode(word)) for word in argv)] = None

    def _note(self, change: str) -> None:
        self.effects += 1
        self._change = self._change or change

    def _watch_sqlite(self) -> None:
        """SQLite raises no audit event for a statement, so each connection gets an authorizer."""
        connect = sqlite3.connect

        def authorize(
            action: int, table: str | None, column: object, database: object, *_: object
        ) -> int:
            # Opening a virtual table, such as json_each, reports an update of the schema table.
            incidental = action == sqlite3.SQLITE_UPDATE and table == "sqlite_master"
            if action in _CHANGING_SQL and database != "temp" and not incidental:
                self._note("it changed a SQLite database")
            return sqlite3.SQLITE_OK

        @functools.wraps(connect)
        def watched(database: Any, *args: Any, **kwargs: Any) -> Any:
            connection = connect(database, *args, **kwargs)
            if database not in ("", ":memory:"):
                connection.set_authorizer(authorize)
            return connection

        for module in (sqlite3, sqlite3.dbapi2):
            vars(module)["connect"] = watched

"""Reading a whole database as of one moment, while daemons go on writing to it.

The database itself names its tables and columns, so any release can read any other's. Values come
as SQLite stores them, whichever database they are from.
"""

import math
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC
from typing import Any

from django.db import Error, connection

from emerge_site.data import damage, storage
from emerge_site.home import Home
from journal.errors import EmergeError

Rows = Sequence[Sequence[Any]]
Conversions = dict[str, Callable[[Any], Any]]

_AT_A_TIME = 200
_DJANGOS = ("django_content_type", "django_migrations", "django_session")
# A restore writes the first itself. The second would sign in browsers that have since signed out.
# The daemon fills the search index when it starts.
_NOT_SAVED = ("django_migrations", "django_session", "connectors_search")

# By a column's declared type, for what JSON cannot hold as it is.
_STORABLE: Conversions = {
    "blob": bytes.hex,
    "bytea": bytes.hex,
    "real": lambda number: number if math.isfinite(number) else str(number),
    "double precision": lambda number: number if math.isfinite(number) else str(number),
    "boolean": int,
    "uuid": lambda value: value.hex,
    "timestamp with time zone": lambda moment: str(moment.astimezone(UTC).replace(tzinfo=None)),
}


def converted(rows: Rows, types: Sequence[str], conversions: Conversions) -> Rows:
    steps = [(index, conversions[name]) for index, name in enumerate(types) if name in conversions]
    if not steps:
        return rows
    changed = [list(row) for row in rows]
    for index, convert in steps:
        for row in changed:
            if row[index] is not None:
                row[index] = convert(row[index])
    return changed


def quoted(*names: str) -> str:
    return ", ".join('"' + name.replace('"', '""') + '"' for name in names)


class Tables(ABC):
    """Emerge's tables, through a driver's own connection."""

    _DIRECTLY = ""

    def __init__(self, raw: Any) -> None:
        self.raw = raw

    def migrations(self) -> list[str]:
        if "django_migrations" not in self._every_name():
            return []
        applied = self.raw.execute("SELECT app, name FROM django_migrations ORDER BY id")
        return [f"{app}.{name}" for app, name in applied]

    def names(self) -> list[str]:
        starts = tuple({f"{name.partition('.')[0]}_" for name in self.migrations()})
        return sorted(n for n in self._every_name() if n.startswith(starts) or n in _DJANGOS)

    def saved_names(self) -> list[str]:
        return [name for name in self.names() if not name.startswith(_NOT_SAVED)]

    def rows(self, table: str) -> Iterator[Rows]:
        columns = self.columns(table)
        with closing(self._cursor()) as cursor:
            cursor.execute(f"SELECT {quoted(*columns)} FROM {quoted(table)} {self._DIRECTLY}")
            while rows := cursor.fetchmany(_AT_A_TIME):
                yield converted(rows, list(columns.values()), _STORABLE)

    @abstractmethod
    def columns(self, table: str) -> dict[str, str]:
        """Each one's declared type, in lower case."""

    @abstractmethod
    def last_ids(self) -> dict[str, int]:
        """The highest that each table has given out, to a row that may be gone."""

    @abstractmethod
    def _every_name(self) -> list[str]: ...

    @abstractmethod
    def _cursor(self) -> Any: ...


class SQLiteTables(Tables):
    # An index may be the part that is damaged.
    _DIRECTLY = "NOT INDEXED"

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.raw.execute("SELECT name, lower(type) FROM pragma_table_info(?)", [table]))

    def last_ids(self) -> dict[str, int]:
        if "sqlite_sequence" not in self._every_name():
            return {}
        return dict(self.raw.execute("SELECT name, seq FROM sqlite_sequence"))

    def _every_name(self) -> list[str]:
        found = self.raw.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage")
        return [name for (name,) in found]

    def _cursor(self) -> Any:
        return self.raw.cursor()


class PostgreSQLTables(Tables):
    def columns(self, table: str) -> dict[str, str]:
        found = self.raw.execute(
            "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute "
            "WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            [quoted(table)],
        )
        return dict(found.fetchall())

    def last_ids(self) -> dict[str, int]:
        ask = "SELECT COALESCE(pg_sequence_last_value(pg_get_serial_sequence(%s, 'id')), 0)"
        return {
            table: self.raw.execute(ask, [quoted(table)]).fetchone()[0]
            for table in self.saved_names()
            if "id" in self.columns(table)
        }

    def _every_name(self) -> list[str]:
        found = self.raw.execute(
            "SELECT tablename::text FROM pg_tables WHERE schemaname = current_schema()"
        )
        return [name for (name,) in found]

    def _cursor(self) -> Any:
        return self.raw.cursor(name="emerge_backup")


def in_use() -> Tables:
    """Through this thread's Django connection, and in its transaction."""
    connection.ensure_connection()
    kind = SQLiteTables if connection.vendor == "sqlite" else PostgreSQLTables
    return kind(connection.connection)


@contextmanager
def frozen(home: Home) -> Iterator[Tables]:
    """On a connection of its own, since a transaction of Django's would keep every writer out."""
    if connection.vendor == "sqlite":
        with closing(damage.read_only(home.database)) as file:
            file.execute("BEGIN")
            # A transaction's first read fixes what it sees.
            file.execute("SELECT COUNT(*) FROM sqlite_master").fetchall()
            yield SQLiteTables(file)
        return
    with closing(connection.get_new_connection(connection.get_connection_params())) as server:
        tables = PostgreSQLTables(server)
        names = tables.names()
        server.execute("SET idle_in_transaction_session_timeout = 0; SET statement_timeout = 0")
        server.execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        if names:
            # A table that a migration rewrote meanwhile would look empty.
            server.execute(f"LOCK TABLE {quoted(*names)} IN ACCESS SHARE MODE")
        server.execute("SELECT 1")
        yield tables


def errors() -> tuple[type[Exception], ...]:
    """What Django, or a driver used without it, raises about a database."""
    driver: Any = connection
    return Error, sqlite3.Error, driver.Database.Error


def explained(home: Home, error: Exception) -> EmergeError:
    if damage.is_damage(error):
        return damage.DamagedError(home, f"the file is damaged ({error})")
    advice = (
        "Check that the disk has room, and that the file is yours to read and write."
        if connection.vendor == "sqlite"
        else "Check EMERGE_DATABASE_URL, and that the server is up."
    )
    cause = " ".join(str(error).split()).rstrip(".?")
    return EmergeError(f"{storage.name_of(home)} cannot be used: {cause}. {advice}")

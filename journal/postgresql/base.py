"""PostgreSQL, held to what the rest of Emerge relies on SQLite for.

One writer at a time: a transaction sees no other's changes come in, and ids are committed in
order, so a reader of the event log can resume by id. And values come back as they were stored.
"""

import json
import re
from collections.abc import Callable
from typing import Any

import psycopg
from django.db import transaction
from django.db.backends.postgresql import base, operations, schema
from psycopg.abc import Buffer
from psycopg.types.string import StrDumperUnknown, TextLoader

_WRITERS_TURN = int.from_bytes(b"emerge:w")
_WRITE = re.compile(r"\s*(INSERT|UPDATE|DELETE)\b")
# All but the first free the locks of a daemon that froze in its turn, or whose machine has gone.
_PATIENCE = """
SET lock_timeout = '20s'; SET idle_in_transaction_session_timeout = '60s';
SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3
"""

# PostgreSQL's text cannot hold NUL. U+FFFF is no character, so it serves as the escape.
_ESCAPES = {"\0": "\uffff0", "\uffff": "\uffff1"}
_ORIGINALS = {escape: original for original, escape in _ESCAPES.items()}
_TO_ESCAPE, _ESCAPED = re.compile("|".join(_ESCAPES)), re.compile("|".join(_ORIGINALS))


class _TextIn(StrDumperUnknown):
    def dump(self, obj: str) -> Buffer | None:
        return super().dump(_TO_ESCAPE.sub(lambda found: _ESCAPES[found[0]], obj))


class _TextOut(TextLoader):
    def load(self, data: Buffer) -> str:
        return _ESCAPED.sub(lambda found: _ORIGINALS[found[0]], str(data, "utf-8"))


class DatabaseOperations(operations.DatabaseOperations):
    def adapt_json_value(self, value: Any, encoder: type[json.JSONEncoder] | None) -> str:
        return json.dumps(value, cls=encoder)


class SchemaEditor(schema.DatabaseSchemaEditor):
    def column_sql(self, *args: Any, **kwargs: Any) -> Any:
        """Text sorts by code point, whatever the server's locale."""
        sql, params = super().column_sql(*args, **kwargs)
        return sql and re.sub(r"^text\b", 'text COLLATE "C"', sql), params


class DatabaseWrapper(base.DatabaseWrapper):
    SchemaEditorClass = SchemaEditor
    ops_class = DatabaseOperations
    # jsonb would sort an object's keys, which are a row's columns, and refuse some strings. So
    # no query can look inside a JSONField.
    data_types = {
        **base.DatabaseWrapper.data_types,
        **dict.fromkeys(["CharField", "TextField", "JSONField"], "text"),
        **dict.fromkeys(["IntegerField", "PositiveIntegerField"], "bigint"),
    }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.execute_wrappers.append(self._in_turn)

    def get_new_connection(self, conn_params: dict[str, Any]) -> "psycopg.Connection[Any]":
        made: psycopg.Connection[Any] = super().get_new_connection(
            {**conn_params, "client_encoding": "UTF8", "autocommit": True}
        )
        made.adapters.register_dumper(str, _TextIn)
        made.adapters.register_loader("text", _TextOut)
        made.execute(_PATIENCE)
        return made

    def ensure_connection(self) -> None:
        """Threads keep their connections, so one that the server has closed is replaced."""
        if self.connection and self.autocommit and not self.in_atomic_block:
            try:
                # The first read gets the server's farewell, and the second the end of the stream.
                self.connection.pgconn.consume_input()
                self.connection.pgconn.consume_input()
            except psycopg.OperationalError:
                self.close()
        super().ensure_connection()

    def _start_transaction_under_autocommit(self) -> None:
        try:
            with self.wrap_database_errors:
                self.connection.execute(f"BEGIN; SELECT pg_advisory_xact_lock({_WRITERS_TURN})")
        except BaseException:
            self.close()
            raise

    def _in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        if self.in_atomic_block or not _WRITE.match(str(sql)):
            return execute(sql, *rest)
        with transaction.atomic(self.alias):
            return execute(sql, *rest)

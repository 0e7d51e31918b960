"""OpenCode's four stores, each read as messages with parts."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from memory.logs import files
from memory.logs.fields import record_of, records_in, text_of
from memory.logs.files import Record
from memory.logs.records import Skipped


class Session(NamedTuple):
    id: str
    is_child: bool = False
    created: object = None
    folder: str = ""


class Message(NamedTuple):
    session: Session
    id: str
    role: object
    created: object
    # Read only when asked for, and before the next message.
    parts: Iterable[Record]


def in_files(log: Path, skipped: Skipped) -> Iterator[Message]:
    """The log is the file that describes a session."""
    if not (info := files.document(log, skipped)):
        return
    folder = text_of(info.get("directory"))
    session = Session(log.stem, bool(info.get("parentID")), _created(info), folder)
    messages, parts = _folders(log)
    # An id begins with the time, so the order of names is nearly that of the conversation.
    for path in files.entries(messages, skipped, ".json"):
        if data := files.document(path, skipped):
            own = _documents(parts / path.stem, skipped)
            yield Message(session, path.stem, data.get("role"), _created(data), own)


def files_of_session(log: Path) -> Iterator[Path]:
    messages, parts = _folders(log)
    yield log
    for message in files.entries(messages, Skipped(), ".json"):
        yield message
        yield from files.entries(parts / message.stem, Skipped(), ".json")


def _folders(log: Path) -> tuple[Path, Path]:
    """Those of a session's messages, and of their parts."""
    if log.parent.name == "info":
        return log.parents[1] / "message" / log.stem, log.parents[1] / "part" / log.stem
    return log.parents[2] / "message" / log.stem, log.parents[2] / "part"


def _documents(folder: Path, skipped: Skipped) -> Iterator[Record]:
    for path in files.entries(folder, skipped, ".json"):
        yield files.document(path, skipped)


def _created(record: Record) -> object:
    return record_of(record.get("time")).get("created")


def journal_of(database: Path) -> Path:
    return Path(f"{os.path.realpath(database)}-wal")


def in_database(path: Path, skipped: Skipped) -> Iterator[Message]:
    try:
        files.check_regular(path)
        # Even a reader would make a journal and leave it. With none, the file holds everything.
        mode = "mode=ro" if journal_of(path).exists() else "immutable=1"
        with closing(sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True)) as connection:
            yield from _Database(path, connection, skipped).messages()
    except (OSError, sqlite3.Error) as error:
        skipped.note(path, error)


class _Database:
    def __init__(self, path: Path, connection: sqlite3.Connection, skipped: Skipped) -> None:
        self.path, self.query, self.skipped = path, connection.execute, skipped
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.row_factory = sqlite3.Row
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, files.LONGEST_LINE)
        self.query("BEGIN")
        self.tables = {row["name"] for row in self.query("SELECT name FROM sqlite_master")}
        self.sessions = {
            session.id: session
            for table in ("session", "session_v2")
            if table in self.tables
            for session in (_session(dict(row)) for row in self.query(f"SELECT * FROM {table}"))
        }

    def messages(self) -> Iterator[Message]:
        """Only row numbers are sorted, so that no tool's output is held."""
        if {"message", "part"} <= self.tables:
            yield from self._with_parts()
        if "session_message" not in self.tables:
            return
        for row in self.query(
            "SELECT rowid AS number, id, session_id, type, time_created FROM session_message"
            " ORDER BY session_id, seq"
        ):
            yield self._message(row, row["type"], {}, self._content(row["number"], row["type"]))

    def _with_parts(self) -> Iterator[Message]:
        migrated = "SELECT id FROM session_message" if "session_message" in self.tables else ""
        rows = self.query(
            "SELECT m.rowid AS number, m.id, m.session_id, m.time_created, p.rowid AS part"
            f" FROM message m JOIN part p ON p.message_id = m.id WHERE m.id NOT IN ({migrated})"
            " ORDER BY m.session_id, m.time_created, m.id, p.id"
        )
        for number, group in groupby(rows, itemgetter("number")):
            own, data = [*group], self._data("message", number)
            parts = (self._data("part", row["part"]) for row in own)
            yield self._message(own[0], data.get("role"), data, parts)

    def _message(
        self, row: sqlite3.Row, role: object, data: Record, parts: Iterable[Record]
    ) -> Message:
        name = text_of(row["session_id"])
        created = _created(data) or row["time_created"]
        session = self.sessions.get(name) or Session(name)
        return Message(session, text_of(row["id"]), role, created, parts)

    def _content(self, number: int, role: object) -> Iterator[Record]:
        data = self._data("session_message", number)
        yield from [data | {"type": "text"}] if role == "user" else records_in(data.get("content"))

    def _data(self, table: str, number: int) -> Record:
        try:
            row = self.query(
                f"SELECT CAST(data AS BLOB) FROM {table} WHERE rowid = ?", [number]
            ).fetchone()
        except sqlite3.DataError:
            self.skipped.long_lines += 1
        except sqlite3.Error as error:
            self.skipped.note(self.path, error)
        else:
            return files.parsed(row[0] or b"", self.skipped) if row else {}
        return {}


def _session(row: Record) -> Session:
    name, folder = text_of(row.get("id")), text_of(row.get("directory"))
    return Session(name, bool(row.get("parent_id")), row.get("time_created"), folder)

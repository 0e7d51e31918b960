import json
import sqlite3
from contextlib import closing

import pytest

from memory.logs.files import LONGEST_LINE

ROOT, BEGUN = ".local/share/opencode", 1775570400000
NEWEST = """
PRAGMA journal_mode=WAL;
CREATE TABLE session_v2 (id TEXT PRIMARY KEY, parent_id, directory, time_created);
CREATE TABLE session_message (id TEXT PRIMARY KEY, session_id, type, seq, time_created, data);
INSERT INTO session_v2 VALUES ('ses', NULL, '/work', 1775570400000), ('sub', 'ses', '/work', 0);
"""


@pytest.fixture
def database(logs):
    (logs.home / ROOT).mkdir(parents=True)
    path = logs.home / ROOT / "opencode-beta.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(NEWEST)
        yield connection


def add(database, seq, kind, data, session="ses", at=BEGUN, name=None):
    data = data if isinstance(data, bytes) else json.dumps(data)
    row = [name or f"msg_{9 - seq}", session, kind, seq, at, data]
    database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT))", row)


def add_oldest(logs, name, role, *parts, session="ses", **info):
    store = f"{ROOT}/project/work/storage/session"
    if not (logs.home / store / f"info/{session}.json").exists():
        logs.write(f"{store}/info/{session}.json", {"time": {"created": BEGUN}} | info)
    logs.write(f"{store}/message/{session}/{name}.json", {"role": role, "time": {"created": BEGUN}})
    for number, part in enumerate(parts):
        logs.write(f"{store}/part/{session}/{name}/prt_{number}.json", part)


def test_the_newest_generation_is_read_while_opencode_is_writing(logs, database):
    failed = {"status": "completed", "input": {"command": "x"}, "metadata": {"exit": 1}}
    add(database, 0, "user", {"text": "copied by a fork"}, at=BEGUN - 1)
    add(database, 2, "user", {"text": "second"})
    add(database, 1, "user", {"text": "first"})
    add(database, 3, "assistant", {"content": [{"type": "tool", "name": "bash", "state": failed}]})
    for seq, kind in enumerate(["synthetic", "system", "skill", "shell", "compaction"], 4):
        add(database, seq, kind, {"text": kind})
    add(database, 9, "user", {"text": "a task"}, session="sub")
    database.execute("BEGIN IMMEDIATE")
    add(database, 10, "user", {"text": "not committed"})

    assert logs.texts() == ["first", "second"]
    assert logs.tools() == [("bash", {"command": "x"}, False)]


def test_a_closed_database_is_left_with_no_journal(logs, database):
    add(database, 1, "user", {"text": "first"})
    database.close()
    moved = (logs.home / ROOT / "opencode-beta.db").rename(logs.home / ROOT / "my #1?.sqlite")

    assert logs.texts(OPENCODE_DB=moved.name) == ["first"]
    assert [*moved.parent.iterdir()] == [moved]


def test_the_oldest_generation_is_read_and_a_newer_copy_wins(logs, database):
    def text(words, **flags):
        return {"type": "text", "text": words} | flags

    tool = {"type": "tool", "tool": "read", "state": {"status": "completed", "input": {}}}
    add_oldest(logs, "msg_a", "user", text("stale"))
    add_oldest(logs, "msg_b", "user", text("only here"), text("x", ignored=True))
    add_oldest(logs, "msg_c", "assistant", text("Sure."), tool)
    add_oldest(logs, "msg_d", "user", text("a task"), session="sub", parentID="ses")
    add_oldest(logs, "msg_e", "user", text("later found to be synthetic"))
    add(database, 1, "user", {"text": "migrated"}, name="msg_a")
    add(database, 2, "user", {"text": "x", "synthetic": True}, name="msg_e")

    assert logs.texts() == ["migrated", "only here"]
    assert logs.tools() == [("read", {}, True)]


def test_a_corrupt_database_and_bad_rows_lose_no_neighbour(logs, database):
    logs.write(f"{ROOT}/opencode.db", b"SQLite format 3\0" + b"\xff" * 5000)
    add(database, 1, "user", b'{"text": ')
    add(database, 2, "user", {"text": "x" * LONGEST_LINE})
    add(database, 3, "user", b'{"text": "caf\xe9"}')

    assert logs.texts() == ["caf\ufffd"]
    assert "Skipped 1 broken line, 1 over-long line, 1 unreadable log." in logs.remarks

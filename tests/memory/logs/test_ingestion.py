"""Ingestion, on a real daemon."""

import os
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from memory import marks
from memory.logs.places import HOSTS
from tests.daemon import Daemon, wait_until
from tests.memory.logs.homes import DAY, Logs, as_line, meta, turn, user
from tests.memory.logs.test_copilot import event, old_session


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """Of its own, since `again` and the counts concern a whole daemon."""
    with Daemon(tmp_path_factory.mktemp("reader")) as daemon:
        yield daemon


@pytest.fixture
def session():
    return str(uuid.uuid4())


def ingest(daemon, logs, **more):
    reply = daemon.http.post("/api/logs/ingest", json={"home": str(logs.home)} | more)
    assert reply.status_code == 200, reply.text
    return reply.json()


def held(daemon, session, column="text"):
    query = f"SELECT {column} FROM memory_message WHERE session = ? ORDER BY id"
    return [value for (value,) in daemon.sql(query, session)]


def test_the_command_stores_what_the_listing_shows_and_reads_it_only_once(reader, logs):
    for host in HOSTS:
        logs.add_sample(host)
    ask = {"EMERGE_HOME": reader.home, "CODEX_HOME": logs.home / "moved"}
    (logs.home / ".codex").rename(ask["CODEX_HOME"])

    assert "Stored 20 new messages. Found 16 logs: 16 read" in logs.run("ingest", **ask)
    second = logs.json("ingest", **ask)

    assert (second["new_messages"], second["logs_read"], second["logs_unchanged"]) == (0, 0, 16)
    listed = [marks.mark_of(*message.values()) for message in logs.json("messages", **ask)]
    assert set(listed) <= {mark for (mark,) in reader.sql("SELECT mark FROM memory_message")}
    status = logs.json("status", **ask)
    assert {"host": "opencode", "messages": 4, "sessions": 3} in status["held"]
    assert (status["running"], status["last"] | {"ok": True}) == (False, second)
    assert "16 unchanged" in logs.run("status", **ask)


def test_a_grown_log_adds_only_what_is_new_and_a_half_line_comes_later(reader, logs, session):
    line = as_line(user("third"))
    logs.claude(session, user("yes"), user("yes"), line[:50])
    first = ingest(reader, logs)
    logs.claude(session, line[50:], user("yes"))
    second = ingest(reader, logs)

    assert [(r["new_messages"], r["broken_lines"]) for r in (first, second)] == [(2, 1), (2, 0)]
    assert held(reader, session) == ["yes", "yes", "third", "yes"]


def test_an_unchanged_log_is_not_opened(reader, logs, session):
    log = logs.claude(session, user("one"))
    ingest(reader, logs)
    before = log.stat()
    log.write_bytes(as_line(user("two")))
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert ingest(reader, logs)["logs_unchanged"] == 1
    assert held(reader, session) == ["one"]


def test_messages_outlive_their_log_and_a_later_fork_repeats_none(reader, logs, session):
    shared, job = user("shared"), turn(str(uuid.uuid4()), "by a program")
    originals = [logs.claude(session, shared), logs.codex("j", meta("j", source="exec"), *job)]
    ingest(reader, logs)
    for log in originals:
        log.unlink()
    logs.claude(f"fork-{session}", shared, user("own"))
    logs.codex("k", meta("k", forked_from_id="j"), *job)

    assert ingest(reader, logs)["new_messages"] == 1
    assert (held(reader, session), held(reader, f"fork-{session}")) == (["shared"], ["own"])


def test_a_prompt_whose_event_is_written_later_is_stored_once(reader, logs, session):
    *begun, event = turn("1", "go")
    for records in ([meta(session), *begun], [event]):
        logs.codex(session, *records)
        ingest(reader, logs)

    assert held(reader, session) == ["go"]


def test_a_session_that_copilot_migrates_later_is_stored_once(reader, logs, session):
    old_session(logs, session, timeline=[{"type": "user", "text": "yes"}])
    ingest(reader, logs)
    events = [event("user.message", content="yes") for _ in range(2)]
    logs.write(f".copilot/session-state/{session}/events.jsonl", *events)
    ingest(reader, logs)

    assert held(reader, session) == ["yes", "yes"]


def test_what_was_forgotten_stays_out_until_everything_is_read_again(reader, logs, session):
    by_key, by_mark = user("by key"), user("by mark")
    logs.claude(session, by_key)
    ingest(reader, logs)
    for name in (*held(reader, session, "key"), marks.mark_of("claude", session, DAY, "by mark")):
        reader.sql("INSERT INTO memory_forgotten (name) VALUES (?)", name)
    reader.sql("DELETE FROM memory_message WHERE session = ?", session)
    logs.claude(session, by_mark)
    logs.claude(f"fork-{session}", by_key, by_mark, user("own"))

    assert ingest(reader, logs)["new_messages"] == 1
    assert ingest(reader, logs, again=True)["new_messages"] == 2
    assert held(reader, session) == ["by key", "by mark"]


def test_a_message_has_its_project_and_the_audit_has_no_text(reader, logs, session, tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "shop/src").mkdir()
    logs.claude(session, user("mail ann@example.com", cwd=str(tmp_path / "shop/src")))
    ingest(reader, logs)

    assert held(reader, session) == ["mail [REDACTED:email]"]
    assert held(reader, session, "project") == [str(tmp_path / "shop")]
    event = reader.http.get("/api/audit", params={"kind": "logs_ingested"}).json()["events"][0]
    assert event["data"]["new_messages"] == 1
    assert all(isinstance(value, int) for value in event["data"].values())


def test_an_unreadable_log_is_named_each_time(reader, logs, session):
    fifo = logs.claude(session, user("kept")).with_name("fifo.jsonl")
    os.mkfifo(fifo)

    for _ in range(2):
        unreadable = ingest(reader, logs)["unreadable"]
        assert unreadable == [{"path": str(fifo), "cause": "Not a regular file"}]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"home": "relative"}, "home"),
        ({"home": "/no/such/home"}, "/no/such/home is not a folder"),
        ({"environment": {"PATH": "/bin"}}, "only CLAUDE_CONFIG_DIR"),
        ({"environment": {"CODEX_HOME": "here"}}, "a full path for CODEX_HOME"),
    ],
)
def test_a_wrong_request_is_refused_by_name(reader, body, cause):
    reply = reader.http.post("/api/logs/ingest", json=body)

    assert reply.status_code == 400
    assert cause in reply.json()["error"]


@pytest.mark.parametrize("end", [Daemon.kill, Daemon.stop])
def test_an_ingestion_cut_short_is_not_left_running_and_the_next_finishes_it(start_daemon, end):
    logs = Logs(daemon := start_daemon())
    for session in range(150):
        logs.claude(session, *(user(f"message {number}") for number in range(20)))
    assert daemon.http.get("/api/logs").json()["held"] == []

    def post():
        return daemon.http.post("/api/logs/ingest", json={}).json()

    with ThreadPoolExecutor() as pool:
        pool.submit(post)
        wait_until(lambda: daemon.http.get("/api/logs").json()["done"])
        assert not end(daemon)
        status = daemon.start().http.get("/api/logs").json()
        replies = [future.result() for future in [pool.submit(post) for _ in range(2)]]

    assert not status["running"]
    assert sorted(r["new_messages"] for r in replies) == [0, 3000 - status["held"][0]["messages"]]

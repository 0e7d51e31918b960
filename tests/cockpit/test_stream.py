import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import psutil
import pytest

from tests.cockpit.seeding import seed, set_thresholds
from tests.daemon import PATIENCE_S, Daemon


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    """These tests count events, so they share a daemon with no others."""
    with Daemon(tmp_path_factory.mktemp("streams")) as private:
        yield private


def events_of(response):
    for line in response.iter_lines():
        if line.startswith("data: "):
            yield json.loads(line.removeprefix("data: "))


def last_event_id(daemon):
    return daemon.http.get("/api/status").json()["last_event_id"]


def read_until(connection, mark):
    received = b""
    while mark not in received:
        received += (chunk := connection.recv(4096))
        assert chunk, received


def test_a_new_stream_starts_with_what_happens_next(daemon):
    set_thresholds(daemon, window_size=21)

    with daemon.http.stream("GET", "/api/events") as stream:
        set_thresholds(daemon, window_size=22)
        event = next(events_of(stream))

    assert stream.headers["content-type"] == "text/event-stream"
    assert (event["kind"], event["actor"]) == ("thresholds_changed", "api")
    assert event["data"] == {"changes": {"window_size": 22}}


def test_last_event_id_wins_over_the_address(daemon):
    set_thresholds(daemon, window_size=23)
    seen = last_event_id(daemon)
    set_thresholds(daemon, window_size=24)

    headers = {"Last-Event-ID": str(seen)}
    with daemon.http.stream("GET", "/api/events?after=0", headers=headers) as stream:
        assert next(events_of(stream))["id"] == seen + 1


def test_a_backlog_and_concurrent_writers_arrive_once_each_in_order(daemon):
    start = last_event_id(daemon)
    seed(daemon, "with transaction.atomic(): [events.record('old') for _ in range(1200)]")

    with ThreadPoolExecutor(4) as writers:
        writes = writers.map(lambda n: set_thresholds(daemon, window_size=n), range(1, 41))
        with daemon.http.stream("GET", f"/api/events?after={start}") as stream:
            ids = [event["id"] for event in islice(events_of(stream), 1240)]
        list(writes)

    assert ids == list(range(start + 1, start + 1241))


def test_a_position_beyond_the_log_hides_no_new_event(daemon):
    with daemon.http.stream("GET", "/api/events?after=999999999") as stream:
        set_thresholds(daemon, window_size=25)
        assert next(events_of(stream))["id"] == last_event_id(daemon)


@pytest.mark.parametrize("after", ["-1", "soon", "9" * 40])
def test_a_bad_position_is_refused(daemon, after):
    response = daemon.http.get("/api/events", params={"after": after})

    assert response.status_code == 400
    assert "`after`" in response.json()["error"]


def test_a_quiet_stream_has_heartbeats_and_ends_with_a_place_to_resume_from(start_daemon):
    daemon = start_daemon(EMERGE_STREAM_LIFETIME_S=0.3)
    set_thresholds(daemon, window_size=26)

    whole = daemon.http.get("/api/events").text

    assert f"id: {last_event_id(daemon)}\n" in whole
    assert ": heartbeat\n" in whole


def test_a_thousand_open_streams_leave_other_requests_answered(daemon):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    request = (
        "GET /api/events HTTP/1.1\r\nHost: localhost\r\n"
        f"Authorization: Bearer {daemon.token}\r\n\r\n"
    )

    with ExitStack() as stack:
        streams = []
        for _ in range(1000):
            stream = socket.create_connection(("127.0.0.1", daemon.port), PATIENCE_S)
            streams.append(stack.enter_context(stream))
            stream.sendall(request.encode())
        for stream in streams:
            read_until(stream, b"retry:")

        assert daemon.http.get("/api/policy").status_code == 200
        assert psutil.Process(daemon.pid).num_threads() < 100
        set_thresholds(daemon, window_size=27)
        for stream in streams:
            read_until(stream, b'"window_size": 27')

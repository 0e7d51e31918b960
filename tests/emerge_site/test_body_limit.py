import socket

import psutil
import pytest

from tests.daemon import PATIENCE_S

LIMIT = 16 * 2**20


def test_a_body_at_the_limit_is_taken_and_one_byte_more_is_not(daemon):
    body = b'{"policy": {}}'.ljust(LIMIT)
    assert daemon.http.post("/api/settings", content=body).status_code == 200

    refused = daemon.http.post("/mcp", content=body + b" ")

    assert refused.status_code == 413
    assert str(LIMIT) in refused.json()["error"]
    assert "EMERGE_MAX_REQUEST_BYTES" in refused.json()["error"]
    assert daemon.http.get("/health").status_code == 200


@pytest.mark.parametrize("headers", [{}, {"Content-Length": str(100 * 2**20)}])
def test_a_huge_body_is_never_held_in_memory(daemon, headers):
    process = psutil.Process(daemon.pid)
    before = process.memory_info().rss

    response = daemon.http.post("/mcp", content=iter([b"x" * 2**20] * 100), headers=headers)

    assert response.status_code == 413
    assert process.memory_info().rss - before < 2 * LIMIT


def test_a_client_that_asks_first_is_refused_before_it_sends(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port), PATIENCE_S) as connection:
        connection.sendall(
            b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            b"Content-Length: %d\r\n\r\n" % (LIMIT + 1)
        )

        assert connection.recv(4096).startswith(b"HTTP/1.1 413")

import asyncio
import socket
from unittest.mock import AsyncMock

import httpx2
import pytest

from emerge_site.access import AccessControl
from tests.daemon import PATIENCE_S
from tests.emerge_site.people import csrf_token

GUARDED = [
    ("POST", "/mcp"),
    ("POST", "/mcp/"),
    ("GET", "/api/policy"),
    ("GET", "/api/events"),
    ("GET", "/api/openapi.json"),
    ("GET", "/api/sse/status"),
    ("GET", "/api/users"),
    ("POST", "/api/settings"),
    ("POST", "/api/sign-in-link"),
]


@pytest.fixture
def stranger(daemon):
    with httpx2.Client(base_url=daemon.url, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture
def signed_in(daemon, stranger):
    stranger.get(new_link(daemon))
    return stranger


def new_link(daemon):
    return daemon.http.post("/api/sign-in-link").json()["link"]


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer"}, {"Authorization": b"Bearer \xe9"}]
)
def test_without_the_token_a_caller_is_told_how_to_send_it(stranger, headers):
    for method, path in GUARDED:
        response = stranger.request(method, path, headers=headers)

        assert response.status_code == 401, path
        assert "Authorization: Bearer" in response.json()["error"]


@pytest.mark.parametrize("path", ["/health", "/sign-in", "/static/cockpit/cockpit.css"])
def test_health_sign_in_and_static_files_are_open(stranger, path):
    assert stranger.get(path).status_code == 200


def test_a_page_leads_a_stranger_to_sign_in(stranger):
    assert stranger.get("/").headers["location"] == "/sign-in"
    assert stranger.get("/", headers={"HX-Request": "true"}).headers["hx-redirect"] == "/sign-in"


def test_an_open_path_does_not_lead_to_a_guarded_one(stranger):
    prefixed = stranger.get("/static/api/policy", headers={"Daphne-Root-Path": "/static"})

    assert prefixed.status_code == 404
    assert stranger.get("/static/%2e%2e/api/policy").status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "elsewhere.example"},
        {"Host": "localhost.elsewhere.example"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "http://localhost"},
    ],
)
def test_a_foreign_host_or_origin_is_refused_even_with_the_token(daemon, headers):
    for method, path in [*GUARDED, ("GET", "/health")]:
        response = daemon.http.request(method, path, headers=headers)

        assert response.status_code == 403, path
        assert next(iter(headers)) in response.json()["error"]


def test_a_name_can_be_allowed(start_daemon):
    daemon = start_daemon(EMERGE_ALLOWED_HOSTS="emerge.example, other.example")
    headers = {"Host": "other.example", "Origin": "https://other.example"}

    assert daemon.http.get("/api/status", headers=headers).status_code == 200


def test_a_link_signs_in_once(daemon, stranger):
    link = new_link(daemon)

    assert "HttpOnly" in stranger.get(link).headers["set-cookie"]
    assert stranger.get("/").status_code == 200

    stranger.cookies.clear()
    assert "used already" in stranger.get(link).text
    assert stranger.get("/").status_code == 302


def test_an_altered_cookie_is_no_sign_in(signed_in):
    name, value = min(signed_in.cookies.items())

    assert signed_in.get("/", headers={"Cookie": f"{name}=x{value}"}).status_code == 302


@pytest.mark.parametrize("path", ["/mcp", "/mcp/", "/api/sign-in-link", "/api/users"])
def test_a_cookie_opens_neither_mcp_nor_more_ways_in(daemon, signed_in, path):
    assert signed_in.post(path, headers={"Origin": daemon.url}).status_code == 401


def test_a_cookie_writes_only_from_our_own_pages(daemon, signed_in):
    def status(**headers):
        return signed_in.post("/api/settings", json={"policy": {}}, headers=headers).status_code

    signed_in.headers["X-CSRFToken"] = csrf_token(signed_in.get("/"))

    assert (status(), status(Origin="null"), status(Origin=daemon.url)) == (403, 403, 200)


def test_pages_allow_no_inline_code_and_no_framing(signed_in):
    policy = signed_in.get("/").headers["content-security-policy"]

    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_a_websocket_from_a_foreign_page_is_refused(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port), PATIENCE_S) as connection:
        connection.sendall(
            f"GET /api/live HTTP/1.1\r\nHost: 127.0.0.1:{daemon.port}\r\nOrigin: null\r\n"
            "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
        )

        assert connection.recv(4096).startswith(b"HTTP/1.1 403")


@pytest.mark.parametrize(
    ("token", "origin", "reached"),
    [(True, "http://localhost", True), (True, "null", False), (False, "http://localhost", False)],
)
def test_a_websocket_route_is_reached_only_with_the_token_and_our_origin(
    settings, token, origin, reached
):
    headers = {b"host": b"localhost", b"origin": origin.encode()}
    if token:
        headers[b"authorization"] = f"Bearer {settings.EMERGE_TOKEN}".encode()
    scope = {"type": "websocket", "path": "/ws", "server": ["::1", 80], "headers": headers.items()}
    route = AsyncMock()

    asyncio.run(AccessControl(route)(scope, AsyncMock(), AsyncMock()))

    assert route.called is reached


def test_the_token_is_judged_without_the_database_even_beside_a_cookie(settings):
    """pytest-django refuses every query of a test that has not asked for the database."""
    headers = {
        b"host": b"localhost",
        b"authorization": f"Bearer {settings.EMERGE_TOKEN}".encode(),
        b"cookie": f"{settings.SESSION_COOKIE_NAME}={'a' * 32}".encode(),
    }
    scope = {"type": "http", "path": "/mcp", "server": ["::1", 80], "headers": headers.items()}
    route = AsyncMock()

    asyncio.run(AccessControl(route)(scope, AsyncMock(), AsyncMock()))

    assert route.called

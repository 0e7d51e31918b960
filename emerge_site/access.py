"""Access control, around the whole router: Django's middleware never sees MCP or a stream."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.http import parse_cookie
from django.http.request import split_domain_port, validate_host

from emerge_site import credentials

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Any, Any, Any], Awaitable[None]]

_LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]
_OPEN_PATHS = ("/health", credentials.SIGN_IN_PATH)
# A browser's cookie must neither run code over MCP nor let more browsers in.
_TOKEN_ONLY_PREFIXES = ("/mcp", "/api/sign-in-link")

# A response that sets one of these itself keeps its own value.
_DEFAULT_HEADERS = {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; frame-src 'self'; form-action 'self'; base-uri 'none'; "
        b"frame-ancestors 'none'"
    ),
    b"x-content-type-options": b"nosniff",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"same-origin",
    b"cache-control": b"no-store",
}


@dataclass(frozen=True)
class Refusal:
    status: int
    error: str
    headers: dict[bytes, bytes] = field(default_factory=dict)


class AccessControl:
    def __init__(self, application: Application) -> None:
        self._application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        # Daphne takes root_path from a request header, and routers cut it off the path that was
        # judged here, which would turn /static/api/policy into /api/policy.
        scope = {**scope, "root_path": ""}
        refusal = _judge(scope)
        if refusal is None:
            await self._application(scope, receive, _with_default_headers(send))
        elif scope["type"] == "websocket":
            await receive()
            await send({"type": "websocket.close"})
        else:
            await _refuse(refusal, _with_default_headers(send))


def _judge(scope: Message) -> Refusal | None:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    return _foreign(scope, headers) or _unauthorised(scope, headers)


def _foreign(scope: Message, headers: dict[str, str]) -> Refusal | None:
    host = headers.get("host", "").lower()
    local_address = scope["server"][0]
    ours = [*_LOOPBACK, local_address, f"[{local_address}]", *settings.EMERGE_ALLOWED_HOSTS]
    if not validate_host(split_domain_port(host)[0], ours):
        return Refusal(
            403,
            f"The Host {host!r} is not this daemon's. Use its address, or add the name to "
            "EMERGE_ALLOWED_HOSTS.",
        )
    origin = headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        return Refusal(
            403,
            f"The Origin {origin!r} is not this daemon's. Only its own pages, and programs that "
            "send no Origin, may call it.",
        )
    return None


def _unauthorised(scope: Message, headers: dict[str, str]) -> Refusal | None:
    path: str = scope["path"]
    if scope["type"] == "http" and (path in _OPEN_PATHS or path.startswith(settings.STATIC_URL)):
        return None
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        if credentials.is_token(token.strip()):
            return None
        return _token_needed("The bearer token is not this daemon's.")
    if path.startswith(_TOKEN_ONLY_PREFIXES):
        return _token_needed("This needs the daemon's token.")

    reads = scope.get("method") in ("GET", "HEAD")
    if credentials.is_signed_in(parse_cookie(headers.get("cookie", ""))):
        # A browser names the Origin of every write and WebSocket, and by now it can only be ours.
        if reads or "origin" in headers:
            return None
        return Refusal(
            403, "A change made with a browser's cookie needs an Origin header. Send the token."
        )
    if path.startswith("/api/") or not reads:
        return _token_needed("This needs the daemon's token, or a signed-in browser.")
    sign_in = credentials.SIGN_IN_PATH.encode()
    if "hx-request" in headers:
        return Refusal(401, "Run `emerge open` to sign in.", {b"hx-redirect": sign_in})
    return Refusal(302, "Run `emerge open` to sign in.", {b"location": sign_in})


def _token_needed(cause: str) -> Refusal:
    fix = (
        "Send `Authorization: Bearer <token>`, with the text of the file `token` in EMERGE_HOME "
        "(by default ~/.emerge/token)."
    )
    return Refusal(401, f"{cause} {fix}", {b"www-authenticate": b'Bearer realm="Emerge"'})


async def _refuse(refusal: Refusal, send: Send) -> None:
    body = json.dumps({"ok": False, "error": refusal.error}).encode()
    headers = [(b"content-type", b"application/json"), *refusal.headers.items()]
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": body})


def _with_default_headers(send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = list(message.get("headers", ()))
            given = {name.lower() for name, _ in headers}
            headers += [header for header in _DEFAULT_HEADERS.items() if header[0] not in given]
            message = {**message, "headers": headers}
        await send(message)

    return send_with_headers

"""Access control, around the whole router: Django's middleware never sees MCP or a stream."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from django.conf import settings
from django.db import OperationalError
from django.http import parse_cookie
from django.http.request import split_domain_port, validate_host

from cockpit.people import RUNNER_KEY, SCOPE_KEY, STRANGER, TOKEN_HOLDER, Person
from cockpit.runner_routes import threads
from emerge_site import browsers, credentials
from runners import fleet

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Any, Any, Any], Awaitable[None]]

_LOOPBACK = ["localhost", "127.0.0.1", "[::1]"]
_OPEN_PATHS = ("/health", credentials.SIGN_IN_PATH)
# A browser's cookie must neither run code over MCP nor let more browsers in.
_TOKEN_ONLY_PREFIXES = ("/mcp", "/api/hook", "/api/sign-in-link", "/api/users")
# These take an enrolment code too, so their views decide.
INSTALL_PREFIXES = ("/runner/enrol", "/runner-install.", "/runner-dist/")
RUNNER_PREFIX = "/runner/"
# The one change that is open to those who may only look.
_SIGN_OUT_PATH = "/sign-out"
_API_DOCS_PATH = "/api/docs"
# A monitor that was sent on to the sign-in page would take its 200 for good health.
_NOT_PAGES = ("/api/", "/health/", "/metrics")
_BEARER_WANTED = {b"www-authenticate": b'Bearer realm="Emerge"'}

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
        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope["headers"]}
        try:
            verdict = _foreign(scope, headers) or await _admit(scope, headers)
        except OperationalError:
            # The cause may name the database's host, and this caller is not known yet.
            verdict = Refusal(503, "Emerge's database cannot be used now. Try again later.")
        send = _with_default_headers(send)
        if isinstance(verdict, Person):
            scope[SCOPE_KEY] = verdict
            # A TLS proxy is in front. Django's CSRF check and its cookies have to know.
            if headers.get("origin", "").startswith("https:") and scope["type"] == "http":
                scope["scheme"] = "https"
            if verdict not in (TOKEN_HOLDER, STRANGER):
                send = _while_signed_in(_session_key(headers), send)
            await self._application(scope, receive, send)
        elif scope["type"] == "websocket":
            await receive()
            await send({"type": "websocket.close"})
        else:
            await _refuse(verdict, send)


def _foreign(scope: Message, headers: dict[str, str]) -> Refusal | None:
    host = headers.get("host", "").lower()
    local_address = scope["server"][0]
    ours = [*_LOOPBACK, local_address, f"[{local_address}]", *settings.EMERGE_ALLOWED_HOSTS]
    ours += filter(None, [split_domain_port(urlsplit(settings.EMERGE_PUBLIC_URL).netloc)[0]])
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


async def _admit(scope: Message, headers: dict[str, str]) -> Person | Refusal:
    path: str = scope["path"]
    if scope["type"] == "http" and (path in _OPEN_PATHS or path.startswith(settings.STATIC_URL)):
        return STRANGER
    scheme, _, token = headers.get("authorization", "").partition(" ")
    if scope["type"] == "http" and path.startswith(INSTALL_PREFIXES):
        return TOKEN_HOLDER if credentials.is_token(token.strip()) else STRANGER
    if path.startswith(RUNNER_PREFIX):
        return await _admit_runner(scope, token.strip() if scheme.lower() == "bearer" else "")
    if scheme.lower() == "bearer":
        if credentials.is_token(token.strip()):
            return TOKEN_HOLDER
        return _token_needed("The bearer token is not this daemon's.")
    if path.startswith(_TOKEN_ONLY_PREFIXES):
        return _token_needed("This needs the daemon's token.")

    person = await browsers.person_with(_session_key(headers))
    if person == STRANGER:
        return _sign_in_needed(scope, headers)
    if scope.get("method") in ("GET", "HEAD"):
        return person
    # A browser names the Origin of every write and WebSocket, and by now it can only be ours.
    if "origin" not in headers:
        return Refusal(
            403, "A change made with a browser's cookie needs an Origin header. Send the token."
        )
    # Our WebSockets only tell; they take no commands.
    if person.may_change or scope["type"] == "websocket" or path == _SIGN_OUT_PATH:
        return person
    return Refusal(
        403, f"{person.name} can look, but not change or run anything. Ask someone who is staff."
    )


async def _admit_runner(scope: Message, token: str) -> Person | Refusal:
    if runner := fleet.known_holder_of(token) or await threads.run(fleet.holder_of, token):
        scope[RUNNER_KEY] = runner
        return STRANGER
    if await threads.run(fleet.was_revoked, token):
        return Refusal(410, "This runner was revoked. Add it again from the cockpit's Monitors.")
    return Refusal(
        401,
        "This needs a runner's token, and that is none of this daemon's. Add the machine from the "
        "cockpit's Monitors, or with `emerge runner-install-url`.",
        _BEARER_WANTED,
    )


def _session_key(headers: dict[str, str]) -> str:
    return parse_cookie(headers.get("cookie", "")).get(settings.SESSION_COOKIE_NAME, "")


def _sign_in_needed(scope: Message, headers: dict[str, str]) -> Refusal:
    path: str = scope["path"]
    error = "Sign in first, with your password or `emerge open`."
    if "hx-request" in headers:
        try:
            page = urlsplit(headers.get("hx-current-url", ""))
        except ValueError:
            page = urlsplit("")
        return Refusal(401, error, {b"hx-redirect": _sign_in_then(page.path, page.query)})
    if path == _SIGN_OUT_PATH:
        return Refusal(302, error, {b"location": _sign_in_then("", "")})
    is_page = path == _API_DOCS_PATH or not path.startswith(_NOT_PAGES)
    if is_page and scope.get("method") in ("GET", "HEAD"):
        query = scope["query_string"].decode("latin-1")
        return Refusal(302, error, {b"location": _sign_in_then(quote(path), query)})
    return _token_needed("This needs the daemon's token, or a signed-in browser.")


def _sign_in_then(path: str, query: str) -> bytes:
    wanted = f"{path}?{query}" if query else path
    onward = "" if wanted in ("", "/") else f"?{urlencode({'next': wanted}, safe='/')}"
    return f"{credentials.SIGN_IN_PATH}{onward}".encode()


def _while_signed_in(session_key: str, send: Send) -> Send:
    """End a socket or an event stream rather than tell it anything after its session has ended."""
    is_stream = ended = False

    async def send_if_signed_in(message: Message) -> None:
        nonlocal is_stream, ended
        if ended:
            return
        ending: Message | None = None
        if message["type"] == "http.response.start":
            is_stream = any(v.startswith(b"text/event-stream") for _, v in message["headers"])
        elif message["type"] == "websocket.send":
            ending = {"type": "websocket.close"}
        elif is_stream:
            ending = {"type": "http.response.body", "body": b""}
        if ending and await browsers.person_with(session_key) == STRANGER:
            ended, message = True, ending
        await send(message)

    return send_if_signed_in


def _token_needed(cause: str) -> Refusal:
    fix = (
        "Send `Authorization: Bearer <token>`, with the text of the file `token` in EMERGE_HOME "
        "(by default ~/.emerge/token)."
    )
    return Refusal(401, f"{cause} {fix}", _BEARER_WANTED)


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

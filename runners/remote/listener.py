"""Direct mode: the routes of a runner that is called, all but /health behind its token."""

from __future__ import annotations

import hmac
import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qs, urlsplit

from ..kernel.child import Message
from . import event_form
from .client import RefusedError
from .direct_calls import Execs, Polls
from .home import RunnerError
from .protocol import COMMAND_PATH, LARGEST_DELIVERY, POLL_PATH

if TYPE_CHECKING:
    from .service import Service

_LARGEST_BODY = 16 * 2**20
_IDLE_S = 120


class Listener(ThreadingHTTPServer):
    # On Windows this would let a second program take the same port.
    allow_reuse_address = sys.platform != "win32"
    request_queue_size = 128

    def __init__(self, service: Service) -> None:
        self.service, self._started = service, time.monotonic()
        polls = Polls(service)
        self.routes: dict[tuple[str, str], Callable[[Message], Message | bytes | str]] = {
            ("GET", "/health"): self._health,
            ("GET", "/status"): self._status,
            ("GET", "/logs"): self._logs,
            ("POST", "/run"): Execs(service).run,
            ("POST", "/operator-event"): self._operator_event,
            ("POST", POLL_PATH): polls.poll,
            ("POST", COMMAND_PATH): polls.command,
        }
        host, _, port = service.config.listen.rpartition(":")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host.strip("[]") or "127.0.0.1", int(port)), _Handler)
        except (OSError, ValueError, OverflowError) as error:
            raise RunnerError(
                f"The runner cannot listen on {service.config.listen}: {error}."
            ) from None

    def server_bind(self) -> None:
        """HTTPServer's own looks the host's name up, which can take many seconds."""
        TCPServer.server_bind(self)

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, args=[_IDLE_S], daemon=True).start()

    def _health(self, given: Message) -> Message:
        uptime_s = int(time.monotonic() - self._started)
        return {"service": "emerge-remote-runner", "status": "ready", "uptime_s": uptime_s}

    def _status(self, given: Message) -> Message:
        waiting = {kind: len(outbox) for kind, outbox in self.service.outboxes.items()}
        own = {"pid": os.getpid(), "root": str(self.service.home.path), "outbox": waiting}
        return {**self._health(given), **self.service.description(), **own}

    def _logs(self, given: Message) -> str:
        lines = given.get("n", "100")
        if not (lines.isascii() and lines.isdigit() and len(lines) < 10):
            raise RunnerError("`n` must be a number of lines.")
        return self.service.log_tail(int(lines))

    def _operator_event(self, event: Message) -> Message:
        event_form.check(event)
        self.service.emit(event)
        return {}


class _Handler(BaseHTTPRequestHandler):
    server: Listener
    protocol_version = "HTTP/1.1"
    timeout = _IDLE_S
    disable_nagle_algorithm = True
    # Headers and body leave in one packet.
    wbufsize = -1

    def do_GET(self) -> None:
        status, kind = HTTPStatus.OK.value, "application/json"
        try:
            reply = self._answer()
        except RunnerError as error:
            status = error.status if isinstance(error, RefusedError) else HTTPStatus.BAD_REQUEST
            # The body may not have been read.
            reply, self.close_connection = {"ok": False, "error": str(error)}, True
        if isinstance(reply, str):
            reply, kind = reply.encode(), "text/plain; charset=utf-8"
        elif isinstance(reply, dict):
            reply = json.dumps({"ok": True, **reply}).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(reply)))
        self.send_header("Connection", "close" if self.close_connection else "keep-alive")
        self.end_headers()
        self.wfile.write(reply)

    do_POST = do_GET

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            # A result that it had asked for is still in the outbox.
            return

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each poll would drown the log."""

    def _answer(self) -> Message | bytes | str:
        url = urlsplit(self.path)
        if url.path != "/health":
            self._check_token()
        route = self.server.routes.get((self.command, url.path))
        if route is None:
            known = ", ".join(" ".join(pair) for pair in self.server.routes)
            raise RefusedError(HTTPStatus.NOT_FOUND, f"There is no such route. There are: {known}.")
        if self.command == "GET":
            return route({name: values[-1] for name, values in parse_qs(url.query).items()})
        return route(self._body(LARGEST_DELIVERY if url.path == COMMAND_PATH else _LARGEST_BODY))

    def _check_token(self) -> None:
        given = self.headers.get("Authorization", "").partition(" ")[2].strip()
        if not hmac.compare_digest(given.encode(), self.server.service.config.token.encode()):
            raise RefusedError(
                HTTPStatus.UNAUTHORIZED,
                "That is not this runner's token. It is `token` in the runner's "
                "runner-config.json, and goes in `Authorization: Bearer <token>`. A daemon takes "
                "it from EMERGE_RUNNER_TOKEN or runner-map.json.",
            )

    def _body(self, limit: int) -> Message:
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit() and len(length) < 20):
            raise RefusedError(HTTPStatus.LENGTH_REQUIRED, "Send a Content-Length.")
        if int(length) > limit:
            raise RefusedError(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The body is over {limit} bytes."
            )
        try:
            body = json.loads(self.rfile.read(int(length)))
        except (ValueError, RecursionError) as error:
            raise RunnerError(f"The body is not valid JSON: {error}.") from None
        if not isinstance(body, dict):
            raise RunnerError("The body must be a JSON object.")
        return body

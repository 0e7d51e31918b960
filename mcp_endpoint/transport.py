"""The ASGI application behind /mcp."""

import asyncio
import contextvars
import functools
import json
from http import HTTPStatus
from typing import Any

from django.conf import settings
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json

from journal import json_limits
from mcp_endpoint.server import server


class _Endpoint:
    """Daphne sends no lifespan events, so the first request starts the manager's task."""

    def __init__(self) -> None:
        self.manager = StreamableHTTPSessionManager(
            server,
            stateless=True,
            json_response=True,
            max_request_body_size=settings.EMERGE_MAX_REQUEST_BYTES,
        )
        self.ready = asyncio.Event()
        self._owner = asyncio.create_task(self._own(), context=contextvars.Context())

    async def _own(self) -> None:
        async with self.manager.run():
            self.ready.set()
            await asyncio.Future()


_endpoint = functools.cache(_Endpoint)


class _Exchange:
    """One request. To a body that is not JSON the SDK says only "Parse error"; this says why."""

    def __init__(self, receive: Any, send: Any) -> None:
        self._receive, self._send = receive, send
        self._body: list[bytes] = []
        self._explained = False

    async def receive(self) -> Any:
        message = await self._receive()
        self._body.append(message.get("body", b""))
        return message

    async def send(self, message: Any) -> None:
        refused = message.get("status") == HTTPStatus.BAD_REQUEST
        if refused and self._body and (reply := self._parse_error()):
            self._explained = True
            headers = [(b"content-type", b"application/json")]
            await self._send({**message, "headers": headers})
            await self._send({"type": "http.response.body", "body": reply})
        elif not self._explained:
            await self._send(message)

    def _parse_error(self) -> bytes:
        body = b"".join(self._body)
        try:
            from_json(body)
        except ValueError as cause:
            text = f"The body is not valid JSON: {cause}. Send one JSON-RPC message in UTF-8."
            if str(cause).startswith("recursion limit"):
                text = f"The body is not read: {cause}. {json_limits.TOO_DEEP}"
            error = {"code": types.PARSE_ERROR, "message": text}
            return json.dumps({"jsonrpc": "2.0", "id": _id_in(body), "error": error}).encode()
        return b""


def _id_in(body: bytes) -> int | str | None:
    """Python's parser takes half of a surrogate pair, and the client waits for this id."""
    try:
        found = json.loads(body)["id"]
    except (ValueError, RecursionError, LookupError, TypeError):
        return None
    return found if isinstance(found, int | str) else None


async def application(scope: Any, receive: Any, send: Any) -> None:
    endpoint = _endpoint()
    await endpoint.ready.wait()
    if scope["method"] == "POST":
        exchange = _Exchange(receive, send)
        receive, send = exchange.receive, exchange.send
    await endpoint.manager.handle_request(scope, receive, send)

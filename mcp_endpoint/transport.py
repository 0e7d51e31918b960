"""The ASGI application behind /mcp."""

import asyncio
import contextvars
import functools
from typing import Any

from django.conf import settings
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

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


async def application(scope: Any, receive: Any, send: Any) -> None:
    endpoint = _endpoint()
    await endpoint.ready.wait()
    await endpoint.manager.handle_request(scope, receive, send)

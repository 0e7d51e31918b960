"""Every route, behind access control. Import this once Django is set up."""

from typing import Any

from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import ProtocolTypeRouter, URLRouter
from django.core.handlers.asgi import ASGIHandler
from django.urls import re_path

from cockpit.live import LiveSocket
from cockpit.runner_routes import posts, streams
from cockpit.stream import EventStream, StatusStream
from emerge_site.access import AccessControl
from emerge_site.monitoring.traffic import Timed
from mcp_endpoint import transport


class NoSuchSocket(AsyncWebsocketConsumer):
    async def connect(self) -> None:
        await self.close()


def _router(routes: dict[str, Any]) -> URLRouter:
    """Django's `re_path` is typed for views, though Channels gives it ASGI applications."""
    patterns: list[Any] = [re_path(pattern, target) for pattern, target in routes.items()]
    return URLRouter(patterns)


_HTTP = {
    r"^mcp/?$": transport.application,
    r"^api/events$": EventStream.as_asgi(),
    r"^api/sse/status$": StatusStream.as_asgi(),
    r"^runner/result$": posts.results,
    r"^runner/event$": posts.events,
    r"^runner/online$": posts.online,
    r"^runner/sse$": streams.events,
    r"": ASGIHandler(),
}
_WEBSOCKET = {
    r"^api/live$": LiveSocket.as_asgi(),
    r"^runner/ws$": streams.socket,
    r"": NoSuchSocket.as_asgi(),
}

application = Timed(
    AccessControl(ProtocolTypeRouter({"http": _router(_HTTP), "websocket": _router(_WEBSOCKET)}))
)

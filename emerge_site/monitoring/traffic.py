"""Timing each HTTP request, also those that are refused or that Django never sees."""

import re
from time import perf_counter

from emerge_site.access import Application, Message, Receive, Send
from journal.timings import Timings

_ROUTE = re.compile(
    r"/(?:(?P<mcp>mcp/?$)|(?P<hook>api/hook$)|(?P<stream>api/events$|api/sse/|runner/sse$)"
    r"|(?P<api>api/)|(?P<runner>runner[/-])|(?P<static>static/)"
    r"|(?P<health>health(?:/deep)?$)|(?P<metrics>metrics$))"
)

requests = Timings()


class Timed:
    """A request is timed up to its reply's first byte, since a stream goes on for minutes."""

    def __init__(self, application: Application) -> None:
        self._application = application

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._application(scope, receive, send)
            return
        began, answered = perf_counter(), False

        def note(status: int) -> None:
            nonlocal answered
            answered, known = True, _ROUTE.match(scope["path"])
            route = (known and known.lastgroup) or "page"
            requests.note(route, str(status), perf_counter() - began)

        async def send_and_note(message: Message) -> None:
            if message["type"] == "http.response.start":
                note(message["status"])
            await send(message)

        try:
            await self._application(scope, receive, send_and_note)
        except Exception:
            if not answered:
                note(500)
            raise

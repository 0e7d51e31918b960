"""Daphne, with HTTPS beside HTTP, a reason when it cannot listen, and a clean stop."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from daphne import http_protocol
from daphne.endpoints import build_endpoint_description_strings
from daphne.server import Server, twisted_loop
from twisted.internet import reactor
from twisted.internet.defer import Deferred
from twisted.internet.endpoints import SSL4ServerEndpoint

from emerge_site.body_limit import LimitedRequest
from emerge_site.tls import Tls
from journal.errors import EmergeError

# How long a stop waits for replies that are still being worked on.
_GRACE_S = 3.0
_TICK_S = 0.05
_BACKLOG = 1024

Socket = tuple[str, int]


class DaemonServer(Server):
    """Calls `on_bound` and `on_stopping` off the event loop, and `on_serving` on it.

    With `tls`, HTTPS is served at `bind`, and plain HTTP only on loopback. `on_serving` gets the
    plain socket and then, if there is one, the other.
    """

    def __init__(
        self,
        application: Callable[[Any, Any, Any], Awaitable[None]],
        *,
        bind: str,
        port: int,
        tls: Tls | None,
        handle_signals: bool,
        on_bound: Callable[[], None],
        on_serving: Callable[[list[Socket]], None],
        on_stopping: Callable[[], None],
    ) -> None:
        plain_bind = "127.0.0.1" if tls else bind
        (endpoint,) = build_endpoint_description_strings(host=plain_bind, port=port)
        super().__init__(
            application,
            endpoints=[f"{endpoint}:backlog={_BACKLOG}"],
            signal_handlers=handle_signals,
            request_buffer_size=2**16,
            ready_callable=self._ready,
            server_name="emerge",
        )
        self._bind, self._tls = bind, tls
        self._wanted = f"{plain_bind}:{port}"
        self._choice = "--port or --bind (EMERGE_PORT, EMERGE_DAEMON_BIND)"
        self._ports: list[Any] = []
        self._on_bound, self._on_serving, self._on_stopping = on_bound, on_serving, on_stopping
        self._listen_failure = ""

    def run(self) -> None:
        # Daphne's factory looks this name up for each connection, and offers no other way in.
        http_protocol.WebRequest = LimitedRequest
        super().run()
        if self._listen_failure:
            raise EmergeError(
                f"Emerge cannot listen on {self._wanted}: {self._listen_failure}. Choose another "
                f"address with {self._choice}."
            )

    def listen_success(self, port: Any) -> None:
        super().listen_success(port)
        self._ports.append(port)
        if self._tls and len(self._ports) == 1:
            self._listen_securely(self._tls)

    def listen_error(self, failure: Any) -> None:
        cause = getattr(failure.value, "socketError", failure.value)
        self._listen_failure = getattr(cause, "strerror", None) or str(cause)
        self.stop()

    def kill_all_applications(self) -> Deferred[None]:
        """Replaces Daphne's, which breaks off at a connection with a half-received request."""
        return Deferred.fromFuture(twisted_loop.create_task(self._wind_down()))

    def _listen_securely(self, tls: Tls) -> None:
        self._wanted = f"{self._bind}:{tls.port}"
        self._choice = "--tls-port or --bind (EMERGE_TLS_PORT, EMERGE_DAEMON_BIND)"
        # Daphne offers HTTP/2 wherever h2 is installed, and the body limit knows only HTTP/1.
        self.http_factory.acceptableProtocols = lambda: [b"http/1.1"]
        # In spite of its name, it takes an IPv6 address too.
        untyped: Any = SSL4ServerEndpoint
        endpoint = untyped(reactor, tls.port, tls, _BACKLOG, self._bind)
        endpoint.listen(self.http_factory).addCallbacks(self.listen_success, self.listen_error)

    def _ready(self) -> None:
        self._on_bound()
        # By the time the loop runs, the signal handlers are in place.
        twisted_loop.call_soon(self._on_serving, self.listening_addresses)

    async def _wind_down(self) -> None:
        for port in self._ports:
            port.stopListening()
        # A thread of its own, because calls in flight may have taken all of the loop's.
        with ThreadPoolExecutor(1) as thread:
            await twisted_loop.run_in_executor(thread, self._on_stopping)
        deadline = twisted_loop.time() + _GRACE_S
        while self._owes_a_reply() and twisted_loop.time() < deadline:
            await asyncio.sleep(_TICK_S)
        # One more turn of the loop puts the last replies on the wire.
        await asyncio.sleep(_TICK_S)
        running = [task for details in self.connections.values() if (task := _task_of(details))]
        for task in running:
            task.cancel()
        if running:
            await asyncio.wait(running, timeout=_GRACE_S)

    def _owes_a_reply(self) -> bool:
        return any(
            isinstance(request, LimitedRequest) and not request.startedWriting
            for request, details in self.connections.items()
            if _task_of(details) and "disconnected" not in details
        )


def _task_of(connection: dict[str, Any]) -> asyncio.Task[None] | None:
    task: asyncio.Task[None] | None = connection.get("application_instance")
    return task if task and not task.done() else None

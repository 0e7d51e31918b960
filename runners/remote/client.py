"""Calling the daemon. http.client follows neither proxy variables nor redirects."""

from __future__ import annotations

import contextlib
import io
import json
import select
import socket
import ssl
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from .home import RunnerError

JSON = {"Content-Type": "application/json"}
_SMALL = 2**16


class UnreachableError(RunnerError):
    """No answer came, so it is worth trying again."""


class RefusedError(RunnerError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Daemon:
    """One connection that is kept open, for one thread."""

    def __init__(self, url: str, token: str, certificate: str = "", timeout_s: float = 60) -> None:
        self.url, self._token = url, token
        try:
            parts = urlsplit(url)
            host, port = parts.hostname or "", parts.port
            if parts.scheme not in ("http", "https") or not host:
                raise ValueError("it needs http:// or https://, and a host")
            self._connection = HTTPConnection(host, port or 80, timeout=timeout_s)
            if parts.scheme == "https":
                trust = ssl.create_default_context(cadata=certificate or None)
                self._connection = HTTPSConnection(
                    host, port or 443, timeout=timeout_s, context=trust
                )
        except (ValueError, ssl.SSLError, HTTPException) as error:
            raise RunnerError(f"The daemon's address {url!r} cannot be used: {error}.") from None
        self._prefix = parts.path.rstrip("/")

    def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        return self.deliver(path, json.dumps(body).encode())

    def deliver(self, path: str, body: bytes) -> dict[str, Any]:
        """Post what is JSON already."""
        answer = self.request("POST", path, body, JSON)
        try:
            return dict(json.loads(answer))
        except (ValueError, TypeError):
            raise UnreachableError(f"What answers at {self.url} is not Emerge.") from None

    def request(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> bytes:
        with self.opened(method, path, body, headers) as response:
            return response.read()

    @contextlib.contextmanager
    def opened(
        self,
        method: str,
        path: str,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[HTTPResponse]:
        connection = self._connection
        try:
            # An idle connection has something to read only once the daemon has closed it.
            if connection.sock and select.select([connection.sock], [], [], 0)[0]:
                connection.close()
            own = {"Authorization": f"Bearer {self._token}"}
            content: bytes | io.BytesIO | None = body
            if body and len(body) > _SMALL:
                # In pieces, so that the time-out is for each and a slow line gets there too.
                own["Content-Length"], content = str(len(body)), io.BytesIO(body)
            connection.request(method, self._prefix + path, content, {**own, **(headers or {})})
            response = connection.getresponse()
            if response.status != HTTPStatus.OK:
                raise self._refusal(response)
            yield response
        except ssl.SSLCertVerificationError as error:
            connection.close()
            raise UnreachableError(
                f"The certificate at {self.url} is not trusted: {error.verify_message}. If the "
                "daemon has a new one, paste a new line from `emerge runner-install-url` here."
            ) from None
        except (OSError, HTTPException) as error:
            connection.close()
            cause = str(error) or type(error).__name__
            raise UnreachableError(f"Emerge at {self.url} does not answer: {cause}.") from None

    def wait_at_most(self, timeout_s: float) -> None:
        if self._connection.sock:
            self._connection.sock.settimeout(timeout_s)

    def interrupt(self) -> None:
        """From any thread."""
        if sock := self._connection.sock:
            with contextlib.suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection.close()

    def _refusal(self, response: HTTPResponse) -> RunnerError:
        try:
            message = str(json.loads(response.read())["error"])
        except (ValueError, LookupError, TypeError):
            # A proxy in front, or another program on the port, has no say about what was sent.
            return UnreachableError(f"{self.url} answered {response.status}, and is not Emerge.")
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return UnreachableError(message)
        return RefusedError(response.status, message)

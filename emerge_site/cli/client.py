"""Talking to the daemon of a home. http.client follows neither proxy variables nor redirects."""

import json
import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode

from emerge_site import environment
from emerge_site.home import Address, Home
from journal.errors import ConflictError, EmergeError, InvalidInputError, NotFoundError

_HEALTH_TIMEOUT_S = 5.0
_ZIP = "application/zip"


class NotRunningError(EmergeError):
    """The home has no daemon that answers."""


class NoAnswerError(EmergeError):
    """A request was sent, and what became of it is not known."""


_ERRORS = {
    400: InvalidInputError,
    404: NotFoundError,
    409: ConflictError,
    500: NoAnswerError,
    503: NoAnswerError,
}


class DaemonClient:
    def __init__(self, home: Home, address: Address) -> None:
        self.home = home
        self.address = address

    @classmethod
    def find(cls, home: Home | None = None) -> "DaemonClient":
        """The home's daemon. The token goes to no program that has not shown itself to be it."""
        home = home or Home.from_environment()
        if address := next(filter(_is_healthy, home.addresses().values()), None):
            return cls(home, address)
        if process := home.daemon_process():
            raise NotRunningError(
                f"Emerge (pid {process.pid}) does not answer. "
                "Run `emerge stop`, then `emerge serve`."
            )
        raise NotRunningError(
            f"Emerge is not running on {home.path}. Start it with `emerge serve`."
        )

    def get(self, path: str, **query: str | int) -> dict[str, Any]:
        asked = urlencode(query, errors="replace")
        return self._call("GET", f"{path}?{asked}" if query else path, None, 60)

    def post(
        self, path: str, body: Mapping[str, object] | None = None, *, timeout: float | None = 60
    ) -> dict[str, Any]:
        """Send once, with no retry. Give `timeout=None` where the daemon runs users' code."""
        return self._call("POST", path, json.dumps(body or {}).encode(), timeout)

    def upload(self, path: str, file: BinaryIO, **query: str | int) -> dict[str, Any]:
        """Send a zip as the body."""
        return self._call("POST", f"{path}?{urlencode(query)}", file, None)

    def download(self, path: str) -> bytes:
        data: bytes = self._call("GET", path, None, 60)[_ZIP]
        return data

    def _call(
        self, method: str, path: str, body: bytes | BinaryIO | None, timeout: float | None
    ) -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {self.home.token()}",
            "Content-Type": "application/json" if isinstance(body, bytes | None) else _ZIP,
            "X-Emerge-Project": quote(os.fsencode(current_folder())),
        }
        if session := environment.text("EMERGE_SESSION_ID"):
            headers["X-Emerge-Session"] = session
        try:
            status, reply = _exchange(self.address, method, path, body, headers, timeout)
        except (OSError, ValueError) as error:
            raise NoAnswerError(
                f"Emerge at {self.address.url} gave no usable answer to {method} {path}: {error}. "
                "Check `emerge status` and the daemon's output."
            ) from None
        if status >= 300:
            raise _ERRORS.get(status, EmergeError)(reply.get("error", f"HTTP status {status}."))
        return reply


def current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise EmergeError("The current folder no longer exists. Change to one that does.") from None


def _is_healthy(address: Address) -> bool:
    try:
        _, reply = _exchange(address, "GET", "/health", None, {}, _HEALTH_TIMEOUT_S)
    except (OSError, ValueError):
        return False
    return reply.get("instance") == address.instance


def _exchange(
    address: Address,
    method: str,
    path: str,
    body: bytes | BinaryIO | None,
    headers: Mapping[str, str],
    timeout: float | None,
) -> tuple[int, dict[str, Any]]:
    # Importing it would be a sixth of `emerge --help`.
    from http.client import HTTPConnection, HTTPException

    with closing(HTTPConnection(address.host, address.port, timeout=timeout)) as connection:
        try:
            connection.request(method, path, body, {k: v.encode() for k, v in headers.items()})
            response = connection.getresponse()
            data = response.read()
        except HTTPException as error:
            raise ConnectionError(error) from None
    reply = {_ZIP: data} if response.getheader("Content-Type") == _ZIP else json.loads(data)
    if not isinstance(reply, dict):
        raise ValueError("the reply is not a JSON object")
    return response.status, reply

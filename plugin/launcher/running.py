"""Finding a home's daemon. The token goes to no program that has not shown itself to be it."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from plugin.launcher import locks

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8789
NO_ANSWER = (OSError, HTTPException, ValueError)


class LaunchError(Exception):
    """The cause and the fix, in one line."""


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def own_address(port: str | None) -> Address:
    given = port or os.environ.get("EMERGE_PORT", "").strip() or str(DEFAULT_PORT)
    if not (given.isdecimal() and 0 < int(given) < 2**16):
        name = "--port" if port else "EMERGE_PORT"
        raise LaunchError(f"{name} is {given!r}. Set it to a port number from 1 to 65535.")
    return Address(LOOPBACK, int(given))


def has_daemon(home: Path) -> bool:
    """True from early in a daemon's start to the end of its stop, whether or not it answers."""
    return any(map(locks.is_held, _seats(home)))


def find(home: Path, timeout: float) -> Address | None:
    """Anyone can learn an instance from /health and outlive it, so the lock must be held too."""
    for lock in _seats(home):
        with suppress(*NO_ANSWER, KeyError, TypeError):
            if locks.is_held(lock):
                note = json.loads(lock.with_suffix(".json").read_bytes())
                address = Address(str(note["host"]), int(note["port"]))
                if exchange(address, "/health", timeout=timeout)["instance"] == note["instance"]:
                    return address
    return None


def _seats(home: Path) -> Iterator[Path]:
    """A lock for each daemon that may share the home. They are never deleted."""
    yield home / "daemon.lock"
    yield from takewhile(Path.exists, (home / f"daemon-{seat}.lock" for seat in count(2)))


def authorization(home: Path) -> dict[str, str]:
    token = (home / "token").read_text(encoding="ascii", errors="ignore").strip()
    return {"Authorization": f"Bearer {token}"}


def exchange(
    address: Address,
    path: str,
    body: bytes | None = None,
    headers: dict[str, str] | None = None,
    *,
    timeout: float,
) -> dict[str, Any]:
    """http.client follows neither proxy variables nor redirects."""
    with closing(HTTPConnection(*address, timeout=timeout)) as connection:
        connection.request("GET" if body is None else "POST", path, body, headers or {})
        response = connection.getresponse()
        if response.status != 200:
            raise ValueError(f"HTTP status {response.status}")
        reply = json.loads(response.read())
    if not isinstance(reply, dict):
        raise ValueError("the reply is not a JSON object")
    return reply

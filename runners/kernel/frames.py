"""Length-prefixed JSON, the protocol between a kernel and whoever started it."""

from __future__ import annotations

import json
from typing import IO, Any

_HEADER = 8


def encode(message: dict[str, Any]) -> bytes:
    body = json.dumps(message).encode()
    return len(body).to_bytes(_HEADER, "big") + body


def send(stream: IO[bytes], message: dict[str, Any]) -> None:
    stream.write(encode(message))
    stream.flush()


def receive(stream: IO[bytes]) -> dict[str, Any] | None:
    """The next message, or None once the other side has gone."""
    header = stream.read(_HEADER)
    size = int.from_bytes(header, "big")
    body = stream.read(size)
    if len(header) < _HEADER or len(body) < size:
        return None
    message: dict[str, Any] = json.loads(body)
    return message

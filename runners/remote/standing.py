"""Whether the runner is of use: its daemon has it online or, if it is direct, it answers."""

from __future__ import annotations

import contextlib
import json
from http import HTTPStatus
from typing import Any

from .client import Daemon, RefusedError, UnreachableError
from .home import Config

_TIMEOUT_S, _GLANCE_S = 10, 3
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "[::]": "[::1]", "": "127.0.0.1"}


def is_online(config: Config, build: str | None = None) -> bool:
    """Raises a RunnerError if the daemon cannot be reached, or refuses the token."""
    if config.team_lead_url:
        seen = tell_daemon(config, "/runner/standing")
        return bool(seen["connected"]) and build in (None, seen["build"])
    host, _, port = config.listen.rpartition(":")
    url = f"http://{_LOOPBACK_OF_WILDCARD.get(host, host)}:{port}"
    try:
        with contextlib.closing(Daemon(url, config.token, timeout_s=_TIMEOUT_S)) as itself:
            return build in (None, json.loads(itself.request("GET", "/status"))["build"])
    except (UnreachableError, ValueError, LookupError, TypeError):
        return False


def was_revoked(config: Config) -> bool:
    """False too if the daemon is away, which it may rightly be."""
    daemon = Daemon(config.team_lead_url, config.token, config.certificate, _GLANCE_S)
    with contextlib.closing(daemon), contextlib.suppress(UnreachableError):
        try:
            daemon.post("/runner/standing", {})
        except RefusedError as refusal:
            return refusal.status == HTTPStatus.GONE
    return False


def tell_daemon(config: Config, path: str, **body: object) -> dict[str, Any]:
    daemon = Daemon(config.team_lead_url, config.token, config.certificate, _TIMEOUT_S)
    with contextlib.closing(daemon):
        return daemon.post(path, body)

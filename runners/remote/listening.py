"""The settings of a runner that is called, and whether its address will do."""

from __future__ import annotations

import os
import re
import secrets
import socket
import sys
from dataclasses import replace

from . import roles
from .home import Config, Home, RunnerError

_ADDRESS = re.compile(r"(?:(?:\[(?P<six>[^]]+)]|(?P<four>[^:]*)):)?(?P<port>[0-9]{1,5})")


def settings(config: Config, listen: str, tags: list[str]) -> Config:
    if config.team_lead_url:
        return replace(config, listen=listen)
    token = os.environ.pop("EMERGE_RUNNER_TOKEN", "").strip() or config.token
    return replace(
        config, listen=listen, token=token or secrets.token_urlsafe(32), tags=tags or config.tags
    )


def check(home: Home, listen: str) -> None:
    """Try the address, so that one which cannot work is never kept."""
    parts = _ADDRESS.fullmatch(listen)
    if not (parts and 0 < int(parts["port"]) < 2**16):
        raise RunnerError(
            f"The runner cannot listen on {listen!r}. Give HOST:PORT, as in 0.0.0.0:8787."
        )
    port = int(parts["port"])
    if roles.runner(home).pid() and home.load().listen.rpartition(":")[2] == parts["port"]:
        # The runner that is to be replaced has this port, so only the host can be tried.
        port = 0
    try:
        with socket.socket(socket.AF_INET6 if parts["six"] else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, sys.platform != "win32")
            probe.bind((parts["six"] or parts["four"] or "127.0.0.1", port))
    except (OSError, TypeError) as error:
        raise RunnerError(f"The runner cannot listen on {listen}: {error}.") from None

"""`emerge-hook headers`. The client sends what it prints to whatever listens at its URL."""

import os
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from plugin.launcher.proxies import refuse_proxy
from plugin.launcher.running import Address, LaunchError, authorization, find, own_address
from plugin.launcher.starting import LOG, ensure_running

# Claude Code gives its helper 10 s.
_PATIENCE_S = 8.5


def headers_for(
    home: Path, port: str | None, project: str | None, *, start: bool
) -> dict[str, str]:
    # A client that does not know the placeholder passes it on as it is, or as nothing.
    project = project if project and Path(project).is_absolute() else None
    url = os.environ.get("CLAUDE_CODE_MCP_SERVER_URL")
    wanted = address_in(url) if url else own_address(port)
    try:
        if url:
            refuse_proxy(wanted, os.environ)
        headers = _admission(home, wanted, project, start=start)
    except LaunchError as error:
        if start:
            _log(home, error)
        raise
    if project:
        # Claude Code cannot connect at all with a header that is not Latin-1.
        headers["X-Emerge-Project"] = quote(os.fsencode(project))
    return headers


def _admission(home: Path, wanted: Address, project: str | None, *, start: bool) -> dict[str, str]:
    try:
        if start:
            address: Address | None = ensure_running(home, wanted, project, _PATIENCE_S)
        else:
            address = find(home, _PATIENCE_S)
        if address is None:
            raise LaunchError(f"Emerge is not running on {home}. Start it with `emerge serve`.")
        refuse_mismatch(address, wanted)
        return authorization(home)
    except OSError as error:
        raise LaunchError(f"{error.filename or home} cannot be used: {error.strerror}.") from None


def refuse_mismatch(actual: Address, wanted: Address) -> None:
    if actual != wanted:
        first = "Run" if actual.host == wanted.host else "Unset EMERGE_DAEMON_BIND and run"
        raise LaunchError(
            f"The client calls {wanted}, but Emerge listens on {actual}. "
            f"{first} `emerge stop`; the next session then starts it where the client calls."
        )


def address_in(url: str) -> Address:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port:
            return Address(parts.hostname, parts.port)
    raise LaunchError(f"The client's URL {url!r} names no port. Set EMERGE_PORT to a fixed one.")


def _log(home: Path, error: LaunchError) -> None:
    """Claude Code does not show its user what the helper said."""
    with suppress(OSError), (home / LOG).open("a", encoding="utf-8", errors="replace") as log:
        log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} emerge-hook: {error}\n")

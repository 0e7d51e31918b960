"""`emerge-hook headers`. The client sends what it prints to whatever listens at its URL."""

import os
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, urlsplit

from plugin.launcher.running import Address, LaunchError, authorization, find, own_address
from plugin.launcher.starting import LOG, PATIENCE_S, ensure_running


def headers_for(
    home: Path, port: str | None, project: str | None, *, start: bool
) -> dict[str, str]:
    # A client that does not know the placeholder passes it on as it is, or as nothing.
    project = project if project and Path(project).is_absolute() else None
    try:
        headers = _admission(home, _destination(port), project, start=start)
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
        address = ensure_running(home, wanted, project) if start else find(home, PATIENCE_S)
        if address is None:
            raise LaunchError(f"Emerge is not running on {home}. Start it with `emerge serve`.")
        if address != wanted:
            raise LaunchError(
                f"Emerge on {home} listens on {address}, but the client calls {wanted}. "
                "Run `emerge stop`, and the next session starts it there."
            )
        return authorization(home)
    except OSError as error:
        raise LaunchError(f"{error.filename or home} cannot be used: {error.strerror}.") from None


def _destination(port: str | None) -> Address:
    if not (url := os.environ.get("CLAUDE_CODE_MCP_SERVER_URL")):
        return own_address(port)
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.hostname and parts.port:
            return Address(parts.hostname, parts.port)
    raise LaunchError(f"The client's URL {url!r} names no port. Set EMERGE_PORT to a fixed one.")


def _log(home: Path, error: LaunchError) -> None:
    """Claude Code does not show its user what the helper said."""
    with suppress(OSError), (home / LOG).open("a", encoding="utf-8", errors="replace") as log:
        log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime())} emerge-hook: {error}\n")

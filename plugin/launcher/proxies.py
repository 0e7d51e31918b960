"""Claude Code sends even a call to loopback, with its token, through any proxy that is set."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network

from plugin.launcher.running import Address, LaunchError

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


def refuse_proxy(wanted: Address, environment: Mapping[str, str]) -> None:
    names = (name for lower in _PROXIES for name in (lower, lower.upper()))
    proxy = next((name for name in names if environment.get(name)), None)
    exceptions = "no_proxy" if environment.get("no_proxy") else "NO_PROXY"
    entries = environment.get(exceptions, "").replace(",", " ").split()
    if proxy and not any(_covers(entry, wanted) for entry in entries):
        raise LaunchError(
            f"Claude Code would send Emerge's token to the proxy in {proxy}. "
            f"Add {wanted.host} to {exceptions}."
        )


def _covers(entry: str, wanted: Address) -> bool:
    with suppress(ValueError):
        return ip_address(wanted.host) in ip_network(entry, strict=False)
    return entry in ("*", wanted.host, str(wanted))

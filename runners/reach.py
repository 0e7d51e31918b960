"""How another machine reaches this daemon. It is never found by probing the network."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings

from journal.addresses import base_url
from journal.errors import InvalidInputError
from runners.certificates import Certificate


@dataclass(frozen=True)
class Listener:
    """The socket that the daemon offers to others."""

    host: str
    port: int
    certificate: Certificate | None = None


@dataclass(frozen=True)
class Reach:
    url: str
    # No other machine can use the URL.
    loopback_only: bool
    # What stands in the way or is unsafe, each with its fix.
    warnings: list[str]
    # The daemon's certificate, if a machine has to be told to trust it.
    pinned: Certificate | None


_listener = Listener("127.0.0.1", 0)


def note_listener(listener: Listener) -> None:
    global _listener
    _listener = listener


def of(asked_at: str) -> Reach:
    """`asked_at` is the scheme and host by which the request came."""
    url = settings.EMERGE_PUBLIC_URL or _for_others(asked_at)
    host, secure = urlsplit(url).hostname or "", url.startswith("https:")
    certificate = _listener.certificate if secure else None
    warnings = []
    if is_loopback(host):
        warnings.append(_how_to_open_up())
    elif _needs_a_way_in(host, asked_at):
        warnings.append(
            "The daemon listens on loopback only, so the line works only if a proxy or a tunnel "
            f"leads from {url} to port {_listener.port} here. If none does, start the daemon with "
            "`--bind 0.0.0.0`."
        )
    if not (secure or is_loopback(host)):
        warnings.append(
            f"{url} is plain HTTP, so anyone on the way can read or change the code that runners "
            "run, and take their tokens. Unless that is a VPN, start the daemon with --tls-cert "
            "and --tls-key."
        )
    if certificate and not certificate.covers(host):
        warnings.append(
            f"The daemon's certificate is not for {host}, so a runner will refuse it. Set "
            "EMERGE_PUBLIC_URL to a name that it holds, or add this one to its subjectAltName."
        )
    pinned = certificate if certificate and certificate.root else None
    return Reach(url, is_loopback(host), warnings, pinned)


def https_url(host: str, port: int) -> str:
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _for_others(asked_at: str) -> str:
    try:
        url = base_url(asked_at)
    except ValueError:
        raise InvalidInputError(
            f"{asked_at[:200]!r} cannot be this daemon's address. Set EMERGE_PUBLIC_URL."
        ) from None
    if url.startswith("https:") or not _listener.certificate:
        return url
    # This came by the plain port, which only this machine has.
    everywhere = ipaddress.ip_address(_listener.host).is_unspecified
    host = (urlsplit(url).hostname or "") if everywhere else _listener.host
    return https_url(host, _listener.port)


def _needs_a_way_in(host: str, asked_at: str) -> bool:
    """A request that came by this host's name shows that there is one."""
    known = _listener.port != 0
    return known and is_loopback(_listener.host) and urlsplit(asked_at).hostname != host


def _how_to_open_up() -> str:
    if is_loopback(_listener.host):
        return (
            "The daemon listens on loopback only, so the line works only on this machine or "
            "through a tunnel to it. To open it up, start it with `emerge serve --bind 0.0.0.0 "
            "--tls-cert FILE --tls-key FILE` and EMERGE_PUBLIC_URL=https://HOST:8790."
        )
    scheme = "https" if _listener.certificate else "http"
    return (
        "This address is loopback, so the line works only on this machine. Start the daemon with "
        f"EMERGE_PUBLIC_URL={scheme}://HOST:{_listener.port}, or open the cockpit by the address "
        "that other machines use."
    )

"""What code sends over sockets. Only an HTTP request that reads is known to change nothing."""

from __future__ import annotations

import functools
import re
import sys
import sysconfig
from collections.abc import Callable
from types import FrameType
from typing import Any

_READS = re.compile(rb"(?:GET|HEAD|CONNECT) \S")
_CHANGES = re.compile(rb"(?:POST|PUT|PATCH|DELETE) \S")
_TLS_RECORD = re.compile(rb"[\x14-\x17]\x03")
_SENDERS = {
    "socket": [("socket", "send"), ("socket", "sendall")],
    "ssl": [("SSLSocket", "send"), ("SSLSocket", "write"), ("SSLObject", "write")],
}
_SQL_DRIVERS = {"pymysql", "pg8000", "mysql", "oracledb", "pytds", "redshift_connector"}
_READABLE = {"__main__", "emerge_pipeline", "sqlalchemy", "pandas", str(__package__)}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Network:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._unwatched = dict(_SENDERS)

    def created(self) -> None:
        """Sending raises no audit event. Its methods are wrapped once there is a socket."""
        for name in self._unwatched.keys() & sys.modules.keys():
            module = sys.modules[name]
            if all(hasattr(module, owner) for owner, _ in _SENDERS[name]):
                for owner, method in self._unwatched.pop(name, ()):
                    self._wrap(getattr(module, owner), method, secure=name == "ssl")

    def connected(self, sock: object) -> None:
        self.created()
        if not isinstance(sock, getattr(sys.modules.get("socket"), "socket", ())):
            self._note("it opened a socket that cannot be watched")

    def sent(self, sock: Any, data: Any = b"", *, secure: bool = False) -> None:
        try:
            start = bytes(memoryview(data)[:16])
            # asyncio wakes itself through a pair of sockets, which have no address.
            if _READS.match(start) or not (secure or sock.family != 1 or _peer_of(sock)):
                return
        except TypeError:
            return
        if _CHANGES.match(start):
            self._note("it sent an HTTP request other than GET")
        elif not secure and _TLS_RECORD.match(start) and "ssl" not in self._unwatched:
            # It was judged before it was encrypted.
            return
        elif not _is_readable_sql(sys._getframe()):
            self._note("it sent a service something other than an HTTP GET")

    def _wrap(self, owner: type, method: str, *, secure: bool) -> None:
        send = getattr(owner, method)

        @functools.wraps(send)
        def watched(sock: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
            if data:
                self.sent(sock, data, secure=secure)
            return send(sock, data, *args, **kwargs)

        setattr(owner, method, watched)


def _peer_of(sock: Any) -> object:
    try:
        return sock.getpeername()
    except OSError:
        return "unconnected"


def _is_readable_sql(frame: FrameType | None) -> bool:
    """Whether a SQL driver is sending what the run's own text gave it, which is judged there."""
    through_driver = False
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        filename = frame.f_code.co_filename
        standard = filename.startswith(_STANDARD_LIBRARY) and "-packages" not in filename
        through_driver = through_driver or package in _SQL_DRIVERS
        if not (standard or package in _SQL_DRIVERS or package in _READABLE):
            return False
        frame = frame.f_back
    return through_driver

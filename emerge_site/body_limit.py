"""How large a request's body may be."""

import json
from dataclasses import dataclass

from daphne import http_protocol
from django.conf import settings

from emerge_site import credentials
from runners.remote.protocol import LARGEST_DELIVERY, RESULT_PATH, UPLOAD_PATH

# For the form around an uploaded file.
_FORM_BYTES = 2**16
_PACKAGE_ROUTES = ("/api/packages/preview", "/api/packages/import")


@dataclass(frozen=True)
class _Limit:
    size: int
    error: str


def _limit_of(path: bytes, authorization: bytes) -> _Limit:
    """Only who shows a token, or the ticket in the cockpit's form, may send more than anybody.

    A cookie would have to be looked up in the database, and this runs in the event loop.
    """
    # Models cannot be imported before Django is set up, which comes after the server's import.
    from runners import fleet

    route, _, query = path.decode("latin-1").partition("?")
    size = settings.EMERGE_MAX_REQUEST_BYTES
    token = authorization.decode("latin-1").partition(" ")[2].strip()
    if route == UPLOAD_PATH and fleet.known_holder_of(token):
        size = settings.EMERGE_UPLOAD_MAX_BYTES
        return _Limit(
            size + _FORM_BYTES,
            f"The file is larger than the limit of {size} bytes. Send a smaller one, or raise "
            "EMERGE_UPLOAD_MAX_BYTES.",
        )
    if route == RESULT_PATH and fleet.known_holder_of(token):
        return _Limit(LARGEST_DELIVERY, f"The results are over {LARGEST_DELIVERY} bytes.")
    if route.startswith(("/api/packages/", "/packages/")):
        from cockpit.pages import packages
        from connectors.packages import archive

        if (route in _PACKAGE_ROUTES and credentials.is_token(token)) or (
            route == packages.PREVIEW_PATH and packages.is_ticket(query)
        ):
            return _Limit(archive.LARGEST_ZIP + _FORM_BYTES, archive.TOO_LARGE)
    return _Limit(
        size,
        f"The request is larger than the limit of {size} bytes. "
        "Put large data in a file and send its path, or raise EMERGE_MAX_REQUEST_BYTES.",
    )


class LimitedRequest(http_protocol.WebRequest):
    """Refuses a large body as it arrives. Daphne would hold all of it before any route ran."""

    _received = 0
    _refused = False

    def gotLength(self, length: int | None) -> None:
        # Twisted would parse a form, from anyone, for a result that nothing reads.
        self._parsePOSTFormSubmission = False
        super().gotLength(length)
        self._limit = _limit_of(self.channel._path, self.getHeader(b"authorization") or b"")
        if length is not None and length > self._limit.size:
            self.requestHeaders.removeHeader(b"expect")
            self._refuse()

    def handleContentChunk(self, data: bytes) -> None:
        if self._refused:
            return
        self._received += len(data)
        if self._received > self._limit.size:
            self._refuse()
        else:
            super().handleContentChunk(data)

    def requestReceived(self, command: bytes, path: bytes, version: bytes) -> None:
        if self._refused:
            self.loseConnection()
        else:
            super().requestReceived(command, path, version)

    def _refuse(self) -> None:
        """Answer now but read on: closing on a client that still sends would lose the answer."""
        self._refused = True
        self.content.truncate(0)
        body = json.dumps({"ok": False, "error": self._limit.error}).encode()
        self.transport.write(
            b"HTTP/1.1 413 Content Too Large\r\nContent-Type: application/json\r\n"
            b"Content-Length: %d\r\nConnection: close\r\n\r\n%b" % (len(body), body)
        )

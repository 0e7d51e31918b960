"""The address of a daemon or a runner. The settings import this, so it needs no Django."""

import re
from urllib.parse import urlsplit


def base_url(text: str) -> str:
    """The URL without a last slash. Raises ValueError unless paths can be added to it."""
    url = text.strip().rstrip("/")
    parts = urlsplit(url)
    plain = re.fullmatch(r"[A-Za-z0-9_.:/\[\]~-]+", url)
    if not plain or parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("it must be an address such as http://host:8787")
    return url

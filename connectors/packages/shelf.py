"""Where a zip lies between an upload and its import, or between an export and its download."""

import contextlib
import re
import secrets
import time
from pathlib import Path

from django.conf import settings

from connectors import folders
from journal.errors import ConflictError, NotFoundError

_MOST, _LIFETIME_S = 8, 24 * 3600


def put(data: bytes) -> str:
    """Give the id under which it lies, which nobody can guess. The oldest ones make room."""
    package_id = secrets.token_hex(16)
    path = _path_of(package_id)
    # Another request may be clearing them too.
    with contextlib.suppress(OSError):
        by_age = sorted((time.time() - old.stat().st_mtime, old) for old in path.parent.iterdir())
        for position, (age, old) in enumerate(by_age, 1):
            if position >= _MOST or age > _LIFETIME_S:
                old.unlink()
    try:
        folders.replace_file(path, data)
    except OSError as error:
        raise ConflictError(f"{path.parent} cannot be written: {error.strerror}.") from None
    return package_id


def get(package_id: str) -> bytes:
    if re.fullmatch("[0-9a-f]{32}", package_id):
        with contextlib.suppress(FileNotFoundError):
            return _path_of(package_id).read_bytes()
    raise NotFoundError("That package is no longer kept. Choose the file, or export it, again.")


def remove(package_id: str) -> None:
    _path_of(package_id).unlink(missing_ok=True)


def _path_of(package_id: str) -> Path:
    return Path(settings.EMERGE_HOME, "package-shelf", f"{package_id}.zip")

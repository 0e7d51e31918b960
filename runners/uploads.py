"""Files that an operator attached, kept as EMERGE_HOME/uploads/<runner>/<file id>/<name>."""

import mimetypes
import re
import shutil
import time
import unicodedata
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from django.conf import settings
from pydantic import BaseModel

from journal import events
from journal.errors import InvalidInputError
from runners.models import Runner

KEPT_FOR_S = 30 * 24 * 3600
_LONGEST_STEM, _LONGEST_SUFFIX = 48, 12
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")


class TooLargeError(InvalidInputError):
    """An upload is over EMERGE_UPLOAD_MAX_BYTES."""


class Attachment(BaseModel):
    file_id: str
    path: str
    mime: str

    @classmethod
    def of(cls, path: Path) -> "Attachment":
        mime, encoding = mimetypes.guess_type(path.name)
        mime = mime if mime and not encoding else "application/octet-stream"
        return cls(file_id=path.parent.name, path=str(path), mime=mime)


class Claim(BaseModel):
    """An upload as a runner names it. Emerge 0.3 sent back only the path that it was given."""

    file_id: str = ""
    path: str = ""


def safe_name(name: str) -> str:
    """One word that means nothing to a shell or a file system, and fits in 255 bytes."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFKC", name))[-1]
    stem, dot, suffix = re.sub(r"[^\w.-]+", "_", last).strip(".-").rpartition(".")
    if not dot:
        stem, suffix = suffix, ""
    safe = f"{stem[:_LONGEST_STEM]}{dot}{suffix[:_LONGEST_SUFFIX]}" or "upload"
    return f"_{safe}" if _DEVICES.match(safe) else safe


def store(runner: Runner, name: str, size: int, chunks: Iterable[bytes]) -> Attachment:
    if size > settings.EMERGE_UPLOAD_MAX_BYTES:
        raise TooLargeError(
            f"The file has {size} bytes, which is over the limit of "
            f"{settings.EMERGE_UPLOAD_MAX_BYTES}. Send a smaller one, or raise "
            "EMERGE_UPLOAD_MAX_BYTES."
        )
    _forget_old(_folder_of(runner))
    path = _folder_of(runner) / uuid.uuid4().hex / safe_name(name)
    path.parent.mkdir(mode=0o700, parents=True)
    try:
        with path.open("xb") as file:
            file.writelines(chunks)
    except OSError:
        shutil.rmtree(path.parent, ignore_errors=True)
        raise
    events.record("file_uploaded", subject=runner.name, name=path.name, size=size)
    return Attachment.of(path)


def claimed_by(runner: Runner, claim: Claim) -> Attachment:
    """The runner's own upload. No path that it sends is ever opened or passed on."""
    file_id = claim.file_id or PureWindowsPath(claim.path).parent.name
    if re.fullmatch(r"[0-9a-f]{32}", file_id):
        for path in (_folder_of(runner) / file_id).glob("*"):
            if claim.path in ("", str(path)):
                return Attachment.of(path)
    raise InvalidInputError(
        "An attachment is not one of this runner's uploads. Send the file to /runner/upload "
        "first, and attach the file_id that it gives."
    )


def _folder_of(runner: Runner) -> Path:
    home: Path = settings.EMERGE_HOME
    return home / "uploads" / str(runner.pk)


def _forget_old(folder: Path) -> None:
    for upload in folder.glob("*"):
        # Another upload may be clearing up too.
        with suppress(OSError):
            if upload.stat().st_mtime < time.time() - KEPT_FOR_S:
                shutil.rmtree(upload)

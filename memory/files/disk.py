"""Reading and replacing a file that belongs to the person."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from django.conf import settings
from django.utils import timezone

from journal.errors import ConflictError

_LARGEST = 4 * 2**20


def behind(path: str | Path) -> Path:
    """The file that links lead to. Replacing that one leaves the links as they are."""
    return Path(os.path.realpath(path))


def read(file: Path) -> bytes | None:
    """None if there is no such file."""
    with explained(file, "read"):
        try:
            status = file.stat()
        except FileNotFoundError:
            return None
        if not stat.S_ISREG(status.st_mode):
            raise ConflictError(f"{file} is not a regular file.")
        if status.st_size > _LARGEST:
            raise ConflictError(f"{file} is over 4 MiB, which is more than an agent reads.")
        return file.read_bytes()


def is_read_only(file: Path) -> bool:
    return file.exists() and not file.stat().st_mode & stat.S_IWUSR


def missing_folders(file: Path) -> list[str]:
    return [str(folder) for folder in file.parents if not folder.exists()]


def write(file: Path, data: bytes) -> None:
    """A reader sees the old bytes or the new, even after a power cut. The mode stays."""
    draft = file.with_name(f".{os.urandom(4).hex()}.part")
    with explained(file, "written"):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as stream:
                if file.exists():
                    _pass_on(file.stat(), draft)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def delete(file: Path, folders: Sequence[str]) -> None:
    """Of the folders, those that hold nothing else go too."""
    with explained(file, "deleted"):
        file.unlink(missing_ok=True)
    for folder in folders:
        with suppress(OSError):
            Path(folder).rmdir()


def back_up(file: Path, data: bytes) -> str:
    name = f"{timezone.now():%Y%m%d-%H%M%S-%f}-{file.name}"
    write(backup := Path(settings.EMERGE_HOME, "profile-backups", name), data)
    return str(backup)


@contextmanager
def explained(file: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConflictError(f"{file} cannot be {verb}: {error.strerror}.") from None


def _pass_on(status: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(PermissionError):
            os.chown(draft, status.st_uid, status.st_gid)
    draft.chmod(stat.S_IMODE(status.st_mode))

"""Reading a zip that nobody vouches for, and writing one. Nothing here touches the disk."""

import io
import re
import stat
import time
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

from connectors import limits
from connectors.packages import paths
from journal.errors import InvalidInputError

# Files that do not compress, and the headers of each.
LARGEST_ZIP = limits.MOST_BYTES + 2**24
TOO_LARGE = f"The package is over {limits.MOST_BYTES >> 20} MiB, which is the limit."

_WHAT = "The package"
_ENTRY_MARK = b"PK\x01\x02"
# Folders and Finder's litter are entries too, but do not count as files.
_ENTRIES_PER_FILE = 5
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True)
class Member:
    data: bytes
    executable: bool = False


def unpack(data: bytes) -> dict[str, Member]:
    """Its files by path, with forward slashes and without litter."""
    if len(data) > LARGEST_ZIP:
        raise InvalidInputError(TOO_LARGE)
    # Merely opening a zip of a million entries takes many seconds.
    limits.check_size(_WHAT, files=data.count(_ENTRY_MARK) // _ENTRIES_PER_FILE, size=0)
    try:
        with _opened(data) as archive:
            entries = _entries(archive)
            if sum(entry.compress_size for entry in entries.values()) > len(data):
                raise zipfile.BadZipFile("its files overlap")
            return _members(archive, entries)
    except _DAMAGE as error:
        raise InvalidInputError(
            f"The package is not a zip, or is damaged ({str(error)[:200] or 'it ends early'}). "
            "Copy or export it again."
        ) from None


def pack(members: Mapping[str, Member]) -> bytes:
    limits.check_size(
        _WHAT, files=len(members), size=sum(len(member.data) for member in members.values())
    )
    buffer, now = io.BytesIO(), time.localtime()[:6]
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, member in members.items():
            entry = zipfile.ZipInfo(name, now)
            entry.external_attr = (stat.S_IFREG | (0o755 if member.executable else 0o644)) << 16
            archive.writestr(entry, member.data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _opened(data: bytes) -> zipfile.ZipFile:
    try:
        # Finder writes UTF-8 names without saying so.
        return zipfile.ZipFile(io.BytesIO(data), metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(io.BytesIO(data))


def _entries(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    entries, taken, size = {}, paths.Taken(), 0
    for entry in archive.infolist():
        written, kind = entry.orig_filename, stat.S_IFMT(entry.external_attr >> 16)
        name = "/".join(part for part in re.split(r"[/\\]", written) if part not in ("", "."))
        if limits.escapes(written):
            raise _refusal(written, "leads out of its folder")
        if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
            raise _refusal(written, "is a link" if kind == stat.S_IFLNK else "is no plain file")
        is_folder = not name or written.endswith(("/", "\\")) or kind == stat.S_IFDIR
        if is_folder or paths.is_litter(name):
            continue
        if fault := paths.fault_in(name) or _why_unreadable(entry):
            raise _refusal(written, fault)
        if rival := taken.add(name):
            clash = "is there twice" if rival == name else f"would take the place of {rival!r}"
            raise _refusal(written, clash)
        entries[name], size = entry, size + entry.file_size
        limits.check_size(_WHAT, files=len(entries), size=size)
    return entries


def _why_unreadable(entry: zipfile.ZipInfo) -> str:
    if entry.flag_bits & 1:
        return "is encrypted. Zip it again with no password"
    # Python puts no bound on what the other methods unpack in one step.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        return "is not compressed with Deflate. Zip it again with the default method"
    return ""


def _members(archive: zipfile.ZipFile, entries: dict[str, zipfile.ZipInfo]) -> dict[str, Member]:
    members, size = {}, 0
    for name, entry in entries.items():
        # Reading would stop at the declared size, which may be a lie.
        declared, entry.file_size = entry.file_size, 2 * limits.MOST_BYTES
        with archive.open(entry) as file:
            data = file.read(limits.MOST_BYTES - size + 1)
        size += len(data)
        limits.check_size(_WHAT, files=0, size=size)
        if len(data) != declared:
            raise zipfile.BadZipFile(f"{name} is not the size that its header gives")
        members[name] = Member(data, bool(entry.external_attr >> 16 & stat.S_IXUSR))
    return members


def _refusal(name: str, fault: str) -> InvalidInputError:
    return InvalidInputError(f"The package is refused: {name[:200]!r} {fault}.")

"""Listing and reading log files. What cannot be read is counted, and stops nothing else."""

import json
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import msgspec

from memory.logs.records import Skipped
from memory.logs.typed import storable

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

T = TypeVar("T")
Record = dict[str, Any]

LONGEST_LINE = 16 * 2**20
_BUFFER = 2**18
_UNDECODABLE = (ValueError, msgspec.DecodeError, RecursionError)
_PADDING = "\0\ufeff \t\r\n"

decode_record = msgspec.json.Decoder(Record).decode


def entries(folder: Path, skipped: Skipped, suffix: str | tuple[str, ...] = "") -> list[Path]:
    """By name. There are none in a folder that does not exist."""
    try:
        with os.scandir(folder) as listing:
            names = sorted(entry.name for entry in listing)
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError) as error:
        skipped.note(folder, error)
        return []
    # macOS leaves a `._` twin beside each file that it copies to another kind of disk.
    return [folder / name for name in names if name.endswith(suffix) and name[:2] != "._"]


def records(path: Path, skipped: Skipped) -> Iterator[Record]:
    return decoded_lines(path, decode_record, skipped)


def decoded_lines(path: Path, decode: Callable[[bytes], T | None], skipped: Skipped) -> Iterator[T]:
    """`decode` gives None for a line that is of no interest."""
    try:
        with ExitStack() as stack:
            file: BinaryIO | zstd.ZstdFile = stack.enter_context(_opened(path))
            if path.suffix == ".zst":
                file = stack.enter_context(zstd.ZstdFile(file))
            while line := file.readline(LONGEST_LINE + 1):
                if len(line) > LONGEST_LINE and not line.endswith(b"\n"):
                    skipped.long_lines += 1
                    while (line := file.readline(_BUFFER)) and not line.endswith(b"\n"):
                        pass
                    continue
                try:
                    record = decode(line)
                except _UNDECODABLE:
                    record = _mended(line, decode, skipped)
                if record is not None:
                    yield record
    except (OSError, EOFError, zstd.ZstdError) as error:
        skipped.note(path, error)


def document(path: Path, skipped: Skipped) -> Record:
    """A file that is one JSON object. It counts as a line."""
    try:
        with _opened(path) as file:
            if os.fstat(file.fileno()).st_size <= LONGEST_LINE:
                return parsed(file.read(), skipped)
        skipped.long_lines += 1
    except OSError as error:
        skipped.note(path, error)
    return {}


def parsed(data: bytes, skipped: Skipped) -> Record:
    try:
        return decode_record(data)
    except _UNDECODABLE:
        return _mended(data, decode_record, skipped) or {}


def _mended(data: bytes, decode: Callable[[bytes], T], skipped: Skipped) -> T | None:
    """The hosts' runtimes write, and read back, text that strict JSON forbids."""
    if text := data.decode(errors="replace").strip(_PADDING):
        try:
            value = json.loads(text, strict=False, parse_constant=lambda _: None)
            return decode(storable(json.dumps(value, ensure_ascii=False)).encode())
        except _UNDECODABLE:
            skipped.broken_lines += 1
    return None


def check_regular(path: Path) -> None:
    """Opening a FIFO would wait for a writer."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError("Not a regular file")


def _opened(path: Path) -> BinaryIO:
    check_regular(path)
    return path.open("rb", buffering=_BUFFER)

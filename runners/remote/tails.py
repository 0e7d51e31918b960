"""Reading the lines that are added to a file, once each, across rotations and restarts."""

from __future__ import annotations

import codecs
import contextlib
import hashlib
import json
import os
import secrets
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .event_form import UNDATED_MS
from .home import RunnerError, write_whole

LONGEST_LINE = 2**15
_CHUNK = 2**18
_PROOF = 256
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Line(NamedTuple):
    text: str
    # The same if the line is ever read again.
    id: str
    # It was written between these two times.
    earliest_ms: int
    latest_ms: int


class Splitter:
    """Cuts bytes into lines, which end in LF, CR or both. Blank and overlong ones are left out."""

    def __init__(self, encoding: str, start: bytes = b"") -> None:
        """`start` is how the whole stream starts, where a byte order mark overrules `encoding`."""
        named = codecs.lookup(encoding).name
        named = {"utf-16": "utf-16-le", "utf-8-sig": "utf-8"}.get(named, named)
        self._encoding = next((e for mark, e in _MARKS.items() if start.startswith(mark)), named)
        self._ends = [end.encode(self._encoding) for end in "\n\r"]
        self.newline = self._ends[0]
        self.width = len(self.newline)
        self.overlong = 0

    def whole(self, data: bytes) -> int:
        """How many of these bytes are finished lines."""
        longest = 0
        for end in self._ends:
            at = data.rfind(end)
            while at > 0 and at % self.width:
                at = data.rfind(end, 0, at + self.width - 1)
            longest = max(longest, at + self.width if at >= 0 else 0)
        return longest

    def lines(self, data: bytes, *, skip_first: bool = False) -> Iterator[tuple[int, str]]:
        """Each of some finished lines, with where it ends."""
        text = data.decode(self._encoding, "surrogateescape" if self.width == 1 else "replace")
        position = 0
        for number, line in enumerate(text.replace("\r", "\n").split("\n")[:-1]):
            raw = line.encode(self._encoding, "surrogateescape")
            position += len(raw) + self.width
            # A writer that outlives a truncation leaves NULs before its next line.
            line = raw.decode(self._encoding, "replace").strip("\0").lstrip("\ufeff")
            if len(line) > LONGEST_LINE:
                self.overlong += 1
            elif line.strip() and not (skip_first and number == 0):
                yield position, line.replace("\0", "\ufffd")


@dataclass(frozen=True)
class _Position:
    inode: int = 0
    offset: int = 0
    # The digest of the file's first bytes and of those before the offset.
    proof: str = ""
    # The offset is inside a line that was too long.
    midline: bool = False
    # Differs for each file that has had this path.
    generation: str = field(default_factory=lambda: secrets.token_hex(8))
    looked_ms: int = 0
    # Lines up to this offset may be old ones that were written out again.
    undated_until: int = 0


class Tail:
    """The file is open only during a poll, since Windows cannot rotate one that is open."""

    def __init__(
        self, path: Path, state: Path, encoding: str = "utf-8", *, from_start: bool = False
    ) -> None:
        self.path, self._state, self._encoding = path, state, encoding
        self._from_start = from_start
        self._position = self._saved()
        self._stamp: tuple[int, ...] = ()
        self._looked_ms = self._position.looked_ms if self._position else 0
        self.overlong = 0

    def begin(self) -> None:
        """Settle where reading starts, unless an earlier process has."""
        if self._position is None:
            self._looked_ms = int(time.time() * 1000)
            with self._explaining():
                at_end = self.path.is_file() and not self._from_start
                self._move(self._end() if at_end else _Position())

    def poll(self, take: Callable[[Line], None]) -> bool:
        """Hand over some new lines, and say whether there may be more."""
        now = int(time.time() * 1000)
        self.begin()
        with self._explaining():
            more = self._poll(take)
        if not more:
            self._looked_ms = now
        return more

    def close(self) -> None:
        """Note until when nothing more had been written."""
        if self._position:
            with contextlib.suppress(OSError):
                self._move(self._position)

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunnerError(f"{self.path} cannot be followed: {error}.") from None

    def _poll(self, take: Callable[[Line], None]) -> bool:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            status = None
        if status and not stat.S_ISREG(status.st_mode):
            raise RunnerError(f"{self.path} is no plain file. Name the log itself.")
        assert self._position
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()
        if status and status.st_size and stamp == self._stamp:
            return False
        here = status is not None and status.st_ino == self._position.inode
        begun = self._position.inode or self._position.offset
        if begun and not (here and self._continues(self.path)):
            if earlier := self._rotated():
                if self._read(earlier, take):
                    return True
                # Its writer may go on there until it has opened the new one.
                if not (status and status.st_size):
                    return False
                self._start_over(undated=self._shares_lines(earlier))
            elif not (status and status.st_size):
                # An editor empties the file for a moment, and a share that is gone comes back.
                if status and self._stamp == stamp:
                    self._move(_Position())
                self._stamp = stamp
                return False
            elif not self._continues(self.path):
                self._start_over(undated=True)
        more = status is not None and self._read(self.path, take)
        self._stamp = (0,) if more else stamp
        return more

    def _read(self, path: Path, take: Callable[[Line], None]) -> bool:
        position = self._position
        assert position
        with path.open("rb") as file:
            if position.offset and _proof(file, position.offset) != position.proof:
                # It was replaced since it was looked at.
                return True
            splitter = self._splitter(file)
            file.seek(position.offset)
            data = file.read(_CHUNK)
            status = os.fstat(file.fileno())
            used = splitter.whole(data)
            endless = not used and len(data) == _CHUNK
            offset = position.offset + (_CHUNK if endless else used)
            proof = _proof(file, offset)
        latest = min(status.st_mtime_ns // 10**6, int(time.time() * 1000))
        earliest = min(self._looked_ms, latest)
        for end, text in splitter.lines(data[:used], skip_first=position.midline):
            at = position.offset + end
            since = UNDATED_MS if at <= position.undated_until else earliest
            take(Line(text, f"{position.generation}-{at}", since, latest))
        self.overlong += splitter.overlong + (endless and not position.midline)
        midline = endless or (position.midline and not used)
        moved = replace(position, inode=status.st_ino, offset=offset, proof=proof, midline=midline)
        if moved != position:
            self._move(moved)
        return len(data) == _CHUNK

    def _start_over(self, *, undated: bool) -> None:
        self._move(_Position(undated_until=self._end().offset if undated else 0))

    def _shares_lines(self, earlier: Path) -> bool:
        """Then the log was trimmed or edited, and `earlier` is its backup."""
        return not self._outer_lines(self.path).isdisjoint(self._outer_lines(earlier))

    def _outer_lines(self, path: Path) -> set[bytes]:
        with path.open("rb") as file:
            first = file.read(_CHUNK)
            file.seek(max(os.fstat(file.fileno()).st_size - _CHUNK, 0))
            lines = [*first.splitlines(), *file.read(_CHUNK).splitlines()]
        return {line.strip(b"\0 ") for line in lines} - {b""}

    def _end(self) -> _Position:
        """After the last finished line."""
        with self.path.open("rb") as file:
            splitter, status = self._splitter(file), os.fstat(file.fileno())
            start = max(status.st_size - _CHUNK, 0) // splitter.width * splitter.width
            file.seek(start)
            offset = start + splitter.whole(file.read(_CHUNK))
            return _Position(status.st_ino, offset, _proof(file, offset), 0 < start == offset)

    def _splitter(self, file: BinaryIO) -> Splitter:
        file.seek(0)
        return Splitter(self._encoding, file.read(4))

    def _continues(self, path: Path) -> bool:
        """Whether it holds what has been read. An editor's copy does, and must not be replayed."""
        assert self._position
        with path.open("rb") as file:
            return _proof(file, self._position.offset) == self._position.proof

    def _rotated(self) -> Path | None:
        """Where the file that was being read has gone, renamed or copied."""
        position = self._position
        assert position
        with contextlib.suppress(FileNotFoundError):
            for other in sorted(self.path.parent.iterdir()):
                if other == self.path or not other.name.startswith(self.path.stem):
                    continue
                with contextlib.suppress(OSError):
                    renamed = other.stat().st_ino == position.inode
                    if other.is_file() and (renamed or position.offset) and self._continues(other):
                        # An editor's backup leaves the same lines in place.
                        kept = position.offset and self.path.exists() and self._continues(self.path)
                        if not kept or (renamed and self._is_shorter(other)):
                            return other
        return None

    def _is_shorter(self, other: Path) -> bool:
        return self.path.stat().st_size < other.stat().st_size

    def _move(self, position: _Position) -> None:
        position = replace(position, looked_ms=self._looked_ms)
        self._state.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(self._state, json.dumps(asdict(position)).encode())
        self._position = position

    def _saved(self) -> _Position | None:
        try:
            return _Position(**json.loads(self._state.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None


def _proof(file: BinaryIO, offset: int) -> str:
    if not offset:
        return ""
    length = min(offset, _PROOF)
    file.seek(0)
    first = file.read(length)
    file.seek(offset - length)
    return hashlib.sha256(first + file.read(length)).hexdigest()[:32]

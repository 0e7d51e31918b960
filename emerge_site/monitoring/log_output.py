"""The log's handlers and formats. Nothing passes them unredacted, and none of them raises."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import TextIO

from journal.redaction import redact

# How many messages there were, for /metrics.
complaints = {"warning": 0, "error": 0}


class Complaints(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complaints["error" if record.levelno >= logging.ERROR else "warning"] += 1


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonOnFirstUse(logging.Formatter):
    """Most processes log nothing, and are spared the library."""

    def format(self, record: logging.LogRecord) -> str:
        from emerge_site.monitoring.json_lines import formatter

        return formatter.format(record)


class Stderr(logging.StreamHandler[TextIO]):
    # Keeps a file that stderr leads to within bounds.
    trim: Callable[[], None] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self.trim:
            self.trim()
        super().emit(record)


class LogFile(RotatingFileHandler):
    """It writes nothing until `begin`, so only a serving daemon has a file."""

    lost = 0

    def __init__(self, folder: Path, largest: int, older_files: int) -> None:
        super().__init__(folder, "a", largest, older_files, "utf-8", delay=True)
        self._folder, self._begun = folder, False

    def begin(self, daemon: str) -> None:
        """Each daemon of a home has a file of its own."""
        name = f"emerge-{daemon}" if daemon else "emerge"
        self.baseFilename, self._begun = str(self._folder / f"{name}.jsonl"), True

    def emit(self, record: logging.LogRecord) -> None:
        if not self._begun:
            return
        # Somebody may have deleted it to make room, or moved it away.
        if not os.path.exists(self.baseFilename):  # noqa: PTH110 - this one never raises
            self._let_go()
        super().emit(record)

    def handleError(self, record: logging.LogRecord) -> None:
        """As on a full disk. The line is dropped, and the next one opens the file afresh."""
        LogFile.lost += 1
        self._let_go()

    def _let_go(self) -> None:
        stream, self.stream = self.stream, None
        with suppress(OSError):
            if stream:
                stream.close()

    def _open(self) -> TextIOWrapper:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        stream = super()._open()
        if _ends_in_mid_line(Path(self.baseFilename)):
            stream.write("\n")
        return stream


def _ends_in_mid_line(path: Path) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file:
        file.seek(-1, os.SEEK_END)
        return file.read(1) != b"\n"

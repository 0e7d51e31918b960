"""Describing an exception so that it points at the caller's code."""

from __future__ import annotations

import linecache
import traceback
from pathlib import Path
from typing import Any

_OURS = str(Path(__file__).parent)
_LONGEST = 16_000


def remember_source(filename: str, source: str) -> None:
    """Let tracebacks quote code that is in no file."""
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)


def describe(error: BaseException, filename: str) -> dict[str, Any]:
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith(_OURS)]
    report.stack = traceback.StackSummary.from_list(frames)
    lines = [frame.lineno for frame in frames if frame.filename == filename]
    if isinstance(error, SyntaxError) and error.filename == filename:
        lines.append(error.lineno)
    return {
        "kind": type(error).__name__,
        "summary": printable(list(report.format_exception_only())[-1].strip()[:2000]),
        "traceback": printable("".join(report.format())[-_LONGEST:]),
        "line": lines[-1] if lines else None,
    }


def printable(text: str) -> str:
    """Lone surrogates, as in a file name that is not UTF-8, cannot travel in JSON replies."""
    return text.encode("utf-8", "backslashreplace").decode()

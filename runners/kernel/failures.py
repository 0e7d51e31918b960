"""Describing an exception so that it points at the caller's code."""

from __future__ import annotations

import ast
import io
import linecache
import traceback
from pathlib import Path
from typing import Any

_MACHINERY = (str(Path(__file__).parent), "<frozen importlib")
_LONGEST = 16_000


def remember_source(filename: str, source: str) -> None:
    """Let tracebacks quote code that is in no file."""
    lines = io.StringIO(source + "\n", newline=None).readlines()
    linecache.cache[filename] = (len(source), None, lines, filename)


def parse(source: str, filename: str) -> ast.Module:
    """As `ast.parse`, whose own frame would head the traceback of every syntax error."""
    tree = compile(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    return tree


def describe(error: BaseException, filename: str) -> dict[str, Any]:
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith(_MACHINERY)]
    report.stack = traceback.StackSummary.from_list(frames)
    lines = [frame.lineno for frame in frames if frame.filename == filename]
    if isinstance(error, SyntaxError) and error.filename == filename:
        lines.append(error.lineno)
    kind = type(error).__name__
    message = error.msg if isinstance(error, SyntaxError) else str(report)
    if kind == "EOFError" and message == "EOF when reading a line":
        message += ". Nobody can answer input() here, so pass the value in script_args."
    ours = type(error).__module__.startswith(f"{__package__}.")
    return {
        "kind": kind,
        "summary": printable(f"{kind}: {message}"[:2000] if message else kind),
        "traceback": "" if ours else printable("".join(report.format())[-_LONGEST:]),
        "line": lines[-1] if lines else None,
    }


def printable(text: str) -> str:
    """Lone surrogates, as in a file name that is not UTF-8, cannot travel in JSON replies."""
    return text.encode("utf-8", "backslashreplace").decode()

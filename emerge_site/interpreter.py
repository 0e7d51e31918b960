"""A fault of some releases of Python that a daemon with threads would meet."""

import ast
import functools
import sys
import threading
from typing import Any


def parse_one_at_a_time() -> None:
    """Before 3.11.8 and 3.12.2, two threads in `ast.parse` may raise SystemError (gh-106905)."""
    if sys.version_info[:3] >= (3, 12, 2) or (3, 11, 8) <= sys.version_info[:3] < (3, 12):
        return
    parse, turn = ast.parse, threading.RLock()

    @functools.wraps(parse)
    def in_turn(*args: Any, **kwargs: Any) -> Any:
        with turn:
            return parse(*args, **kwargs)

    ast.parse = in_turn

"""Why a run counts as a write, from its text and from what its process was seen to do.

Also whether it leaves its changes uncommitted.
"""

import ast
import functools
import sys

from pipelines.effects import change_in_argv, change_in_code, uncommitted_in_code
from runners.replies import Reply


def change_seen_in(reply: Reply) -> str:
    reasons = (change_in_argv(program) for program in reply.programs)
    return reply.change or next(filter(None, reasons), "")


def change_by(code: str, reply: Reply) -> str:
    return change_seen_in(reply) or _change_in_text("\n".join([*reply.prelude, code]))


@functools.lru_cache(maxsize=256)
def imports_unseen_code(source: str) -> bool:
    """Whether it loads anything but the standard library, so that its text is not all it does."""
    names: list[str] = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names.append("" if node.level else node.module or "")
    in_sight = sys.stdlib_module_names - {"importlib", "runpy"}
    return "__import__" in source or any(name.partition(".")[0] not in in_sight for name in names)


def obstacle_in(code: str, reply: Reply) -> str:
    """Why a pipeline could not do what this run of code did, or ""."""
    if reply.obstacle or not reply.ran:
        return reply.obstacle
    if reply.uncommitted:
        return "it ends with changes to a SQLite database that it has not committed"
    return never_commits("\n".join([*reply.prelude, code]))


@functools.lru_cache(maxsize=256)
def never_commits(source: str) -> str:
    driver = uncommitted_in_code(source)
    return f"it changes rows through `{driver}` and never commits them" if driver else ""


_change_in_text = functools.lru_cache(maxsize=256)(change_in_code)

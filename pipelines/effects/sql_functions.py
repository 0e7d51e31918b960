"""The SQL functions that a query calls, and which of them are known to change nothing."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path

from pipelines.effects.unseen import UNSEEN

# Stands for a name in quotes, whose case matters, so that it is no built-in's.
QUOTED_NAME = '""'
_OWN_SCHEMAS = {"PG_CATALOG", "SYS", "SAFE"}
# All that can write in SQLite, which stores no functions of its own.
_SQLITE_WRITERS = {"WRITEFILE", "LOAD_EXTENSION", "EDIT", "EVAL"}
_BEFORE_NAMING = {"AS", "WITH", "RECURSIVE", "ORDINALITY", "::"}
_STARTS_A_BODY = {"SELECT", "VALUES", "WITH", "TABLE", "FROM", "INSERT", "UPDATE", "DELETE", "("}


def change_by_calls(tokens: Sequence[str], *, in_sqlite: bool) -> str:
    """A function may do anything, so only a built-in that is known to be pure leaves a read."""
    for schema, name in _calls(tokens):
        if in_sqlite and name not in _SQLITE_WRITERS:
            continue
        if UNSEEN in name or name == QUOTED_NAME:
            return "it calls a SQL function that is not known to be read-only"
        if (schema and schema not in _OWN_SCHEMAS) or name not in _harmless():
            return f"it calls the SQL function {name.lower()}, which is not known to be read-only"
    return ""


def _calls(tokens: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each schema and name before a bracket, except those of a table with its columns."""
    padded = ["", "", *tokens, "", "", ""]
    opened: list[int] = []
    closing: dict[int, int] = {}
    # The brackets that end `DISTINCT ON (…)` and the like, which an expression follows.
    leading: set[int] = set()
    for index, token in enumerate(padded):
        if token == "(":
            opened.append(index)
        elif token == ")" and opened:
            closing[start := opened.pop()] = index
            if padded[start - 1] in ("ON", "TOP", "OPERATOR"):
                leading.add(index)
    for index, name in enumerate(padded[:-1]):
        is_name = name.isidentifier() or name == QUOTED_NAME or UNSEEN in name
        # `(+)` is Oracle's outer join.
        if not is_name or padded[index + 1] != "(" or padded[index + 2 : index + 4] == ["+", ")"]:
            continue
        before, end = padded[index - 1], closing.get(index + 1, 0)
        is_alias = before in _BEFORE_NAMING or (before == ")" and index - 1 not in leading)
        if not is_alias and not (before == "," and _starts_a_body(padded[end + 1 : end + 4])):
            yield padded[index - 2] if before == "." else "", name


def _starts_a_body(tokens: Sequence[str]) -> bool:
    """Whether these follow the name and the columns of a common table expression."""
    word, second, third = tokens
    opens_a_query = second == "(" and third in _STARTS_A_BODY
    return word == "AS" and (opens_a_query or second in ("MATERIALIZED", "NOT"))


@functools.cache
def _harmless() -> frozenset[str]:
    lines = Path(__file__).with_name("harmless_sql.txt").read_text(encoding="ascii").splitlines()
    return frozenset(word.upper() for line in lines if line[:1] != "#" for word in line.split())

"""Which SQL shows a change."""

import re

from pipelines.effects.sql_functions import QUOTED_NAME, change_by_calls
from pipelines.effects.unseen import UNSEEN, first_reason
from runners.kernel.databases import ACTING_PRAGMAS, HARMLESS_PRAGMAS

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<quoted> '[^']*' | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$ )
    | (?P<name> "[^"]*" | `[^`]*` | (?<![\w)\]])\[[^\[\]';]*\] )
    | [\w\0]+ | :: | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_QUERIES = {"SELECT", "VALUES", "TABLE", "FROM", "WITH"}
_HARMLESS = {
    *("SHOW", "DESCRIBE", "DESC", "SUMMARIZE", "USE", "ATTACH", "DETACH"),
    *("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"),
}
_DML = {"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"}
UNSEEN_SQL = "it runs SQL whose verb cannot be seen"


def change_in_sql(text: str, *, in_sqlite: bool = False) -> str:
    """Why this statement or script counts as a change, or "".

    Under Python's `sqlite3`, a function that is not built in is Python, and is judged as such.
    """
    statements = _statements(text)
    runs_calls = (tokens for tokens in statements if not _calls_nothing(tokens))
    return first_reason(map(_change_in_statement, statements)) or first_reason(
        change_by_calls(tokens, in_sqlite=in_sqlite) for tokens in runs_calls
    )


def changes_rows(text: str) -> bool:
    return change_in_sql(text).rpartition(" ")[2] in _DML


def reaches_a_file(text: str) -> bool:
    """Whether this SQL lets an in-memory database write outside itself."""
    return any(
        tokens[0] in {"ATTACH", "COPY", "EXPORT"} or (tokens[0] == "VACUUM" and "INTO" in tokens)
        for tokens in _statements(text)
    )


def _statements(text: str) -> list[list[str]]:
    statements: list[list[str]] = [[]]
    for match in _TOKEN.finditer(text):
        if match[0] == ";":
            statements.append([])
        elif match["quoted"] or match["name"]:
            statements[-1].append("''" if match["quoted"] else QUOTED_NAME)
        elif not match["comment"]:
            statements[-1].append(match[0].upper())
    return [tokens for tokens in statements if tokens]


def _change_in_statement(tokens: list[str]) -> str:
    verb = next((token for token in tokens if token != "("), "")
    if UNSEEN in verb or not verb.isidentifier():
        return UNSEEN_SQL
    if verb in _QUERIES:
        return _change_in_query(tokens)
    if verb == "PRAGMA":
        return _change_in_pragma(tokens[3:] if tokens[2:3] == ["."] else tokens[1:])
    if verb == "EXPLAIN":
        return "" if _calls_nothing(tokens) else _change_in_query(tokens)
    if verb in _HARMLESS or (verb == "SET" and not {"GLOBAL", "PERSIST"} & set(tokens)):
        return ""
    return f"it runs the SQL statement {verb}"


def _calls_nothing(tokens: list[str]) -> bool:
    """A plan runs nothing, and the brackets of the others hold options."""
    is_plan = tokens[0] == "EXPLAIN" and not {"ANALYZE", "ANALYSE"} & set(tokens)
    return is_plan or tokens[0] in ("PRAGMA", "ATTACH")


def _change_in_query(tokens: list[str]) -> str:
    depth, has_query = 0, False
    for before, token, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        depth += (token == "(") - (token == ")")
        has_query |= depth == 0 and token in _QUERIES and token != "WITH"
        is_name = before in {".", "AS", "FOR", "KEY"} or after in {"(", ")", ",", "FROM", ""}
        if token in _DML and (not is_name or (token, after) == ("DELETE", "FROM")):
            return f"it runs the SQL statement {token}"
        if token == "INTO":
            return "it runs the SQL statement SELECT INTO"
        if (before, token) == (".", "NEXTVAL") or (before, token, after) == (
            "NEXT",
            "VALUE",
            "FOR",
        ):
            return "it advances a SQL sequence"
    hidden = tokens[0] == "WITH" and not has_query and any(UNSEEN in token for token in tokens)
    return UNSEEN_SQL if hidden else ""


def _change_in_pragma(tokens: list[str]) -> str:
    if not tokens or UNSEEN in tokens[0]:
        return UNSEEN_SQL
    name, *value = tokens
    if name in ACTING_PRAGMAS or (value and name not in HARMLESS_PRAGMAS):
        return f"it runs the SQL statement PRAGMA {name.lower()}"
    return ""

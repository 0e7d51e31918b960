"""Which SQL shows a change."""

import re

from pipelines.effects.unseen import UNSEEN, first_reason
from runners.kernel.databases import ACTING_PRAGMAS, HARMLESS_PRAGMAS

_TOKEN = re.compile(
    r"""
      (?P<comment> --[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<quoted> '[^']*' | "[^"]*" | `[^`]*` | \[[^\[\]';]*\]
                | \$(?P<tag>\w*)\$.*?\$(?P=tag)\$ )
    | [\w\0]+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_QUERIES = {"SELECT", "VALUES", "TABLE", "FROM", "WITH"}
_HARMLESS = {
    *("SHOW", "DESCRIBE", "DESC", "SUMMARIZE", "USE", "ATTACH", "DETACH"),
    *("BEGIN", "START", "COMMIT", "END", "ROLLBACK", "SAVEPOINT", "RELEASE"),
}
_DML = {"INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE"}
_WRITING_FUNCTIONS = {
    *("NEXTVAL", "SETVAL", "WRITEFILE", "LOAD_EXTENSION", "LO_EXPORT", "LO_IMPORT", "LO_UNLINK"),
    *("PG_TERMINATE_BACKEND", "PG_CANCEL_BACKEND", "PG_RELOAD_CONF", "DBLINK_EXEC"),
}
UNSEEN_SQL = "it runs SQL whose verb cannot be seen"


def change_in_sql(text: str) -> str:
    """Why this statement or script counts as a change, or ""."""
    return first_reason(_change_in_statement(tokens) for tokens in _statements(text))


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
        elif match["quoted"]:
            statements[-1].append("''")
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
        return _change_in_query(tokens) if {"ANALYZE", "ANALYSE"} & set(tokens) else ""
    if verb in _HARMLESS or (verb == "SET" and not {"GLOBAL", "PERSIST"} & set(tokens)):
        return ""
    return f"it runs the SQL statement {verb}"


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
        if token in _WRITING_FUNCTIONS and after == "(":
            return f"it calls the SQL function {token.lower()}"
    hidden = tokens[0] == "WITH" and not has_query and any(UNSEEN in token for token in tokens)
    return UNSEEN_SQL if hidden else ""


def _change_in_pragma(tokens: list[str]) -> str:
    if not tokens or UNSEEN in tokens[0]:
        return UNSEEN_SQL
    name, *value = tokens
    if name in ACTING_PRAGMAS or (value and name not in HARMLESS_PRAGMAS):
        return f"it runs the SQL statement PRAGMA {name.lower()}"
    return ""

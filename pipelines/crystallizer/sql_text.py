"""The values in SQL, and the column that each belongs to."""

import itertools
import re
from collections.abc import Iterator

from pipelines.crystallizer.pieces import SEPARATOR, Kind, Piece, Token, number_in, split

LOOKS_LIKE_SQL = re.compile(
    r"\s*(?:(?:select|with)\s.*\bfrom\b|insert\s.*\binto\b|update\s.*\bset\b|delete\s+from\b)",
    re.IGNORECASE | re.DOTALL,
)
QUOTED_PUNCTUATION = " .,:@/+-#&()!?"
_QUOTED = rf"'\w[\w{re.escape(QUOTED_PUNCTUATION)}]*'"
_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"
_MARK = r"\?|%s"
_TOKEN = re.compile(
    rf"""
      (?P<fixed> --[^\n]* | /\*.*?\*/ | `[^`]*` | [:$@?]\w+ | %\(\w+\)s | \{{[^{{}}]*\}} )
    | (?P<opening> \bIN\s*\( ) \s* (?:
          (?P<texts> {_QUOTED} (?:\s*,\s*{_QUOTED})* )
        | (?P<numbers> {_NUMBER} (?:\s*,\s*{_NUMBER})* )
        | (?P<marks> (?:{_MARK}) (?:\s*,\s*(?:{_MARK}))* )
      ) \s* \)
    | (?P<quoted> '(?:[^']|'')*'? | "[^"]*"? )
    | (?P<mark> {_MARK} )
    | (?P<number> (?:(?<=[=(,<>])-|(?<=[=(,<>]\ )-)? (?<![\w.]) [0-9]+(?:\.[0-9]+)? (?![\w.]) )
    | (?P<word> \w+ )
    | .
    """,
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_KEYWORDS = re.compile(
    r"select|distinct|all|from|where|and|or|not|in|is|null|like|ilike|glob|between|exists|as|on"
    r"|join|inner|left|right|outer|cross|using|group|order|by|having|limit|offset|union|except"
    r"|intersect|asc|desc|case|when|then|else|end|with|insert|into|values|update|set|delete"
    r"|replace|create|drop|alter|table|index|view|pragma|vacuum|attach|returning|true|false",
    re.IGNORECASE,
)
_COMPARED = re.compile(
    r"""(?P<column>\w+)["`)\s]*(?:
        (?P<operator>[<>]=?|[!=]?=|<>|(?:\snot)?\s(?:i?like|glob|in\s*\())
      | (?P<between>\sbetween)(?P<upper>\s+\S+\s+and)?
      | [-+]
    )\s*(?:\w+\()?$""",
    re.VERBOSE | re.IGNORECASE,
)
_CLAUSE = re.compile(r"\b(limit|offset|from|join|by|select)\s+$", re.IGNORECASE)
_CLAUSE_LABELS = {"from": "table", "join": "table", "by": "column", "select": "column"}
_INSERT = re.compile(r"\(([^()]*)\)\s*values\s*\(", re.IGNORECASE)
_VALUES_START = re.compile(r"\b(?:where|values|set|having)\b", re.IGNORECASE)
_LOOK_BACK = 120


def canonical(sql: str) -> str:
    """One spelling for lists and decimals. Those in a select list name a column, and so stay."""
    start = _VALUES_START.search(sql)
    result = ""
    for match in _TOKEN.finditer(sql):
        text = match[0]
        if start is None or match.start() < start.end():
            pass
        elif match["opening"]:
            items = re.findall(f"{_QUOTED}|{_NUMBER}|{_MARK}", text[len(match["opening"]) :])
            text = f"{match['opening']}{SEPARATOR.join(items)})"
        elif match["number"]:
            text = re.sub(r"(\.[0-9]+?)0+$", r"\1", text)
        result += text
    return result


def squeezed(sql: str, quote: str = "") -> str:
    """The same for statements that differ only in how they are broken into lines and indented."""
    parts = [" " if match[0].isspace() else match[0] for match in _TOKEN.finditer(quote + sql)]
    text = "".join(
        f"{part}\n" if part.startswith("--") else part
        for previous, part in itertools.pairwise(["", *parts])
        if (previous, part) != (" ", " ")
    )[len(quote) :]
    # Other text may be joined on, so a plain space at either end stays.
    text = text.removeprefix(" ") if sql.startswith("\n") else text
    return text.removesuffix(" ") if re.search(r"\n *\Z", sql) else text


def tokens(sql: str, *, quote: str = "", names: bool = False) -> Iterator[Token]:
    """`quote` is open where the text starts. With `names`, tables and columns may vary too."""
    sql = quote + sql
    for match in _TOKEN.finditer(sql):
        text = match[0]
        if match["quoted"]:
            yield "" if quote and not match.start() else text[0]
            yield from split(text[1:], QUOTED_PUNCTUATION, Kind.TEXT, _label(sql, match.start()))
        elif match["opening"] and (piece := _list(match, sql)):
            yield from (match["opening"], piece, ")")
        elif match["number"] and number_in(text) is not None:
            label = _label(sql, match.start())
            # `ORDER BY 2` names a column.
            yield Piece(Kind.NUMBER, text, label) if names or label != "column" else text
        elif names and match["word"] and _is_name(match, sql):
            yield Piece(Kind.NAME, text, _label(sql, match.start()) or "column")
        else:
            yield text


def labels_of_marks(sql: str) -> list[str]:
    """What each `?` stands for, in order."""
    labels = []
    for match in _TOKEN.finditer(sql):
        if match["mark"]:
            labels.append(_label(sql, match.start()))
        elif match["marks"]:
            labels += [_label(sql, match.end("opening"))] * (match["marks"].count(",") + 1)
    return labels


def items_of(piece: Piece) -> list[str | int | float | None]:
    if piece.kind is Kind.TEXTS:
        return list(piece.text[1:-1].split(f"'{SEPARATOR}'"))
    return [number_in(item) for item in piece.text.split(SEPARATOR)]


def _list(match: re.Match[str], sql: str) -> Piece | None:
    kind = Kind(match.lastgroup or "")
    label = _label(sql, match.end("opening"))
    piece = Piece(kind, match[kind], label if label.endswith("s") or not label else f"{label}s")
    written = re.findall(f"{_QUOTED}|{_NUMBER}|{_MARK}", piece.text)
    if match[0] != f"{match['opening']}{SEPARATOR.join(written)})" or ".." in piece.text:
        return None
    return None if kind is Kind.NUMBERS and None in items_of(piece) else piece


def _is_name(match: re.Match[str], sql: str) -> bool:
    is_function = sql[match.end() : match.end() + 1] == "("
    return not (is_function or _KEYWORDS.fullmatch(match[0]) or match[0][0].isdigit())


def _label(sql: str, position: int) -> str:
    before = sql[max(position - _LOOK_BACK, 0) : position]
    if clause := _CLAUSE.search(before):
        return _CLAUSE_LABELS.get(clause[1].lower(), clause[1].lower())
    if compared := _COMPARED.search(before):
        operator = compared["operator"] or ""
        if compared["upper"] or operator in ("<", "<="):
            return f"max_{compared['column']}"
        if operator in ("!=", "<>") or operator.lower().lstrip().startswith("not"):
            return f"excluded_{compared['column']}"
        lower = compared["between"] or operator in (">", ">=")
        return f"min_{compared['column']}" if lower else compared["column"]
    if (insert := _INSERT.search(sql)) and insert.end() <= position:
        columns = re.findall(r"\w+", insert[1])
        index = re.sub(r"'[^']*'|\([^()]*\)", "", sql[insert.end() : position]).count(",")
        return columns[index % len(columns)] if columns else ""
    return ""

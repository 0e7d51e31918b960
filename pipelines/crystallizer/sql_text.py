"""The values in SQL, and the column that each belongs to."""

import functools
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
_AFTER_NAMING = {"from", "where", "having", "values", "set", "insert", "update", "delete", "with"}
_BEFORE_VALUE = re.compile(r"(?:[=<>(,]|\bbetween|\band)\s*$", re.IGNORECASE)
_TIGHT = set("=<>!,();")
_FORMAT_FIELD = re.compile(r"%(?:\(\w+\))?[sd]|\{\w*\}|\$\w+")
_LOOK_BACK = 120
# Past this many characters of an INSERT's rows, a value is not named after its column.
_NAMED_ROWS = 2000


def _scanned(sql: str) -> Iterator[tuple[re.Match[str], bool]]:
    """Each token, and whether its spelling is free. In a select list it names a column."""
    # For each open bracket. Text that starts in mid-statement may be in a select list.
    naming = [True]
    for match in _TOKEN.finditer(sql):
        word = match[0].lower()
        if word == ")" and len(naming) > 1:
            naming.pop()
        elif word in _AFTER_NAMING:
            naming[-1] = False
        yield match, not any(naming) or word in ("select", "as")
        if word == "(":
            naming.append(False)
        elif word in ("select", "returning"):
            naming[-1] = True


def _normal(match: re.Match[str]) -> str:
    """One spelling for a list, and for a decimal that stands alone as a value."""
    if match["opening"]:
        items = re.findall(f"{_QUOTED}|{_NUMBER}|{_MARK}", match[0][len(match["opening"]) :])
        return SEPARATOR.join(items)
    before = match.string[max(match.start() - _LOOK_BACK, 0) : match.start()]
    return re.sub(r"(\.[0-9]+?)0+$", r"\1", match[0]) if _BEFORE_VALUE.search(before) else match[0]


def squeezed(sql: str, quote: str = "") -> str:
    """The same for statements that differ only in layout, comments and the case of keywords."""
    text, spaced, after_tight = "", False, False
    for match, free in _scanned(quote + sql):
        part = match[0]
        if part.isspace() or re.match(r"--|/\*(?![+!])", part):
            spaced = True
            continue
        if free and match["opening"]:
            part = f"in({_normal(match)})"
        elif free and match["number"]:
            part = _normal(match)
        elif free and _KEYWORDS.fullmatch(part):
            part = part.lower()
        tight = free and part in _TIGHT
        text += " " * (spaced and not tight and not after_tight) + part
        spaced, after_tight = False, tight or (free and bool(match["opening"]))
    # Other text may be joined on, so a plain space at either end stays.
    text = text[len(quote) :]
    text = text if sql.startswith(" ") else text.removeprefix(" ")
    trailing = spaced and not after_tight and not re.search(r"\n *\Z", sql)
    return text.removesuffix(";") + " " * trailing


def tokens(sql: str, *, quote: str = "", names: bool = False) -> Iterator[Token]:
    """`quote` is open where the text starts. With `names`, tables and columns may vary too."""
    sql = quote + sql
    for match, free in _scanned(sql):
        text = match[0]
        if match["quoted"]:
            yield "" if quote and not match.start() else text[0]
            label = _label(sql, match.start())
            is_field = _FORMAT_FIELD.fullmatch(text[1:-1])
            yield from (
                [text[1:]] if is_field else split(text[1:], QUOTED_PUNCTUATION, Kind.TEXT, label)
            )
        elif match["opening"] and (piece := _list(match, sql, free)):
            yield from (match["opening"], piece, ")")
        elif match["number"] and number_in(number := _normal(match) if free else text) is not None:
            label = _label(sql, match.start())
            # `ORDER BY 2` names a column.
            yield Piece(Kind.NUMBER, number, label, text) if names or label != "column" else text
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


def _list(match: re.Match[str], sql: str, free: bool) -> Piece | None:
    kind, label = Kind(match.lastgroup or ""), _label(sql, match.end("opening"))
    plural = label if label.endswith("s") or not label else f"{label}s"
    piece = Piece(kind, _normal(match), plural, match[0][len(match["opening"]) : -1])
    if (not free and piece.spelling != piece.text) or ".." in piece.text:
        return None
    return None if kind is Kind.NUMBERS and None in items_of(piece) else piece


def _is_name(match: re.Match[str], sql: str) -> bool:
    is_function = sql[match.end() : match.end() + 1] == "("
    return not (is_function or _KEYWORDS.fullmatch(match[0]) or match[0][0].isdigit())


def _label(sql: str, position: int) -> str:
    before = sql[max(position - _LOOK_BACK, 0) : position]
    if before.rstrip().removesuffix("(").rstrip().endswith(","):
        return _inserted_column(sql, position)
    if clause := _CLAUSE.search(before):
        return _CLAUSE_LABELS.get(clause[1].lower(), clause[1].lower())
    if re.search(r"table_x?info\(\s*$", before, re.IGNORECASE):
        return "table"
    if compared := _COMPARED.search(before):
        operator = compared["operator"] or ""
        if compared["upper"] or operator in ("<", "<="):
            return f"max_{compared['column']}"
        if operator in ("!=", "<>") or operator.lower().lstrip().startswith("not"):
            return f"excluded_{compared['column']}"
        lower = compared["between"] or operator in (">", ">=")
        return f"min_{compared['column']}" if lower else compared["column"]
    return _inserted_column(sql, position)


# Each of a statement's values asks.
_insert_in = functools.lru_cache(maxsize=8)(_INSERT.search)


def _inserted_column(sql: str, position: int) -> str:
    if (insert := _insert_in(sql)) and 0 <= position - insert.end() <= _NAMED_ROWS:
        columns = re.findall(r"\w+", insert[1])
        index = re.sub(r"'[^']*'|\([^()]*\)", "", sql[insert.end() : position]).count(",")
        return columns[index % len(columns)] if columns else ""
    return ""

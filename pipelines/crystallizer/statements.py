"""The code that a command hands to a program: SQL, a filter, a script. Only literals may vary."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from pipelines.crystallizer import sql_text
from pipelines.crystallizer.choices import name_of
from pipelines.crystallizer.pieces import PUNCTUATION, Kind, Piece, Token, split
from pipelines.effects.shell_syntax import Command, Word

Reader = Callable[[str], Iterator[Token]]

# A table may vary in a statement that only describes it.
_DESCRIBES = re.compile(
    r"(\s*(?:\.(?:schema|indexes|dump) |\\d\w*\+? |desc(?:ribe)? |show create table "
    r"|pragma (?:table_x?info|index_list|foreign_key_list)\()\s*)(\w+)(\)?;?\s*)",
    re.IGNORECASE,
)
_LITERAL = re.compile(
    r"""(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote))[^\\])*)(?P=quote)|(?<![\w.$])\d+(?![\w.])"""
)
_SED_PART = r"(?:\\.|(?!(?P=mark))[^\\])*"
_SED_LITERAL = re.compile(
    rf"s(?P<mark>[^\w\s\\])(?P<old>{_SED_PART})(?P=mark)(?P<new>{_SED_PART})(?P=mark)"
    r"|/(?P<address>(?:\\.|[^/\\])*)/|(?P<line>\d+)"
)


def _sql(text: str) -> Iterator[Token]:
    if described := _DESCRIBES.fullmatch(text):
        return iter([described[1], Piece(Kind.TEXT, described[2], "table"), described[3]])
    return sql_text.tokens(text)


def _code(text: str) -> Iterator[Token]:
    position = 0
    for literal in _LITERAL.finditer(text):
        start, end = literal.span("text" if literal["quote"] else 0)
        yield text[position:start]
        inside, position = text[start:end], end
        yield from _values(inside) if literal["quote"] else [Piece(Kind.NUMBER, inside)]
    yield text[position:]


def _sed(text: str) -> Iterator[Token]:
    position = 0
    for literal in _SED_LITERAL.finditer(text):
        for part in filter(literal.group, ("old", "new", "address", "line")):
            yield text[position : literal.start(part)]
            position, inside = literal.end(part), literal[part]
            yield from [Piece(Kind.NUMBER, inside)] if part == "line" else _values(inside)
    yield text[position:]


def _values(text: str) -> Iterator[Token]:
    return split(text, PUNCTUATION, Kind.TEXT)


class _Language(NamedTuple):
    read: Reader
    # The options whose value is code, as a pattern.
    options: str
    # Which operands are code, unless such an option gave it.
    operands: slice = slice(0)
    # Its other options that take a value, each once for each value.
    valued: str = ""
    reads_input: bool = True


_FIRST, _AFTER_THE_DATABASE = slice(1), slice(1, None)
_LANGUAGES = {
    name: language
    for names, language in {
        "sqlite3 duckdb": _Language(
            _sql, "--?cmd|-[cs]", _AFTER_THE_DATABASE, "-init -separator -newline -nullvalue -vfs"
        ),
        "psql dbshell": _Language(_sql, "-[AatqXxwe]*c|--command"),
        "mysql mariadb": _Language(_sql, "-[BNstvrE]*e|--execute"),
        "sqlcmd": _Language(_sql, "-[Qq]"),
        "clickhouse-client clickhouse cqlsh snowsql trino influx": _Language(
            _sql, "-[qe]|--query|--?execute"
        ),
        "bq": _Language(_sql, "--query", slice(1, None)),
        "mongosh mongo": _Language(_code, "--eval"),
        "jq yq": _Language(
            _code, "--expression", _FIRST, "--arg --arg --argjson --argjson --indent -o -p", False
        ),
        "sed": _Language(_sed, "-[nEr]*e|--expression", _FIRST, "-f -l", False),
        "manage.py": _Language(_code, "-c|--command"),
    }.items()
    for name in names.split()
}
_TYPISTS = {"echo", "printf", "cat"}


def statements_in(commands: Sequence[Command]) -> Iterator[tuple[Word, int, Reader]]:
    """Each word that is code, with the length of an option that it starts with."""
    for number, command in enumerate(commands):
        names = [name_of(word.text) for word in command.words]
        # A client may follow `docker exec` or any other program.
        for start in (index for index, name in enumerate(names) if name in _LANGUAGES):
            language = _LANGUAGES[names[start]]
            if language.operands != slice(0) and not _is_run(names, start):
                continue
            yield from _given(command.words[start + 1 :], language)
            if language.reads_input:
                earlier = commands[number - 1] if command.is_piped_into else Command()
                typed = earlier.words[1:] if _TYPISTS.intersection(earlier.argv[:1]) else []
                if earlier.argv[:1] == ["cat"]:
                    typed = [earlier.stdin] if earlier.stdin else []
                fed = [command.stdin] if command.stdin else typed
                yield from ((word, 0, language.read) for word in fed)


def _is_run(names: Sequence[str], index: int) -> bool:
    """As opposed to looked for, as in `grep sed notes.txt`."""
    return not index or names[0] not in {"grep", "rg", "which", "man", "echo", "git"}


def _given(words: Sequence[Word], language: _Language) -> Iterator[tuple[Word, int, Reader]]:
    operands: list[Word] = []
    rest, valued, has_code = iter(words), language.valued.split(), False
    for word in rest:
        option = re.match(f"(?:{language.options})=?", word.text)
        # `-csv` is an option of its own, and `-c'select 1'` is none.
        if option and not (language.operands != slice(0) and word.text[option.end() :].isalpha()):
            code = word if word.text[option.end() :] else next(rest, None)
            yield from [(code, option.end() * (code is word), language.read)] if code else []
            has_code = True
        elif word.text.startswith("-") and not re.match(r"--?\s", word.text):
            for _ in range(valued.count(word.text)):
                next(rest, None)
        elif word.text:
            operands.append(word)
    if not (has_code and language.operands == _FIRST):
        yield from ((word, 0, language.read) for word in operands[language.operands])

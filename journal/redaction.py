"""Taking secrets out of text before it is stored.

A secret gives way to a mark, and nothing around it changes. In Python code only strings and
comments are touched, so it still parses. A secret that is the value of an environment variable
gets a mark that names the variable, from which the crystallizer can write an environment reference.
"""

import functools
import json
import os
import re
import symtable
import sys
import threading
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from journal import command_secrets, secret_patterns
from journal.secret_patterns import Span

MARK = re.compile(r"\[REDACTED:[\w:-]+\]")
ENVIRONMENT_MARK = re.compile(r"\[REDACTED:env:(\w+)\]")

_TOKEN_MARK = "[REDACTED:token]"
_SECRET_MARK = "[REDACTED:secret]"
_SHORTEST_VARIABLE = 8
# A known secret this long is no name or number that code would hold by chance.
_UNMISTAKABLE = 20
_WORD = re.compile(r"[A-Za-z_-]+")
_MOST_NOTED = 200

_LITERAL = re.compile(
    r"#(?P<comment>[^\n]*)"
    r"|(?P<format>\b(?:r?f|fr))?(?P<quote>\"\"\"|'''|\"|')"
    r"(?P<body>(?:[^\\'\"]++|\\.|(?!(?P=quote))['\"])*+)(?P=quote)",
    re.DOTALL | re.IGNORECASE,
)
_FIELD = re.compile(r"\{\{|\}\}|\{(?P<code>[^{}]*+)\}?")

# Replaced whole, since other threads read it.
_noted: dict[str, str] = {}
_noting = threading.Lock()


def redact(text: str) -> str:
    pieces: list[str] = []
    position = 0
    for (start, end), mark in marks_for(text):
        pieces += [text[position:start], mark]
        position = end
    return "".join(pieces) + text[position:]


def marks_for(text: str) -> list[tuple[Span, str]]:
    """Each stretch that `redact` takes out, in order, with the mark that it leaves."""
    known = _known_secrets()
    marks: list[tuple[Span, str]] = []
    position = 0
    found = sorted(_find(text).items(), key=lambda item: (item[0][0], -item[0][1]))
    for (start, end), mark in found:
        if end <= position or MARK.search(text, start, end):
            continue
        if start < position:
            marks[-1] = (marks[-1][0][0], end), _SECRET_MARK
        else:
            marks.append(((start, end), known.get(text[start:end], mark)))
        position = end
    return marks


def lines_with_secrets(text: str) -> list[int]:
    """The number of each line on which a secret starts."""
    return sorted({text.count("\n", 0, start) + 1 for (start, _), _ in marks_for(text)})


def secrets_in(text: str) -> set[str]:
    """What `redact` would take out, so that it can be recognised elsewhere."""
    return {text[start:end] for start, end in _find(text)}


def redact_copies(value: Any, secrets: Collection[str]) -> Any:
    """Take secrets that were found elsewhere out of each string in a JSON value."""
    if isinstance(value, dict):
        return {key: redact_copies(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_copies(item, secrets) for item in value]
    if isinstance(value, str):
        for secret in sorted(secrets, key=len, reverse=True):
            if _is_distinctive(secret):
                value = value.replace(secret, _known_secrets().get(secret, _SECRET_MARK))
    return value


def _is_distinctive(secret: str) -> bool:
    """A password such as "postgres" is also a word, so it goes only where a password stands."""
    if len(secret) >= _UNMISTAKABLE:
        return True
    return len(secret) >= _SHORTEST_VARIABLE and not _WORD.fullmatch(secret)


def _find(text: str) -> dict[Span, str]:
    known = _known_secrets()
    certain = dict.fromkeys(secret_patterns.by_shape(text), _TOKEN_MARK)
    likely = dict.fromkeys(secret_patterns.by_context(text), _SECRET_MARK)
    for secret, mark in known.items():
        if secret in text and _is_distinctive(secret):
            spans = (match.span() for match in re.finditer(re.escape(secret), text))
            (certain if len(secret) >= _UNMISTAKABLE else likely).update(dict.fromkeys(spans, mark))
    if likely and _is_python(text):
        likely = _outside_code(text, likely)
    return likely | certain


def redact_json(value: Any) -> Any:
    """Redact each string in a JSON value, and the whole of one under a telling key."""
    return _redact_under("", value)


def holds_secret(text: str) -> bool:
    """Whether the text has a secret in it, or the mark of one."""
    return bool(MARK.search(redact(text)))


def _redact_under(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {redact_json(name): _redact_under(str(name), item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_redact_under(key, item) for item in _without_passwords(value)]
    if not isinstance(value, str):
        return value
    redacted = redact(value)
    if key and not MARK.search(redacted) and secret_patterns.is_secret(key, value):
        return _known_secrets().get(value, _SECRET_MARK)
    return redacted


def _without_passwords(items: Sequence[Any]) -> Sequence[Any]:
    """A list may be a command's words, of which one alone does not show that it is a password."""
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return items
    listed = json.dumps(items)
    for password in {listed[start:end] for start, end in command_secrets.passwords_in(listed)}:
        items = [_SECRET_MARK if password == json.dumps(item)[1:-1] else item for item in items]
        items = [f"-p{_SECRET_MARK}" if item == f"-p{password}" else item for item in items]
    return items


def _is_python(text: str) -> bool:
    try:
        # The cheapest way to run the parser: it builds no syntax tree of Python objects.
        symtable.symtable(text, "<text>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return True


def _outside_code(source: str, found: dict[Span, str]) -> dict[Span, str]:
    """Keep what lies inside one string or comment. The rest is names and expressions."""
    literals = [(-1, -1), *_literals(source, 0, len(source))]
    # An env file or flat YAML can be valid Python too. It calls nothing and imports nothing.
    settings_file = "(" not in source and "import " not in source

    def stays(start: int, end: int) -> bool:
        if end <= literals[bisect_right(literals, start, key=lambda span: span[0]) - 1][1]:
            return True
        return settings_file and source[end : end + 1] in ("", "\r", "\n", "&", ";")

    return {span: mark for span, mark in found.items() if stays(*span)}


def _literals(source: str, start: int, end: int) -> Iterator[Span]:
    """The text of each comment and string, in order, without an f-string's expressions."""
    for literal in _LITERAL.finditer(source, start, end):
        position, stop = literal.span("body" if literal["quote"] else "comment")
        for field in _FIELD.finditer(source, position, stop) if literal["format"] else ():
            if field["code"] is not None:
                yield position, field.start()
                yield from _literals(source, *field.span("code"))
                position = field.end()
        yield position, stop


def secrets_of(values: Mapping[str, Any]) -> dict[str, str]:
    """Each secret that stands under a telling name, with that name."""
    return {
        value: name
        for name, value in values.items()
        if isinstance(value, str) and len(value) >= _SHORTEST_VARIABLE and value[0] != "/"
        if name.isidentifier() and secret_patterns.is_secret(name, value)
    }


def note_secrets(secrets: Iterable[str]) -> None:
    """Redact these too while this process lives. Their marks name no variable: ours may differ."""
    global _noted
    with _noting:
        newest = list(_noted | dict.fromkeys(secrets))[-_MOST_NOTED:]
        _noted = dict.fromkeys(newest, _SECRET_MARK)


def noted_secrets() -> list[str]:
    return list(_noted)


def _known_secrets() -> dict[str, str]:
    return _noted | _own_secrets()


@functools.cache
def _own_secrets() -> dict[str, str]:
    """The marks of the daemon's own secrets and of those in its environment."""
    named = {value: f"[REDACTED:env:{name}]" for value, name in secrets_of(os.environ).items()}
    # A command that needs no daemon has no settings, and Django is slow to import.
    django = sys.modules.get("django.conf")
    return dict.fromkeys(django.settings.EMERGE_SECRETS if django else (), _TOKEN_MARK) | named

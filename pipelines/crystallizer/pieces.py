"""The parts of a text that may vary without changing what the text means."""

import os.path
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    # Data that nothing parses.
    FREE = "free"
    # Letters, digits and harmless punctuation, in quotes.
    TEXT = "text"
    # The same without quotes, so that digits alone are a number.
    WORD = "word"
    # The same in a path, where the part that varies may be shorter than the piece.
    PATH = "path"
    # In SQL: a number, a table or column, the items of `IN (…)`, and its `?, ?, ?`.
    NUMBER = "number"
    NAME = "name"
    TEXTS = "texts"
    NUMBERS = "numbers"
    MARKS = "marks"


@dataclass(frozen=True)
class Piece:
    kind: Kind
    text: str
    # What the text around it calls it.
    label: str = ""
    # How the run spelled it, where that is not `text`, as with 1.50.
    spelling: str = ""

    @property
    def written(self) -> str:
        return self.spelling or self.text


Token = str | Piece
SEPARATOR = ", "
# What a value may hold, beside word characters, where it stands in quotes.
PUNCTUATION = " .,:@/+-"


def split(text: str, punctuation: str, kind: Kind, label: str = "") -> Iterator[Token]:
    """Runs of word characters and this punctuation are pieces. The rest is fixed.

    A piece starts with a word character and never holds `..`, so it cannot become an option, an
    absolute path or a way out of a folder.
    """
    position = 0
    for match in re.finditer(rf"\w(?:(?!\.\.)[\w{re.escape(punctuation)}])*", text):
        yield text[position : match.start()]
        yield Piece(kind, match[0], label)
        position = match.end()
    yield text[position:]


def joined(tokens: Iterator[Token] | list[Token]) -> list[Token]:
    """The same tokens with no empty text, and no two fixed texts in a row."""
    result: list[Token] = []
    for token in tokens:
        if isinstance(token, str) and result and isinstance(result[-1], str):
            result[-1] += token
        elif token != "":
            result.append(token)
    return result


def number_in(text: str) -> int | float | None:
    """The number that Python would write exactly so."""
    if not re.fullmatch(r"-?[0-9]{1,18}(?:\.[0-9]+)?", text):
        return None
    number = float(text) if "." in text else int(text)
    return number if str(number) == text else None


def without_affixes(paths: Sequence[str]) -> tuple[str, list[str], str]:
    """The start and end that all these share, and what lies between. A date stays whole."""
    shared = _shared_start(paths)
    start = re.match(r"(?:.*/)?(?:.*[^\W\d_][^\W_]*[_.\- ])?", shared)
    assert start
    rests = [path[start.end() :] for path in paths]
    shared = _shared_start([rest[::-1] for rest in rests])[::-1]
    end = re.search(r"(?:/|[_.\- ][^\W\d_]).*|$", shared)
    assert end
    cores = [rest[: len(rest) - len(end[0])] for rest in rests]
    if all(re.match(r"\w", core) for core in cores):
        return start[0], cores, end[0]
    return "", list(paths), ""


def without_shared_words(texts: Sequence[str]) -> tuple[str, list[str], str]:
    """The whole words that all these start and end with, and what lies between."""
    start = re.sub(r"\S*$", "", _shared_start(texts))
    ending = _shared_start([text[len(start) :][::-1] for text in texts])[::-1]
    end = re.sub(r"^[^\s:]*", "", ending)
    cores = [text[len(start) : len(text) - len(end)] for text in texts]
    return (start, cores, end) if all(cores) else ("", list(texts), "")


def _shared_start(texts: Sequence[str]) -> str:
    return os.path.commonprefix(list(texts))  # noqa: RUF071 - by character is what is meant

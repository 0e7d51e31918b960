"""Keeps a command's values out of what chooses its action, and out of the code that it hands on."""

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from pipelines.crystallizer import choices, sql_text
from pipelines.crystallizer.pieces import Kind, Piece, Token
from pipelines.crystallizer.statements import Reader, statements_in
from pipelines.effects.shell_syntax import Command, ShellSyntaxError, Word, read_script

# The text before a stretch, and after it.
Around = tuple[str, str]

# One command, whose words are what stands between its spaces. It needs no parsing.
_PLAIN = re.compile(r"[\w./-]+ [\w ./:=@,+-]*")


class Code(NamedTuple):
    """A word that its program runs, once past an option of this length."""

    skip: int
    read: Reader

    def tokens(self, word: str, names: bool) -> Iterator[Token]:
        code = word[self.skip :]
        if names and sql_text.LOOKS_LIKE_SQL.match(code):
            return sql_text.tokens(code, names=True)
        return self.read(code)


@functools.lru_cache(maxsize=256)
def parts_of(words: tuple[str, ...]) -> tuple[set[int], dict[int, Code]]:
    """By position in a list of arguments: the words that choose, and those that are code."""
    command = Command([Word(text, index, index) for index, text in enumerate(words)])
    code = {word.start: Code(skip, read) for word, skip, read in statements_in([command])}
    return choices.chosen(words), code


def in_word(text: str, around: Around, code: Code, *, names: bool) -> Iterator[Token]:
    """A stretch of a word that is code."""
    word = text.join(around)
    return _cut_out(text, len(around[0]), placed(word, code.tokens(word, names), code.skip))


def in_line(text: str, around: Around, tokens: Iterable[Token], *, names: bool) -> Iterator[Token]:
    """A stretch of a shell line. `tokens` is how it reads alone."""
    line, start = text.join(around), len(around[0])
    found = narrowed(line, dict(placed(line, tokens, start)), commands_in(line), names=names)
    return _cut_out(text, start, found.items())


def narrowed(
    line: str, found: dict[int, Piece], commands: list[Command], *, names: bool = False
) -> dict[int, Piece]:
    """What is left of these pieces, by where each starts and in order."""
    chosen = [
        command.words[index]
        for command in commands
        for index in choices.chosen([word.text for word in command.words])
    ]
    statements = list(statements_in(commands))
    # A word in backticks has no place of its own in the line.
    unplaced = [w.text for w in (*chosen, *(w for w, _, _ in statements)) if w.start == w.end]
    found = {
        at: piece
        for at, piece in found.items()
        if not is_in(at, chosen) and not any(piece.written in text for text in unplaced)
    }
    for word, skip, read in statements:
        inside = {at: found.pop(at) for at in list(found) if is_in(at, [word])}
        found |= _literals(line, word, Code(skip, read), inside, names)
    return dict(sorted(found.items()))


def commands_in(line: str) -> list[Command]:
    if _PLAIN.fullmatch(line):
        return [Command([Word(word[0], *word.span()) for word in re.finditer(r"\S+", line)])]
    try:
        return read_script(line).commands
    except ShellSyntaxError:
        return []


def placed(text: str, tokens: Iterable[Token], position: int = 0) -> Iterator[tuple[int, Piece]]:
    """Each piece with its start, as far as the tokens spell the text."""
    for token in tokens:
        spelled = token if isinstance(token, str) else token.written
        if not text.startswith(spelled, position):
            return
        if isinstance(token, Piece):
            yield position, token
        position += len(spelled)


def is_in(position: int, words: list[Word]) -> bool:
    return any(word.start <= position < word.end for word in words)


def _literals(
    line: str, word: Word, code: Code, inside: dict[int, Piece], names: bool
) -> dict[int, Piece]:
    """Of the code in this word. `inside` is what would be a value in any other word."""
    text = word.text[code.skip :]
    if not inside or not text:
        return {}
    tokens = code.tokens(word.text, names)
    start = line.find(text, word.start, word.end)
    if start >= 0:
        return dict(placed(line, tokens, start))
    # Its quotes or escapes make the line spell it otherwise.
    literals = [token.written for token in tokens if isinstance(token, Piece)]
    return {at: piece for at, piece in inside.items() if piece.written in literals}


def _cut_out(text: str, start: int, found: Iterable[tuple[int, Piece]]) -> Iterator[Token]:
    """The tokens of the stretch at `start`, given the pieces of the whole."""
    position = 0
    for at, piece in found:
        first, end = max(at - start, 0), max(at - start + len(piece.written), 0)
        own = text[first:end]
        if own == piece.written:
            yield from (text[position:first], piece)
        elif piece.kind is Kind.TEXT and re.match(r"\w", own):
            yield from (text[position:first], replace(piece, text=own, spelling=""))
        else:
            continue
        position = end
    yield text[position:]

"""Where in a shell line another value would not change what the line does."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pipelines.crystallizer import command_text
from pipelines.crystallizer.pieces import Kind, Piece, Token
from pipelines.effects.shell_syntax import Command, ShellSyntaxError, Word, read_script
from pipelines.span_crystallizer import bash_lines, choices
from pipelines.span_crystallizer.statements import Reader, statements_in

Stretch = tuple[int, int]

# One command, whose words are what stands between its spaces. It needs no parsing.
_PLAIN = re.compile(r"[\w./-]+ [\w ./:=@,+-]*")
_MAY_HOLD_PROSE = re.compile(r"<<|-\w+[\s\\]+['\"]")


@dataclass(frozen=True)
class LineValues:
    # By where each starts, in order.
    pieces: dict[int, Piece]
    # The starts of those that read like a subcommand, though nothing is known of them.
    verbs: frozenset[int]

    @classmethod
    def of(cls, line: str) -> "LineValues":
        # The two agree on any other line, and the second is twice as fast.
        split = bash_lines.tokens_of if _MAY_HOLD_PROSE.search(line) else command_text.line_tokens
        found = dict(placed(line, split(line)))
        if not found:
            return cls({}, frozenset())
        commands = _commands(line)
        fixed: list[Stretch] = []
        verbs: list[Stretch] = []
        for command in commands:
            words, texts = command.words, [word.text for word in command.words]
            fixed += [(words[i].start, words[i].end) for i in choices.chosen(texts)]
            verbs += [(words[i].start, words[i].end) for i in choices.guessed(texts)]
        found = {at: piece for at, piece in found.items() if not _is_in(at, fixed)}
        for word, skip, read in statements_in(commands):
            inside = {at: found.pop(at) for at in list(found) if word.start <= at < word.end}
            found |= _literals(line, word, skip, read, inside)
        guessed = (at for at, p in found.items() if p.kind is not Kind.FREE and _is_in(at, verbs))
        return cls(dict(sorted(found.items())), frozenset(guessed))


def placed(text: str, tokens: Iterable[Token], position: int = 0) -> Iterator[tuple[int, Piece]]:
    """Each piece with its start, as far as the tokens spell the text."""
    for token in tokens:
        spelled = token if isinstance(token, str) else written(token)
        if not text.startswith(spelled, position):
            return
        if isinstance(token, Piece):
            yield position, token
        position += len(spelled)


def written(piece: Piece) -> str:
    return piece.spelling or piece.text


def outline_of(line: str, pieces: dict[int, Piece]) -> str:
    """The line with a NUL in the place of each of these."""
    parts, position = [], 0
    for start, piece in pieces.items():
        parts.append(line[position:start])
        position = start + len(written(piece))
    return "\0".join([*parts, line[position:]])


def _commands(line: str) -> list[Command]:
    if _PLAIN.fullmatch(line):
        return [Command([Word(word[0], *word.span()) for word in re.finditer(r"\S+", line)])]
    try:
        return read_script(line).commands
    except ShellSyntaxError:
        return []


def _is_in(position: int, stretches: list[Stretch]) -> bool:
    return any(start <= position < end for start, end in stretches)


def _literals(
    line: str, word: Word, skip: int, read: Reader, inside: dict[int, Piece]
) -> dict[int, Piece]:
    """Of the code in this word. `inside` is what would be a value in any other word."""
    code = word.text[skip:]
    if not inside or not code:
        return {}
    start = line.find(code, word.start, word.end)
    if start >= 0:
        return dict(placed(line, read(code), start))
    # Its quotes or escapes make the line spell it otherwise.
    literals = [written(token) for token in read(code) if isinstance(token, Piece)]
    return {at: piece for at, piece in inside.items() if written(piece) in literals}

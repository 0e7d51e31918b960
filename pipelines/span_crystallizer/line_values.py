"""Where in a shell line another value would not change what the line does."""

import re
from dataclasses import dataclass

from pipelines.crystallizer import choices, command_text
from pipelines.crystallizer.command_values import commands_in, is_in, narrowed, placed
from pipelines.crystallizer.pieces import Kind, Piece
from pipelines.span_crystallizer import bash_lines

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
        commands = commands_in(line)
        found = narrowed(line, found, commands)
        verbs = [
            command.words[index]
            for command in commands
            for index in choices.guessed([word.text for word in command.words])
        ]
        guessed = (at for at, p in found.items() if p.kind is not Kind.FREE and is_in(at, verbs))
        return cls(found, frozenset(guessed))


def outline_of(line: str, pieces: dict[int, Piece]) -> str:
    """The line with a NUL in the place of each of these."""
    parts, position = [], 0
    for start, piece in pieces.items():
        parts.append(line[position:start])
        position = start + len(piece.written)
    return "\0".join([*parts, line[position:]])

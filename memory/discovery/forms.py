"""What a command line does, apart from the values that it does it with."""

import re
from typing import NamedTuple

from pipelines.crystallizer.pieces import Kind, Piece
from pipelines.span_crystallizer.line_values import LineValues, outline_of

HOLE = "\0"
# Stands for the project's folder. It is fixed text wherever it is.
_PROJECT = "/\x02"
_NEVER_VALUES = {Kind.TEXTS, Kind.NUMBERS, Kind.MARKS, Kind.NAME}


class Form(NamedTuple):
    # The crystallizer's outline, with more words held fixed.
    outline: str
    changes: bool


class Parsed(NamedTuple):
    form: Form
    # One for each hole of the outline.
    pieces: tuple[Piece, ...]


def parse(line: str, folder: str, *, changes: bool) -> Parsed:
    text = re.sub(rf"{re.escape(folder)}(?![\w.-])", _PROJECT, line) if folder in line else line
    values = LineValues.of(text)
    # No `args` say what was meant as a value, so no verb is taken for one.
    pieces = {
        start: piece
        for start, piece in values.pieces.items()
        if start not in values.verbs and piece.kind not in _NEVER_VALUES
        if piece.kind is Kind.FREE or not piece.text.startswith("REDACTED:")
    }
    return Parsed(Form(outline_of(text, pieces), changes), tuple(pieces.values()))

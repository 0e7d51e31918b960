"""Two texts as the rows of one table, with long stretches that they share left out."""

import difflib
import itertools
from dataclasses import dataclass

from cockpit.hidden_text import visible

_CONTEXT, _BUDGET, _ROW_COST = 6, 120_000, 150


@dataclass(frozen=True)
class Row:
    # same, differs, or gap.
    kind: str
    # A line's number and text. None where that side has no line here.
    left: tuple[int, str] | None = None
    right: tuple[int, str] | None = None


@dataclass(frozen=True)
class Table:
    rows: list[Row]
    # How many rows did not fit.
    cut: int


def table(left: str, right: str) -> Table:
    lines = [visible(text).splitlines() for text in (left, right)]
    sides = [list(enumerate(side, 1)) for side in lines]
    matcher = difflib.SequenceMatcher(None, lines[0], lines[1])
    rows = []
    for tag, start, end, other_start, other_end in matcher.get_opcodes():
        pairs = itertools.zip_longest(sides[0][start:end], sides[1][other_start:other_end])
        stretch = [Row("same" if tag == "equal" else "differs", *pair) for pair in pairs]
        if tag == "equal" and len(stretch) > 3 * _CONTEXT:
            stretch[_CONTEXT:-_CONTEXT] = [Row("gap")]
        rows += stretch
    costs = (_ROW_COST + sum(len(side[1]) for side in (r.left, r.right) if side) for r in rows)
    fitting = sum(total <= _BUDGET for total in itertools.accumulate(costs))
    return Table(rows[:fitting], len(rows) - fitting)

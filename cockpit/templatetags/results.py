"""A pipeline's result as a table, where it has that shape."""

import itertools
import json
from typing import Any

from django import template

register = template.Library()

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL, _LONGEST_TEXT = 200, 30, 300, 20_000
_LARGEST_TABLE, _CELL_COST = 100_000, 25


@register.inclusion_tag("cockpit/intent/result_value.html")
def result_value(value: Any) -> dict[str, Any]:
    match value:
        case [{"stdout": str(text), **rest}] if not rest:
            return {"text": text[:_LONGEST_TEXT], "cut": len(text) > _LONGEST_TEXT}
        case None | [] | "":
            return {}
        case str():
            return {"text": value[:_LONGEST_TEXT], "cut": len(value) > _LONGEST_TEXT}
    rows = value if isinstance(value, list) else [value]
    named = [_by_column(row) for row in rows[:_MOST_ROWS]]
    columns = list(dict.fromkeys(name for row in named for name in row))
    shown = columns[:_MOST_COLUMNS]
    numeric = {c for c in shown if all(type(r.get(c)) in (int, float, type(None)) for r in named)}
    cells = [[(_cell(row, name), name in numeric) for name in shown] for row in named]
    sizes = itertools.accumulate(sum(len(text) + _CELL_COST for text, _ in row) for row in cells)
    cells = cells[: max(sum(size <= _LARGEST_TABLE for size in sizes), 1)]
    return {
        "columns": [(name, name in numeric) for name in shown],
        "rows": cells,
        "count": len(rows) if isinstance(value, list) and shown else 0,
        "cut": len(rows) > len(cells) or len(columns) > _MOST_COLUMNS,
    }


@register.filter
def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _by_column(row: Any) -> dict[str, Any]:
    if isinstance(row, list):
        return {str(position): value for position, value in enumerate(row, 1)}
    return row if isinstance(row, dict) else {"value": row}


def _cell(row: dict[str, Any], column: str) -> str:
    value = row.get(column, "")
    text = value if isinstance(value, str) else as_json(value)
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"

"""A pipeline's result as a table, where it has that shape."""

import json
from typing import Any

from django import template

register = template.Library()

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL, _LONGEST_TEXT = 200, 30, 300, 20_000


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
    return {
        "columns": [(name, name in numeric) for name in shown],
        "rows": [[(_cell(row, name), name in numeric) for name in shown] for row in named],
        "count": len(rows) if isinstance(value, list) else 0,
        "cut": len(rows) > _MOST_ROWS or len(columns) > _MOST_COLUMNS,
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

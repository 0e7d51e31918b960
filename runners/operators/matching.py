"""Naming an event's fields, as hints and triggers do."""

import json
from collections.abc import Mapping
from typing import Any

Scalar = str | bool | int | float
# A value, or a list of values of which any will do.
Conditions = dict[str, Scalar | list[Scalar]]


def value_at(fields: Mapping[str, Any], path: str) -> Any:
    """The value of `payload.order`, for which `order` is short. None if there is none."""
    value: Any = fields
    for name in (path if path.partition(".")[0] in fields else f"payload.{path}").split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def meets(fields: Mapping[str, Any], conditions: Conditions) -> bool:
    """A parsed line has only text, so 7 is the same as "7"."""
    return all(
        _as_text(value_at(fields, path))
        in map(_as_text, wanted if isinstance(wanted, list) else [wanted])
        for path, wanted in conditions.items()
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)

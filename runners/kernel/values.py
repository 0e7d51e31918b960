"""Python values as JSON results, and as literals that come back exactly."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import decimal
import enum
import json
import math
import os
import uuid
from collections.abc import Collection, Mapping
from typing import Any

from .failures import printable

LARGEST_RESULT = 16 * 2**20
DEEPEST = 100
_LARGEST_LITERAL = 2**20


class ResultError(Exception):
    """The result cannot be sent."""


def to_result(value: object) -> Any:
    result = _to_json(value, 0)
    if len(json.dumps(result)) > LARGEST_RESULT:
        raise ResultError("The result is over 16 MiB. Return less, or write it to a file.")
    return result


def _to_json(value: Any, depth: int) -> Any:
    if depth > DEEPEST:
        raise ResultError(f"The result contains itself, or is nested over {DEEPEST} deep.")
    depth += 1
    if isinstance(value, enum.Enum):
        return _to_json(value.value, depth)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, str):
        return value if value.isascii() else printable(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (decimal.Decimal, uuid.UUID, datetime.timedelta, os.PathLike)):
        return printable(str(value))
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return {_key(key, depth): _to_json(item, depth) for key, item in value.items()}
    if isinstance(value, (set, frozenset)):
        items = [_to_json(item, depth) for item in value]
        numbers = all(isinstance(item, (int, float)) for item in items)
        return sorted(items, key=float if numbers else str)
    if (plainer := _plainer(value)) is not value:
        return _to_json(plainer, depth)
    if isinstance(value, Collection):
        return [_to_json(item, depth) for item in value]
    return printable(repr(value))


def _plainer(value: Any) -> Any:
    """The mapping or list that a record, a data frame or an array stands for."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if kind.__name__ == "DataFrame" and hasattr(kind, "to_dict"):
        return value.to_dict("records")
    for method in ("_asdict", "model_dump", "to_dict", "tolist"):
        if hasattr(kind, method):
            return getattr(value, method)()
    return dict(value) if kind.__name__ == "Row" and hasattr(kind, "keys") else value


def _key(key: object, depth: int) -> str:
    plain = _to_json(key, depth)
    return plain if isinstance(plain, str) else json.dumps(plain)


def to_literal(value: object) -> str | None:
    """Text from which `ast.literal_eval` makes an equal value of the same types, if any."""
    room = _LARGEST_LITERAL
    pending: list[tuple[Any, int]] = [(value, 0)]
    while pending:
        item, depth = pending.pop()
        kind = type(item)
        if kind in (str, bytes):
            room -= len(item)
        elif kind in (list, tuple, set, dict):
            room -= 8 * len(item)
            if room < 0 or depth > DEEPEST:
                return None
            members = [*item, *item.values()] if kind is dict else item
            pending.extend((member, depth + 1) for member in members)
        elif not (
            item is None
            or (kind in (int, bool) and item.bit_length() < 4096)
            or (kind is float and math.isfinite(item))
        ):
            return None
    return repr(value) if room >= 0 else None

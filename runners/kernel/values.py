"""Python values as JSON results, and as literals that come back exactly."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import decimal
import enum
import io
import json
import math
import os
import uuid
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from .failures import printable

LARGEST_RESULT = 16 * 2**20
DEEPEST = 100
_LARGEST_LITERAL = 2**20
_WIDEST_INT = 4096
_TOO_LARGE = "is over 16 MiB. Return less, or write it to a file"
_SCALARS = (
    *(str, int, float, bytes, bytearray, memoryview, decimal.Decimal, uuid.UUID, os.PathLike),
    *(datetime.date, datetime.time, datetime.timedelta),
)


class ResultError(Exception):
    """The result cannot be sent."""


def to_result(value: object) -> Any:
    result = _Conversion().of(value, 0)
    if len(json.dumps(result)) > LARGEST_RESULT:
        raise _unsendable(_TOO_LARGE)
    return result


def _unsendable(problem: str) -> ResultError:
    return ResultError(f"The code ran to its end, but its result {problem}.")


class _Conversion:
    """It counts as it goes, since a range or a generator can stand for more than memory holds."""

    def __init__(self) -> None:
        self._room = LARGEST_RESULT

    def of(self, value: Any, depth: int) -> Any:
        if depth > DEEPEST:
            raise _unsendable(f"contains itself, or is nested over {DEEPEST} deep")
        self._room -= 3 + (len(value) if isinstance(value, (str, bytes, bytearray)) else 0)
        if self._room < 0:
            raise _unsendable(_TOO_LARGE)
        depth += 1
        if isinstance(value, enum.Enum):
            return self.of(value.value, depth)
        if value is None or isinstance(value, _SCALARS):
            return _scalar(value)
        if isinstance(value, Mapping):
            return self._of_mapping(value, depth)
        if isinstance(value, (set, frozenset)):
            items = [self.of(item, depth) for item in value]
            numbers = all(isinstance(item, (int, float)) for item in items)
            return sorted(items) if numbers else sorted(items, key=str)
        if type(value) not in (list, tuple) and (plainer := _plainer(value)) is not value:
            return self.of(plainer, depth)
        if isinstance(value, (Collection, Iterator)) and not isinstance(value, io.IOBase):
            return [self.of(item, depth) for item in value]
        try:
            return printable(repr(value))
        except Exception:  # noqa: BLE001 - the caller's __repr__ may raise anything
            return f"<unprintable {type(value).__name__}>"

    def _of_mapping(self, value: Mapping[Any, Any], depth: int) -> dict[str, Any]:
        made: dict[str, Any] = {}
        for key, item in value.items():
            plain = self.of(key, depth)
            name = plain if isinstance(plain, str) else json.dumps(plain)
            if name in made:
                raise _unsendable(f"has two keys that are both {name[:100]!r} in JSON. Rename one")
            made[name] = self.of(item, depth)
        return made


def _scalar(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, int):
        # JSON readers refuse a number of several thousand digits.
        return value if value.bit_length() < _WIDEST_INT else str(decimal.Decimal(value))
    if isinstance(value, str):
        return value if value.isascii() else printable(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, (bytes, bytearray, memoryview)):
        return {"base64": base64.b64encode(bytes(value)).decode()}
    return printable(os.fsdecode(value) if isinstance(value, os.PathLike) else str(value))


def _plainer(value: Any) -> Any:
    """The mapping or list that a record, a data frame or an array stands for."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if kind.__name__ == "DataFrame" and hasattr(kind, "reset_index"):
        # After a groupby the labels are in the index, which records leave out.
        labelled = any(value.index.names) or value.index.dtype.kind != "i"
        hidden = labelled and not set(value.index.names) <= set(value.columns)
        return (value.reset_index() if hidden else value).to_dict("records")
    if kind.__name__ == "Series" and not getattr(getattr(value, "index", None), "is_unique", True):
        return list(value.items())
    for method in ("_asdict", "model_dump", "to_dicts", "to_dict", "tolist"):
        if hasattr(kind, method):
            return getattr(value, method)()
    if kind.__name__ == "Row" and hasattr(kind, "keys"):
        # A join can give two columns one name, and a mapping would lose one of them.
        return dict(value) if len(set(value.keys())) == len(value) else list(value)
    return value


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
            or (kind in (int, bool) and item.bit_length() < _WIDEST_INT)
            or (kind is float and math.isfinite(item))
        ):
            return None
    return repr(value) if room >= 0 else None

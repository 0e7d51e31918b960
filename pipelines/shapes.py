"""The shape of a result, which is what can be expected of it whatever the arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel

_MOST_COLUMNS = 200
_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class Shape(BaseModel, frozen=True):
    kind: str
    empty: bool
    # Of an array's items, if they are all of one kind.
    row_kind: str = ""
    # The keys of an object, or those that every row has. Positions stand in for an array row's.
    columns: tuple[str, ...] = ()
    # Whether no row has any other column.
    uniform: bool = False

    @classmethod
    def of(cls, value: Any) -> "Shape":
        kind, empty = _KINDS[type(value)], value in (None, "", [], {})
        if isinstance(value, dict):
            return cls(kind=kind, empty=empty, columns=tuple(value)[:_MOST_COLUMNS])
        kinds = {_KINDS[type(row)] for row in value} if isinstance(value, list) else set()
        row_kind = kinds.pop() if len(kinds) == 1 else ""
        if row_kind not in ("object", "array"):
            return cls(kind=kind, empty=empty, row_kind=row_kind)
        layouts = {frozenset(_columns(row)) for row in value}
        shared = frozenset.intersection(*layouts)
        columns = tuple(name for name in _columns(value[0]) if name in shared)[:_MOST_COLUMNS]
        return cls(
            kind=kind, empty=empty, row_kind=row_kind, columns=columns, uniform=len(layouts) == 1
        )

    @classmethod
    def of_printed(cls, stdout: str) -> "Shape":
        return cls.of(printed_rows(stdout)).model_copy(update={"empty": not stdout.strip()})

    @classmethod
    def of_steps(cls, results: Sequence[Mapping[str, Any]]) -> "Shape":
        """The steps before the last lead up to the answer, so only the last can be empty."""
        last = results[-1] if results else {}
        found = [last[key] for key in last.keys() - {"step", "call", "exit_code"}]
        return cls(kind="array", empty=all(value in (None, "", [], {}) for value in found))

    @property
    def table_columns(self) -> list[str] | None:
        """The column names, if this is a table. Other keys may be data, and so may vary."""
        return sorted(self.columns) if self.uniform and self.row_kind == "object" else None


def printed_rows(stdout: str) -> list[dict[str, str]]:
    """The rows of code that only prints."""
    return [{"stdout": stdout}]


def _columns(row: dict[str, Any] | list[Any]) -> list[str]:
    return list(row) if isinstance(row, dict) else [str(index) for index in range(len(row))]

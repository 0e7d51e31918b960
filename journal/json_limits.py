"""How deep and how wide a request's JSON may be, at the API and at the MCP endpoint alike."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from journal.errors import InvalidInputError

# The MCP SDK's parser stops here too.
DEEPEST = 200
MOST_VALUES = 50_000
TOO_DEEP = f"The request is nested over {DEEPEST} deep, which is the limit. Flatten it."

# These are the caller's own data. No model looks inside them, so they cannot each be an error.
_DATA = frozenset({"args", "script_args", "result_summary", "action", "actions"})


def check_width(fields: Mapping[str, Any]) -> None:
    """Do this before validating: naming a million wrong values takes seconds."""
    count = 0
    for level in _levels(value for name, value in fields.items() if name not in _DATA):
        if (count := count + len(level)) > MOST_VALUES:
            raise InvalidInputError(
                f"The request holds over {MOST_VALUES:,} values, which is the limit. "
                "Send fewer at a time."
            )


def is_too_deep(document: Any) -> bool:
    return any(depth > DEEPEST for depth, _ in enumerate(_levels([document])))


def _levels(values: Iterable[Any]) -> Iterator[list[Any]]:
    """The values at each depth in turn, with no recursion."""
    level = list(values)
    while level:
        yield level
        above, level = level, []
        for value in above:
            if isinstance(value, dict):
                level += value.values()
            elif isinstance(value, list):
                level += value

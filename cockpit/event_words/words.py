"""How one kind of event is worded."""

from collections.abc import Mapping
from typing import Any, NamedTuple

Data = Mapping[str, Any]


class Words(NamedTuple):
    # For the filter.
    label: str
    # Both take the event's data by name, and what `_DERIVED` makes of it.
    sentence: str
    detail: str = ""

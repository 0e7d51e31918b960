"""What goes into the crystallizer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from journal.errors import ConflictError
from pipelines.shapes import Shape


class NoPipelineError(ConflictError):
    """The runs cannot be made into a pipeline. The message says why."""


@dataclass(frozen=True)
class Sample:
    """One successful run of the agent's code."""

    code: str
    # The statements from earlier calls that it needs, or why it cannot stand without them.
    prelude: tuple[str, ...] = ()
    obstacle: str = ""
    script_args: Mapping[str, Any] = field(default_factory=dict)
    # The variable that held its result. Empty if it only printed.
    result_name: str = ""
    shape: Shape | None = None
    run_id: int = 0
    day: date | None = None

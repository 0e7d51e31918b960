"""What happened in one run of a pipeline, as the engine saw it."""

from dataclasses import dataclass, field
from typing import Any

from pipelines import steps
from pipelines.shapes import Shape
from runners.errors import OfflineError
from runners.models import Runner
from runners.places import Place
from runners.replies import Output


@dataclass
class Execution:
    """What happened. `error` is empty only if the run and its verify both went well."""

    value: Any = None
    stdout: Output = field(default_factory=Output)
    stderr: Output = field(default_factory=Output)
    # Its text showed that it could not work, so none of it was run.
    refused: bool = False
    # A guard stopped its steps while they had only read.
    held_back: bool = False
    # Whether the run itself came to its end.
    finished: bool = False
    lost: bool = False
    # How a runner was lost or offline, which says nothing about the pipeline.
    cut_off: str = ""
    # On the one machine that it ran on.
    place: Place | None = None
    # What it gave to `emit_event`.
    events: list[dict[str, Any]] = field(default_factory=list)
    error: str = ""
    traceback: str = ""
    verify_result: dict[str, Any] | None = None
    rollback_result: dict[str, Any] | None = None
    rollback_executed: bool = False
    change: str = ""
    # A request got no reply, and so no report of what it changed.
    unheard: bool = False
    # Why it may have made a change that nobody saw.
    doubt: str = ""
    # What a step pipeline had set.
    context: dict[str, Any] = field(default_factory=dict)
    progress: steps.Progress = field(default_factory=steps.Progress)
    printed: bool = False
    lists_steps: bool = False

    @property
    def shape(self) -> Shape:
        if self.lists_steps:
            return Shape.of_steps(self.progress.results)
        return Shape.of_printed(self.stdout.text) if self.printed else Shape.of(self.value)

    @property
    def runner(self) -> Runner | None:
        return self.place.runner if self.place else None

    def raise_if_cut_off(self) -> None:
        """For a read, which then counts as not having run."""
        if self.cut_off:
            raise OfflineError(self.cut_off)

    @property
    def verify_failed(self) -> bool:
        return self.verify_result is not None and not self.verify_result["ok"]

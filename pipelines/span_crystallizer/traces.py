"""What goes into the span crystallizer: plain data, from the database or from anywhere else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import Any

from pipelines.crystallizer import NoPipelineError, Sample


class DivergedError(NoPipelineError):
    """The spans show a choice that the agent made, so no fixed steps stand for all of them."""


class Ending(StrEnum):
    DONE = "done"
    FAILED = "failed"
    # It was denied, or was still running.
    UNSEEN = "started"


@dataclass(frozen=True)
class ToolCall:
    """Named and shaped as Claude Code's hooks give it. Emerge's own tools have no prefix."""

    tool: str
    input: Mapping[str, Any]
    # None where it is not known.
    output: Any = None
    ending: Ending = Ending.DONE
    # Where the agent's shell stood, if that was not the span's folder.
    folder: str = ""
    # Of an icc_exec: what its kernel knew about the code.
    sample: Sample | None = None


@dataclass(frozen=True)
class Trace:
    """One closed span."""

    id: int
    folder: str
    calls: Sequence[ToolCall]
    args: Mapping[str, Any] = field(default_factory=dict)
    day: date | None = None
    succeeded: bool = True
    # Why the calls may not be all that was done.
    gap: str = ""
    shell: str = "bash"
    # False for calls from a log. A person must then judge what rested on their results.
    has_results: bool = True


@dataclass(frozen=True)
class Surroundings:
    """What the steps will find where they run."""

    # The tools that only read, of each MCP server that the connector declares.
    servers: Mapping[str, frozenset[str]] = field(default_factory=dict)
    # What to do about a server that is not among them.
    how_to_declare: str = "Declare it in the connector's mcp_servers.yaml"
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)

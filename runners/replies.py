"""What a kernel says about one request."""

from typing import Any

from pydantic import BaseModel, Field

from journal.redaction import redact_copies


class Failure(BaseModel):
    kind: str
    summary: str
    traceback: str = ""
    line: int | None = None


class Output(BaseModel):
    text: str = ""
    # The size before the cap cut it.
    size: int = 0
    limit: int = 0

    @property
    def truncated(self) -> bool:
        return self.size > self.limit


class Reply(BaseModel):
    stdout: Output = Output()
    stderr: Output = Output()
    failure: Failure | None = None
    value: Any = None
    # False when the code did not compile, or its process had gone before it was asked.
    ran: bool = True
    # The process ended or was killed, so nobody knows how far the code got.
    died: bool = False
    # Its runner was lost, which says nothing about the code. `died` is set too.
    cut_off: bool = False
    # What the code gave to `emit_event`.
    events: list[dict[str, Any]] = []
    # A change that the code was seen to make, and the programs that it started.
    change: str = ""
    programs: list[list[str]] = []
    # Changes to SQLite whose transaction is still "open", or was "lost" with its connection.
    uncommitted: str = ""

    # From `exec`: the variable that held `value`, the earlier statements that the code needs,
    # or why it cannot stand without its session, and what changed in the namespace.
    result_name: str = ""
    prelude: list[str] = []
    obstacle: str = ""
    checkpoint: dict[str, dict[str, Any] | None] = {}
    # From `restore`.
    lost: list[str] = []
    # From `unload`.
    reusable: bool = False
    # Those that the caller's session has shown, by which a bare copy of one is known.
    secrets: frozenset[str] = Field(frozenset(), exclude=True, repr=False)

    @property
    def declares_failure(self) -> bool:
        action = self.value if self.result_name == "__action" else None
        return isinstance(action, dict) and not action.get("ok", True)

    def for_the_record(self) -> "Reply":
        """Without the session's secrets in its output, its result and its failure."""
        if not self.secrets:
            return self
        shown = self.model_dump(include={"stdout", "stderr", "failure", "value"})
        hidden = Reply(**redact_copies(shown, self.secrets))
        return self.model_copy(update={name: getattr(hidden, name) for name in shown})

"""The single operations that steps ask for. Whoever runs a pipeline decides where they happen."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from journal.errors import EmergeError


class StepError(EmergeError):
    """A step failed. Once it leaves `StepPipeline.run`, `context` holds what had been set."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.context: dict[str, Any] = {}


class GuardError(StepError):
    """A `take` or an `expect` met what the agent would have had to think about."""


@dataclass(frozen=True)
class ShellResult:
    exit_code: int
    stdout: str
    stderr: str


@dataclass(frozen=True)
class HttpResult:
    status: int
    text: str


class Host(Protocol):
    """Raises StepError for a time-out, a refused connection or a failed child."""

    def shell(
        self, command: str, *, env: Mapping[str, str], timeout_s: float | None
    ) -> ShellResult:
        """Run `/bin/sh -c command` with `env` added to the environment."""

    def bash(
        self, command: str, *, shell: str, env: Mapping[str, str], timeout_s: float | None
    ) -> ShellResult:
        """The same with bash or zsh. Standard error is part of `stdout`."""

    def files(self, action: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Carry out a `read_file`, `glob` or `grep`."""

    def python(
        self, code: str, args: Mapping[str, Any], *, timeout_s: float | None
    ) -> dict[str, Any]:
        """Run code in a fresh namespace, and give its `result` and `stdout`."""

    def mcp(
        self, server: str, tool: str, args: Mapping[str, Any], *, timeout_s: float | None
    ) -> dict[str, Any]:
        """Call a tool of a server that the connector declares."""

    def http(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        body: str | None,
        timeout_s: float | None,
    ) -> HttpResult:
        """Send one request, and return the reply whatever its status."""

    def call(
        self, signature: str, args: Mapping[str, Any], *, as_text: Collection[str]
    ) -> dict[str, Any]:
        """Give another pipeline's whole reply. `as_text` args may be converted to its schema."""

    def pause(self, seconds: float) -> None:
        """Wait between polls."""

"""The steps that do what one of the agent's own tools does, and give what that tool gives."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from pipelines.effects import change_in_code
from pipelines.steps.host import Host, StepError
from pipelines.steps.kinds import Tool, exit_of
from pipelines.steps.shell_lines import ShellLine
from pipelines.steps.templates import Context, Reference, Template, Tree, as_number, as_text

LONGEST_OUTPUT = 256 * 2**10
FILE_COUNTS = {"offset", "limit", "before", "after", "head_limit"}
FILE_FLAGS = {"ignore_case", "line_numbers"}
GREP_MODES = ("files_with_matches", "content", "count")


@dataclass(frozen=True)
class Bash(Tool):
    source: Template
    line: ShellLine
    shell: str
    exit_codes: Collection[int]
    # The environment variables without which the line would mean something else.
    needs: tuple[Reference, ...]
    timeout_s: float | None

    def request(self, context: Context) -> dict[str, Any]:
        return {"run": self.source.text(context)}

    def perform(self, context: Context, host: Host) -> dict[str, Any]:
        env = self.line.environment(context)
        done = host.bash(self.line.command, shell=self.shell, env=env, timeout_s=self.timeout_s)
        if done.exit_code not in self.exit_codes:
            raise StepError(exit_of(done))
        text = re.sub(r"\A\s*\n", "", done.stdout).rstrip()
        result: dict[str, Any] = {"stdout": text[:LONGEST_OUTPUT]}
        result |= {"truncated": True} if len(text) > LONGEST_OUTPUT else {}
        return result | ({"exit_code": done.exit_code} if done.exit_code else {})

    def reads(self) -> Sequence[Reference]:
        return self.source.references + self.needs

    def change(self) -> str:
        return self.line.change

    def has_effect(self) -> bool:
        return self.line.can_fail


@dataclass(frozen=True)
class Files(Tool):
    action: str
    fields: Tree

    def request(self, context: Context) -> dict[str, Any]:
        return {name: file_field(name, value) for name, value in self.fields.value(context).items()}

    def perform(self, context: Context, host: Host) -> dict[str, Any]:
        return host.files(self.action, self.request(context))

    def reads(self) -> Sequence[Reference]:
        return self.fields.references


def file_field(name: str, value: Any) -> Any:
    if name in FILE_COUNTS:
        if (number := as_number(value)) is None or number < 0 or number % 1:
            raise StepError(f"`{name}` must be a whole number, 0 or more.")
        return int(number)
    if name in FILE_FLAGS:
        if not isinstance(value, bool):
            raise StepError(f"`{name}` must be true or false.")
        return value
    if name == "output_mode" and value not in GREP_MODES:
        raise StepError(f"`output_mode` must be one of {', '.join(GREP_MODES)}.")
    return as_text(value)


@dataclass(frozen=True)
class Python(Tool):
    code: str
    args: Tree
    timeout_s: float | None

    def request(self, context: Context) -> dict[str, Any]:
        return {"args": self.args.value(context)}

    def perform(self, context: Context, host: Host) -> dict[str, Any]:
        return host.python(self.code, self.args.value(context), timeout_s=self.timeout_s)

    def reads(self) -> Sequence[Reference]:
        return self.args.references

    def change(self) -> str:
        return change_in_code(self.code)


@dataclass(frozen=True)
class Mcp(Tool):
    server: str
    tool: str
    args: Tree
    timeout_s: float | None

    def request(self, context: Context) -> dict[str, Any]:
        return {"server": self.server, "tool": self.tool, "args": self.args.value(context)}

    def perform(self, context: Context, host: Host) -> dict[str, Any]:
        return host.mcp(self.server, self.tool, self.args.value(context), timeout_s=self.timeout_s)

    def reads(self) -> Sequence[Reference]:
        return self.args.references


def mcp_result(structured: Any, blocks: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """What a model is shown: the structured content if there is any, and else the blocks."""
    if structured is not None:
        return {"result": structured}
    if all(block.get("type") == "text" for block in blocks):
        return {"text": "\n".join(block.get("text", "") for block in blocks)}
    return {"blocks": list(blocks)}

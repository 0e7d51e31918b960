"""The built-in actions that only the agent can carry out."""

import json
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from connectors import folders
from journal.action_types import AgentAction, Preview, Words, register

Name = Annotated[str, Field(min_length=1, max_length=200)]


class Call(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tool: Name
    arguments: dict[str, JsonValue] = {}


@register
class ToolCall(AgentAction):
    """Ask the agent to call a tool with exactly these arguments."""

    type = "core.tool-call"
    hazard = "danger"

    call: Call
    intent_signature: str | None = None
    connector: str | None = None
    scenario: str | None = None
    auto: JsonValue = None
    flywheel: JsonValue = None
    meta: JsonValue = None

    def preview(self) -> Preview:
        # The agent reads every field, so the person sees every field.
        beside = {name: value for name, value in self.payload().items() if name != "call"}
        shown = {"arguments": self.call.arguments, **beside}
        detail = json.dumps(shown, indent=2, ensure_ascii=False)
        return Preview(f"Ask the agent to call {self.call.tool}", detail)


@register
class Crystallize(AgentAction):
    """Ask the agent to make a panel a lasting part of its connector."""

    type = "core.crystallize"
    hazard = "write"

    connector: Name
    component: Name

    def prepared(self) -> Self:
        return self.model_copy(update={"connector": folders.existing(self.connector)})

    def preview(self) -> Preview:
        return Preview(f"Ask the agent to crystallize {self.component} into {self.connector}")


@register
class Prompt(AgentAction):
    """Send the agent a prompt."""

    type = "core.prompt"
    hazard = "write"

    prompt: Words

    def preview(self) -> Preview:
        return Preview("Send the agent a prompt", self.prompt)

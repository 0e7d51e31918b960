"""A hook's input and output.

A command hook sends the client's JSON. An `mcp_tool` hook sends each field as text: an object as
JSON, a flag as "false", and a field that the event lacks as "". Both read the same here.
"""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, InstanceOf, field_validator, model_validator

from runners.places import Caller

SERVER = "plugin:emerge:emerge"
PLUGIN_PREFIX = "mcp__plugin_emerge_emerge__"
# The second form is that of a server that was added by hand.
_OUR_PREFIX = re.compile(r"^mcp__(?:plugin_emerge_)?emerge__(?=icc_|runner_notify$|load_emulo)")

Output = dict[str, Any]
_Id = Annotated[str, Field(pattern=r"^[^/\x00-\x1f]{1,96}$")]
# A variable that is not UTF-8 arrives with surrogates, which a plain `str` would refuse.
_Variable = InstanceOf[str]


class Payload(BaseModel):
    hook_event_name: str
    session_id: _Id
    agent_id: _Id = ""
    agent_type: str = ""
    cwd: str = ""

    tool_name: str = Field("", max_length=300)
    tool_use_id: str = Field("", max_length=200)
    tool_input: dict[str, Any] = {}
    tool_response: Any = None
    error: str = ""
    is_interrupt: bool = False
    permission_suggestions: list[Any] = []

    prompt: str = ""
    source: str = ""
    trigger: str = ""
    reason: str = ""
    stop_hook_active: bool = False
    task_subject: str = ""
    mcp_server_name: str = ""
    action: str = ""
    # Added by `emerge-hook`, at a session's start.
    environment: dict[_Variable, _Variable] = Field({}, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in ("", None)}

    @field_validator("tool_input", "permission_suggestions", mode="before")
    @classmethod
    def _from_json(cls, value: Any) -> Any:
        return json.loads(value) if isinstance(value, str) else value

    @property
    def agent(self) -> str:
        return f"{self.session_id}/{self.agent_id}" if self.agent_id else self.session_id

    @property
    def caller(self) -> Caller:
        return Caller(self.agent, Path(self.cwd), self.tool_use_id, self.session_id)

    @property
    def tool(self) -> str:
        """One of our own tools goes by its short name."""
        return _OUR_PREFIX.sub("", self.tool_name)

    @property
    def calls_us(self) -> bool:
        return self.tool != self.tool_name

    @property
    def response(self) -> Any:
        """As a command hook would get it, where an MCP tool's structured result stays text."""
        if isinstance(self.tool_response, str):
            with suppress(ValueError, RecursionError):
                value = json.loads(self.tool_response)
                if isinstance(value, list if self.tool_name.startswith("mcp__") else list | dict):
                    return value
        return self.tool_response

    def output(self, **fields: Any) -> Output:
        """The fields that are this event's own. Those with nothing in them are left out."""
        given = {name: value for name, value in fields.items() if value}
        if not given:
            return {}
        return {"hookSpecificOutput": {"hookEventName": self.hook_event_name, **given}}

"""A tool is a typed function. Its models are both its schemas and what enforces them."""

import typing
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from inspect import cleandoc
from typing import Annotated, Any

from mcp import types
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

from journal import json_limits
from journal.errors import InvalidInputError
from runners.places import Caller

ACTOR = "agent"

Named = Annotated[
    str, Field(description="connector.read|write|workflow.name, such as shop.read.sales")
]
Description = Annotated[
    str, Field(max_length=2000, description="One line on what this kind of task does")
]
Profile = Annotated[str, Field(description="The machine to run on. runner://status lists them.")]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


def refuse_unused(given: Input, action: str, takes: Collection[str]) -> None:
    """For a tool of several actions, where an argument of another one would be ignored."""
    sent = {name for name in given.model_fields_set if getattr(given, name) not in ("", [])}
    if unused := sorted(sent - {"action", *takes}):
        raise InvalidInputError(f"The action {action} does not take {', '.join(unused)}.")


class _Plain(GenerateJsonSchema):
    """Titles only repeat the names, and a model pays for every character."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        made = super().model_schema(schema)
        return {key: value for key, value in made.items() if key not in ("title", "description")}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        made = super().default_schema(schema)
        return {key: value for key, value in made.items() if key != "default" or value}


@dataclass(frozen=True)
class Tool:
    listing: types.Tool
    accepts: type[Input]
    returns: TypeAdapter[Any]
    function: Callable[[Any, Caller], BaseModel]

    @classmethod
    def of(
        cls,
        function: Callable[[Any, Caller], BaseModel],
        title: str,
        *,
        read_only: bool = False,
        runs_code: bool = False,
        reaches_out: bool = False,
        always_loaded: bool = False,
    ) -> "Tool":
        hints = typing.get_type_hints(function)
        returns: TypeAdapter[Any] = TypeAdapter(hints["return"])
        listing = types.Tool(
            name=function.__name__,
            title=title,
            description=" ".join(cleandoc(function.__doc__ or "").split()),
            input_schema=hints["given"].model_json_schema(schema_generator=_Plain),
            output_schema={"type": "object", **returns.json_schema(schema_generator=_Plain)},
            annotations=types.ToolAnnotations(
                title=title,
                read_only_hint=read_only,
                destructive_hint=runs_code,
                idempotent_hint=read_only,
                open_world_hint=runs_code or reaches_out,
            ),
            # Claude Code shows the model only the names of the others, until it searches for them.
            _meta={"anthropic/alwaysLoad": True} if always_loaded else None,
        )
        return cls(listing, hints["given"], returns, function)

    def call(self, arguments: Mapping[str, Any], caller: Caller) -> dict[str, Any]:
        json_limits.check_width(arguments)
        try:
            # Some clients send null for what they mean to leave out.
            given = self.accepts.model_validate(
                {k: v for k, v in arguments.items() if v is not None}
            )
        except ValidationError as error:
            refusal = InvalidInputError.about(
                f"The arguments of {self.listing.name} are not valid", error
            )
            names = (field.alias or name for name, field in self.accepts.model_fields.items())
            raise InvalidInputError(f"{refusal} It takes {', '.join(names)}.") from None
        reply: dict[str, Any] = self.returns.dump_python(
            self.function(given, caller), mode="json", exclude_unset=True, warnings="error"
        )
        return reply

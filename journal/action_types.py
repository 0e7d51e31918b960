"""The registry of the actions that a person can queue.

It stands at the bottom so that any package can add a type: subclass `DaemonAction` or
`AgentAction` in the package's `actions` module, and decorate the class with `register`.
"""

import functools
import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from django.utils.module_loading import autodiscover_modules
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from journal.errors import InvalidInputError
from journal.redaction import redact_json

Hazard = Literal["safe", "write", "danger"]

_LARGEST = 256 * 2**10


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it must not be blank")
    return text


Words = Annotated[str, Field(max_length=20_000), AfterValidator(_not_blank)]


@dataclass(frozen=True)
class Preview:
    """Everything that an action would do, for the person who decides."""

    summary: str
    detail: str = ""
    # What the detail replaces, where it is best read as a difference.
    before: str | None = None


class TypedAction(BaseModel, ABC):
    """The first line of a subclass's docstring describes it to people."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    type: ClassVar[str]
    hazard: ClassVar[Hazard]

    @abstractmethod
    def preview(self) -> Preview: ...

    def prepared(self) -> Self:
        """Check what it names, and pin what it relies on. This runs outside any transaction."""
        return self

    def payload(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class AgentAction(TypedAction):
    """It waits until a watcher has printed it for the agent."""


class DaemonAction(TypedAction):
    @abstractmethod
    def apply(self, *, actor: str, undo: ExitStack) -> None:
        """Runs in the submission's transaction. Put on `undo` whatever takes a file change back."""


T = TypeVar("T", bound=type[TypedAction])
_types: dict[str, type[TypedAction]] = {}


def register(action_type: T) -> T:
    if _types.setdefault(action_type.type, action_type) is not action_type:
        raise ValueError(f"The action type {action_type.type} is already registered.")
    return action_type


@functools.cache
def known() -> Mapping[str, type[TypedAction]]:
    autodiscover_modules("actions")
    return _types


def named(name: object) -> type[TypedAction]:
    if not isinstance(name, str) or name not in known():
        raise InvalidInputError(
            f"{str(name)[:80]!r} is not an action type. Give `type` as one of {', '.join(known())}."
        )
    return known()[name]


def parse(given: object) -> TypedAction:
    """Read an action whose fields stand beside its `type`."""
    if not isinstance(given, dict):
        raise InvalidInputError("An action must be an object with a `type`.")
    action_type = named(given.get("type"))
    fields = {name: value for name, value in given.items() if name != "type"}
    subject = f"The {action_type.type} action"
    try:
        size = len(json.dumps(fields, ensure_ascii=False, allow_nan=False).encode())
    except (ValueError, RecursionError):
        raise InvalidInputError(
            f"{subject} holds NaN, an infinity, half a character or too deep a value. Take it out."
        ) from None
    if size > _LARGEST:
        raise InvalidInputError(f"{subject} is over 256 KiB. Shorten it.")
    try:
        action = action_type.model_validate(fields)
    except ValidationError as error:
        raise InvalidInputError.about(f"{subject} is not valid", error) from None
    # Secrets are never stored, and with a mark in its place the action would do something else.
    for name, value in action.payload().items():
        if redact_json(value) != value:
            raise InvalidInputError(
                f"{subject} seems to hold a secret in `{name}`, and the queue stores none. "
                "Name an environment variable instead."
            )
    return action

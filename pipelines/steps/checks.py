"""The steps that look at what an earlier one gave, and stop where the agent would have thought."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pipelines.steps.host import GuardError, Host
from pipelines.steps.kinds import Step
from pipelines.steps.templates import Context, Reference, Template, Tree, as_text, dig

# In a path: the item of a list that has exactly one.
ONLY = "only"
_EXCERPT = 200


@dataclass(frozen=True)
class Take(Step):
    name: str
    source: Tree
    path: str
    prefix: Template
    suffix: Template
    pattern: re.Pattern[str]

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        self.apply(context)
        return ()

    def apply(self, context: Context) -> None:
        value = self.source.value(context)
        value = _follow(value, self.path) if self.path else value
        if isinstance(value, str) and not self.path:
            value = value.strip()
        prefix, suffix, text = self.prefix.text(context), self.suffix.text(context), as_text(value)
        if prefix or suffix:
            if not text.startswith(prefix) or not text[len(prefix) :].endswith(suffix):
                raise GuardError(f"{_shown(text)} does not have the form {prefix}…{suffix}.")
            value = text = text[len(prefix) : len(text) - len(suffix)]
        match = self.pattern.fullmatch(text)
        if value is None or isinstance(value, list | dict) or not match:
            raise GuardError(
                f"`{self.name}` would be {_shown(value)}, "
                f"which is not one value that matches {self.pattern.pattern}."
            )
        context[self.name] = match[1] if self.pattern.groups else value

    def reads(self) -> Sequence[Reference]:
        return self.source.references + self.prefix.references + self.suffix.references

    def sets(self) -> Sequence[str]:
        return (self.name,)

    def has_effect(self) -> bool:
        return False


@dataclass(frozen=True)
class Expect(Step):
    value: Tree
    equals: Tree

    def run(self, context: Context, host: Host) -> Sequence[Step]:
        self.apply(context)
        return ()

    def apply(self, context: Context) -> None:
        found, wanted = self.value.value(context), self.equals.value(context)
        if as_text(found) != as_text(wanted):
            raise GuardError(f"it found {_shown(found)} where it expects {_shown(wanted)}.")

    def reads(self) -> Sequence[Reference]:
        return self.value.references + self.equals.references

    def sets(self) -> Sequence[str]:
        return ()


def _follow(value: Any, path: str) -> Any:
    if isinstance(value, str):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            raise GuardError(f"{_shown(value)} is not JSON.") from None
    for key in path.split("."):
        if key == ONLY and isinstance(value, list):
            if len(value) != 1:
                raise GuardError(f"there are {len(value)} items where it expects exactly one.")
            key = "0"
        value = dig(value, key, "the result")
    return value


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)[:_EXCERPT]

"""`{{ name.path | filter }}`: finding templates in text, and the values that they stand for."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, TypeAlias

from journal.errors import InvalidInputError
from pipelines.effects import UNSEEN
from pipelines.steps.host import StepError

Context: TypeAlias = dict[str, Any]

# The names that every step may read: the caller's project folder, and Emerge's environment.
PROJECT, ENVIRONMENT = "__project", "__env"
REFERENCE = r"[^\W\d]\w*(?:\.[\w-]+|\[-?\d+\])*(?:\s*\|\s*\w+)*"
NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"
_TEMPLATE = re.compile(rf"\{{\{{\s*({REFERENCE})\s*\}}\}}")
# In a Go template, as docker and kubectl take, these words look like names of ours.
_GO_BLOCK = re.compile(r"\{\{-?\s*(?:range|if|with|block|define)\s")
_GO_WORDS = {"end", "else", "break", "continue", "println"}


def as_text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | dict) or value is None:
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def as_number(value: Any) -> Decimal | None:
    text = as_text(value).strip()
    return Decimal(text) if re.fullmatch(NUMBER, text) else None


def as_flag(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip().lower() not in {"", "false", "no", "0"}
    return bool(value)


def dig(value: Any, path: str, subject: str) -> Any:
    """Follow a dotted path of keys and list indexes. `subject` names `value` in an error."""
    for key in filter(None, re.split(r"[.\[\]]", path)):
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, list | tuple) and _is_index(key, len(value)):
            value = value[int(key)]
        else:
            raise StepError(f"{subject} has nothing at `{path}`: {_lacks(value, key)}.")
    return value


def _is_index(key: str, size: int) -> bool:
    return bool(re.fullmatch(r"-?[0-9]{1,18}", key)) and -size <= int(key) < size


def _lacks(value: Any, key: str) -> str:
    if isinstance(value, Mapping):
        return f"there is no `{key}` among the keys ({', '.join(map(str, list(value)[:20]))})"
    if isinstance(value, list | tuple):
        return f"there is no item `{key}` in a list of {len(value)}"
    return f"`{key}` is asked of something that is neither a mapping nor a list"


_NUMBER_FILTERS: dict[str, Callable[[Decimal], Any]] = {"int": int, "float": float}
_TEXT_FILTERS: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "upper": str.upper,
    "text": str,
}


@dataclass(frozen=True)
class Reference:
    path: str
    filters: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Reference":
        path, *filters = (part.strip() for part in text.split("|"))
        for name in filters:
            if name not in _NUMBER_FILTERS and name not in _TEXT_FILTERS:
                raise InvalidInputError(
                    f"`{name}` is not a filter. Use int, float, text, lower or upper."
                )
        return cls(path, tuple(filters))

    @property
    def name(self) -> str:
        return re.split(r"[.\[]", self.path)[0]

    def value(self, context: Context) -> Any:
        if self.name not in context:
            raise StepError(
                f"`{self.name}` is not set. Pass it as an argument, or set it in an earlier step."
            )
        below = self.path.removeprefix(self.name).removeprefix(".")
        value = dig(context[self.name], below, f"`{self.name}`")
        for name in self.filters:
            if name in _TEXT_FILTERS:
                value = _TEXT_FILTERS[name](self._text(value))
                continue
            number = as_number(value)
            if number is None or not math.isfinite(number):
                raise StepError(f"`{self.path}` is not a number, so `| {name}` cannot convert it.")
            value = _NUMBER_FILTERS[name](number)
        return value

    def text(self, context: Context) -> str:
        return self._text(self.value(context))

    def _text(self, value: Any) -> str:
        if value is None:
            raise StepError(f"`{self.path}` is null, which cannot stand in text. Give it a value.")
        text = as_text(value)
        if re.search("[\ud800-\udfff]", text):
            raise StepError(f"`{self.path}` is not valid Unicode. Pass it as UTF-8 text.")
        return text


@dataclass(frozen=True)
class Template:
    """`skeleton` is the source with UNSEEN in the place of each reference."""

    source: str
    skeleton: str
    references: tuple[Reference, ...]

    @classmethod
    def parse(cls, source: str) -> "Template":
        if UNSEEN in source:
            raise InvalidInputError("the text holds a NUL character. Remove it.")
        foreign = _GO_WORDS if _GO_BLOCK.search(source) else set()
        references = []

        def take(match: re.Match[str]) -> str:
            if match[1] in foreign:
                return match[0]
            references.append(Reference.parse(match[1]))
            return UNSEEN

        skeleton = _TEMPLATE.sub(take, source)
        return cls(source, skeleton, tuple(references))

    def text(self, context: Context) -> str:
        return fill(self.skeleton, (reference.text(context) for reference in self.references))

    def value(self, context: Context) -> Any:
        """A template that is the whole text keeps its value's type."""
        if self.skeleton == UNSEEN:
            return self.references[0].value(context)
        return self.text(context)


def fill(skeleton: str, texts: Iterable[str]) -> str:
    remaining = iter(texts)
    return re.sub(UNSEEN, lambda _: next(remaining), skeleton)


@dataclass(frozen=True)
class Tree:
    """A YAML value with templates at any depth."""

    root: Any

    @classmethod
    def parse(cls, value: Any) -> "Tree":
        return cls(_parsed(value))

    @property
    def references(self) -> tuple[Reference, ...]:
        return tuple(_references(self.root))

    def value(self, context: Context) -> Any:
        return _rendered(self.root, context)


def _parsed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {Template.parse(as_text(key)): _parsed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_parsed(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()
    return Template.parse(value) if isinstance(value, str) else value


def _references(node: Any) -> Iterator[Reference]:
    if isinstance(node, Template):
        yield from node.references
    elif isinstance(node, dict | list):
        for child in [*node, *node.values()] if isinstance(node, dict) else node:
            yield from _references(child)


def _rendered(node: Any, context: Context) -> Any:
    if isinstance(node, dict):
        return {key.text(context): _rendered(item, context) for key, item in node.items()}
    if isinstance(node, list):
        return [_rendered(item, context) for item in node]
    return node.value(context) if isinstance(node, Template) else node

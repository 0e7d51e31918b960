"""A pipeline's arguments: its JSON Schema, and refusing by name what does not meet it."""

import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from pydantic import AfterValidator
from referencing import Registry
from referencing.exceptions import Unresolvable

from journal import json_limits
from journal.errors import InvalidInputError

PREVIOUS_RESULT = "__prev_result"
SUPPLIED = {PREVIOUS_RESULT, "connector", "pipeline", "intent_signature"}
_LONGEST_MESSAGE = 200
_UNUSABLE = (Unresolvable, RecursionError, OverflowError, re.error)


def _as_json(values: dict[str, Any]) -> dict[str, Any]:
    if json_limits.is_too_deep(values):
        raise ValueError(f"it is nested over {json_limits.DEEPEST} deep, which is the limit")
    try:
        json.dumps(values, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        raise ValueError("it holds NaN, Infinity or broken text") from None
    return values


# Named values as a door receives them.
Values = Annotated[dict[str, Any], AfterValidator(_as_json)]


def _pattern(validator: Any, pattern: str, text: object, schema: Any) -> Iterator[ValidationError]:
    # In Python, unlike JSON Schema, `$` also matches before a final line break.
    if isinstance(text, str) and not re.search(re.sub(r"(?<!\\)\$$", r"\\Z", pattern), text):
        yield ValidationError(f"{text!r} does not match {pattern}")


# 3.0 is no integer here: code that was taught with 3 would print, slice or divide differently.
_Validator: Any = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    validators={"pattern": _pattern},
    type_checker=Draft202012Validator.TYPE_CHECKER.redefine(
        "integer", lambda checker, value: type(value) is int
    ),
)


class Parameters:
    """What a pipeline accepts. Unless its schema says otherwise, no other name is."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.schema = {"type": "object", "properties": {}, "additionalProperties": False, **schema}
        # An empty registry keeps `$ref` from fetching anything.
        self._validator = _Validator(self.schema, registry=Registry())

    @classmethod
    def declared(cls, schema: object) -> "Parameters":
        example = "such as {type: object, properties: {region: {type: string}}, required: [region]}"
        if not isinstance(schema, dict) or not schema.keys() & {"type", "properties"}:
            if schema == {}:
                return cls({})
            raise InvalidInputError(f"args must be a JSON Schema, {example}.")
        try:
            Draft202012Validator.check_schema(schema)
        except SchemaError as error:
            where = ".".join(["args", *map(str, error.path)])
            raise InvalidInputError(f"{where}: {error.message}. Write it {example}.") from None
        except OverflowError as error:
            raise InvalidInputError(f"args: a pattern is not valid: {error}.") from None
        if schema.get("type", "object") != "object":
            raise InvalidInputError(f"args must have the type object, {example}.")
        required = [name for name in schema.get("required", []) if name != PREVIOUS_RESULT]
        properties = {name: {} for name in required} | schema.get("properties", {})
        properties.pop(PREVIOUS_RESULT, None)
        return cls(schema | {"properties": properties, "required": required})

    @classmethod
    def named(
        cls, names: Collection[str], required: Collection[str], *, and_others: bool = False
    ) -> "Parameters":
        """Those of a pipeline that has no schema."""
        return cls(
            {
                "properties": {name: {} for name in sorted(set(names) - SUPPLIED)},
                "required": sorted(set(required) - SUPPLIED),
                "additionalProperties": and_others,
            }
        )

    @property
    def names(self) -> list[str]:
        return list(self.schema["properties"])

    @property
    def open(self) -> bool:
        return self.schema["additionalProperties"] is not False

    def select(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the values that this pipeline has a use for."""
        return {name: value for name, value in values.items() if self.open or name in self.names}

    def problems(self, args: Mapping[str, Any]) -> list[str]:
        given = {name: value for name, value in args.items() if name != PREVIOUS_RESULT}
        missing = [name for name in self.schema.get("required", []) if name not in given]
        found = [f"`{name}` is missing" for name in missing]
        found += [
            f"`{name}` is unknown" for name in given if not self.open and name not in self.names
        ]
        try:
            for error in self._validator.iter_errors(given):
                if error.path:
                    found.append(f"`{'.'.join(map(str, error.path))}`: {_brief(error.message)}")
                elif error.validator not in ("required", "additionalProperties") or not found:
                    found.append(_brief(error.message))
        except _UNUSABLE as error:
            found.append(f"the pipeline's `args` schema cannot be applied: {error}")
        return found

    def from_text(self, name: str, text: str) -> Any:
        """The value that typed text stands for: JSON, where the schema rules a string out."""
        wanted = self.schema["properties"].get(name)
        try:
            if not isinstance(wanted, dict) or self._validator.evolve(schema=wanted).is_valid(text):
                return text
            return text if wanted.get("type") == "string" else json.loads(text)
        except (ValueError, *_UNUSABLE):
            return text


def digest_of(signature: str, args: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([signature, args], sort_keys=True).encode()).hexdigest()


def _brief(message: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"

"""A pipeline's arguments: its JSON Schema, and refusing by name what does not meet it."""

import ast
import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Annotated, Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from pydantic import AfterValidator
from referencing import Registry
from referencing.exceptions import Unresolvable

from journal.errors import InvalidInputError
from runners.kernel.scopes import FUNCTIONS

PREVIOUS_RESULT = "__prev_result"
# Emerge 0.3 passed the whole tool call, so its pipelines look under these too.
_NESTED = ("args", "script_args")
_SUPPLIED = {PREVIOUS_RESULT, "connector", "pipeline", "intent_signature"}
_LONGEST_MESSAGE = 200


def _as_json(values: dict[str, Any]) -> dict[str, Any]:
    try:
        json.dumps(values, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise ValueError("it holds NaN, Infinity or broken text, or is nested too deeply") from None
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
        if schema.get("type", "object") != "object":
            raise InvalidInputError(f"args must have the type object, {example}.")
        named: dict[str, Any] = {name: {} for name in schema.get("required", [])}
        return cls(schema | {"properties": named | schema.get("properties", {})})

    @classmethod
    def named(cls, required: Collection[str], optional: Collection[str]) -> "Parameters":
        properties: dict[str, Any] = {n: {} for n in sorted({*required, *optional} - _SUPPLIED)}
        return cls({"properties": properties, "required": sorted(set(required) - _SUPPLIED)})

    @classmethod
    def read_by(cls, tree: ast.Module, entry_points: Collection[str]) -> "Parameters":
        """The names that a Python pipeline with no schema reads from `args`."""
        reads = _ArgumentReads(tree, entry_points)
        if reads.untraceable:
            return cls({"additionalProperties": True})
        return cls.named(reads.required, reads.optional)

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
        found = [f"`{n}` is missing" for n in self.schema.get("required", []) if n not in args]
        found += [
            f"`{name}` is unknown" for name in given if not self.open and name not in self.names
        ]
        try:
            for error in self._validator.iter_errors(given):
                if error.path:
                    found.append(f"`{'.'.join(map(str, error.path))}`: {_brief(error.message)}")
                elif error.validator not in ("required", "additionalProperties") or not found:
                    found.append(_brief(error.message))
        except (Unresolvable, RecursionError, re.error) as error:
            found.append(f"the pipeline's `args` schema cannot be applied: {error}")
        return [problem for problem in found if PREVIOUS_RESULT not in problem]

    def from_text(self, name: str, text: str) -> Any:
        """The value that typed text stands for: JSON, where the schema rules a string out."""
        wanted = self.schema["properties"].get(name)
        if not isinstance(wanted, dict) or self._validator.evolve(schema=wanted).is_valid(text):
            return text
        try:
            return text if wanted.get("type") == "string" else json.loads(text)
        except ValueError:
            return text


def digest_of(signature: str, args: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps([signature, args], sort_keys=True).encode()).hexdigest()


def _brief(message: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"


class _ArgumentReads:
    """Follows `args` through aliases, 0.3's nesting and the pipeline's own helpers."""

    def __init__(self, tree: ast.Module, entry_points: Collection[str]) -> None:
        self.required: set[str] = set()
        self.optional: set[str] = set()
        self.untraceable = False
        self._parent = {
            child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)
        }
        self._functions = {node.name: node for node in tree.body if isinstance(node, FUNCTIONS)}
        self._tree = tree
        self._followed: set[object] = set()
        for name in entry_points:
            if function := self._functions.get(name):
                self.untraceable |= function.args.kwarg is not None
                self._variable(function, "args")
        self.required -= self.optional

    def _variable(self, scope: ast.AST, name: str) -> None:
        for node in ast.walk(scope):
            if isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Load):
                self._use(node)

    def _use(self, node: ast.AST) -> None:
        """`node` is an expression whose value is the arguments."""
        if node in self._followed:
            return
        self._followed.add(node)
        match parent := self._parent[node]:
            case ast.Subscript(slice=ast.Constant(str(key)), ctx=ast.Load()):
                self._read(key, parent, certain=not self._conditional(parent))
            case ast.Attribute(attr="get") if key_read := _key_of(self._parent[parent]):
                self._read(key_read, self._parent[parent], certain=False)
            case ast.Compare(left=ast.Constant(str(key)), ops=[ast.In() | ast.NotIn()]):
                self.optional.update({key} - set(_NESTED))
            case ast.BoolOp() | ast.IfExp():
                self._use(parent)
            case ast.Call() if _key_of(parent) in _NESTED:
                self._use(parent)
            case ast.Assign(targets=[ast.Name(alias)]):
                self._variable(self._function_around(parent), alias)
            case ast.Return():
                helper = getattr(self._function_around(parent), "name", "")
                self.untraceable |= helper.startswith(("run_", "verify_", "rollback_"))
                for call in ast.walk(self._tree):
                    if isinstance(call, ast.Call) and getattr(call.func, "id", "") == helper:
                        self._use(call)
            case ast.Call(func=ast.Name(called)) if called in self._functions:
                function = self._functions[called]
                parameters = dict(zip(parent.args, function.args.args, strict=False))
                if isinstance(node, ast.expr) and node in parameters:
                    self._variable(function, parameters[node].arg)
                else:
                    self.untraceable = True
            case _:
                self.untraceable = True

    def _read(self, key: str, node: ast.AST, *, certain: bool) -> None:
        if key in _NESTED:
            self._use(node)
        elif certain:
            self.required.add(key)
        elif not isinstance(node, ast.Subscript) or key not in self.required:
            self.optional.add(key)

    def _conditional(self, node: ast.AST) -> bool:
        while not isinstance(node, (*FUNCTIONS, ast.Module)):
            node = self._parent[node]
            if isinstance(node, ast.If | ast.IfExp | ast.Try | ast.BoolOp | ast.Match):
                return True
        return False

    def _function_around(self, node: ast.AST) -> ast.AST:
        while not isinstance(node, (*FUNCTIONS, ast.Module)):
            node = self._parent[node]
        return node


def _key_of(node: ast.AST) -> str:
    """The key in `mapping.get("key")`."""
    match node:
        case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(str(key)), *_]):
            return key
    return ""

"""A pipeline's text, loaded: what it needs, what it changes and how it is checked."""

import ast
import functools
import hashlib
import json
import re
from dataclasses import dataclass, replace
from typing import Any

from journal.errors import InvalidInputError
from pipelines.argument_reads import ArgumentReads
from pipelines.arguments import PREVIOUS_RESULT, Parameters
from pipelines.effects import change_in_code
from pipelines.models import Version
from pipelines.shapes import printed_rows
from pipelines.steps import StepPipeline
from pipelines.trigger_rules import Trigger
from pipelines.yaml_text import LARGEST, line_of_no_break_space, parse_yaml
from policy.signatures import Mode, Signature
from runners.kernel import scopes
from runners.remote.protocol import is_name

_RESULT_NAMES = {"read": "rows", "write": "action_result"}
_OWN_VERDICT = re.compile(r"\baction_result(\['ok'\]|\.get\('ok'(, \w+)?\))")


@dataclass(frozen=True)
class Text:
    """The contents of a .py and a .yaml. A step pipeline has no source."""

    source: str
    metadata_text: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.source, self.metadata_text]).encode()).hexdigest()

    @classmethod
    def sent(cls, source: str, metadata_text: str) -> "Text":
        """Text as it will be when it is read back from its files."""
        parts = (part.lstrip("\ufeff") for part in (source, metadata_text))
        return cls(*(re.sub(r"\r\n?", "\n", part) for part in parts))

    @classmethod
    def of(cls, version: Version) -> "Text":
        return cls(version.source, version.metadata_text)


@dataclass(frozen=True)
class Definition:
    signature: Signature
    source: str
    metadata: dict[str, Any]
    steps: StepPipeline | None
    parameters: Parameters
    # Whether it returns an `action_result` and not `rows`.
    acts: bool
    # Why it counts as a write, leaving aside the pipelines that it calls.
    change: str
    # Whether its verify looks at anything.
    checks: bool
    # The arguments that it reads, or None if that cannot be told.
    reads: frozenset[str] | None
    # Whether it cannot run without `__prev_result`.
    needs_previous: bool
    functions: frozenset[str] = frozenset()
    trigger: Trigger | None = None

    @property
    def policy(self) -> str:
        return str(self.metadata.get("rollback_or_stop_policy", "stop"))

    @property
    def prints_its_result(self) -> bool:
        return self.metadata.get("result_from") == "stdout"

    @property
    def lists_its_steps(self) -> bool:
        """Whether its result is what each of its steps returned."""
        return self.steps is not None and self.metadata.get("result_from") == "steps"

    def answer(self, value: Any, stdout: str) -> Any:
        """Its `rows` or `action_result`, from what its code gave and printed."""
        if self.prints_its_result:
            return {"ok": True, "stdout": stdout} if self.acts else printed_rows(stdout)
        if self.acts and not isinstance(value, dict):
            return {"ok": value is not False, "result": value}
        return value

    @property
    def description(self) -> str:
        return str(self.metadata.get("description") or "")

    @property
    def portable(self) -> bool:
        return self.metadata.get("portable") is True

    @property
    def requires(self) -> frozenset[str]:
        """The capability tags of the runners that can run it."""
        return frozenset(tag.lower() for tag in self.metadata.get("requires") or ())

    def function(self, verb: str) -> str:
        return f"{verb}_{'write' if self.acts or verb == 'rollback' else 'read'}"


def definition_of(version: Version) -> Definition:
    return load(version.intent.parsed, Text.of(version))


def trigger_of(version: Version) -> Trigger | None:
    try:
        return definition_of(version).trigger
    except InvalidInputError:
        # It was stored by a release to which `trigger` meant nothing.
        return None


@functools.lru_cache(maxsize=512)
def load(signature: Signature, text: Text) -> Definition:
    """Read a pipeline without running any of it, or say what is wrong with it."""
    try:
        return _with_trigger(_load(signature, text))
    except RecursionError:
        raise InvalidInputError(
            "Its Python or its `args` schema is nested too deeply to be checked. Split the "
            "longest expression, or flatten the schema."
        ) from None
    except InvalidInputError as error:
        # Nobody can see this one, and it causes errors that point elsewhere.
        if not (line := line_of_no_break_space(text.metadata_text)):
            raise
        raise InvalidInputError(
            f"{error} Line {line} of the YAML holds a no-break space: retype it as a plain one."
        ) from None


def _load(signature: Signature, text: Text) -> Definition:
    if len(text.source) + len(text.metadata_text) > LARGEST:
        raise InvalidInputError("The pipeline is over 1 MiB. Keep data in files of its own.")
    metadata = _metadata(signature, text.metadata_text)
    declared = Parameters.declared(metadata["args"]) if "args" in metadata else None
    labelled = "" if signature.mode is Mode.READ else f"it is a {signature.mode}"
    if text.source.strip():
        return _python(signature, text.source, metadata, declared, labelled)
    if "steps" not in metadata:
        raise InvalidInputError("There is no Python source, and the YAML lists no `steps`.")
    steps = StepPipeline.parse(metadata)
    inputs = steps.inputs()
    names = inputs.required | inputs.optional
    return Definition(
        signature=signature,
        source="",
        metadata=metadata,
        steps=steps,
        parameters=declared or Parameters.named(names, inputs.required),
        acts=bool(labelled),
        change=labelled or steps.change(),
        checks=steps.has_verify,
        reads=names,
        needs_previous=PREVIOUS_RESULT in inputs.required,
    )


def _with_trigger(definition: Definition) -> Definition:
    if (given := definition.metadata.get("trigger")) is None:
        return definition
    return replace(definition, trigger=Trigger.declared(given, definition.parameters))


def _python(
    signature: Signature,
    source: str,
    metadata: dict[str, Any],
    declared: Parameters | None,
    labelled: str,
) -> Definition:
    tree = _parsed(source)
    functions = frozenset(m.name for m in scopes.mentions(tree) if m.binds and m.is_global)
    acts = signature.mode is Mode.WRITE or (
        signature.mode is Mode.WORKFLOW
        and ("write_steps" in metadata or "run_read" not in functions)
    )
    kind = "write" if acts else "read"
    if f"run_{kind}" not in functions:
        raise InvalidInputError(f"The Python source must define run_{kind}(metadata, args).")
    contract = {
        f"run_{kind}": ["metadata", "args"],
        f"verify_{kind}": ["metadata", "args", _RESULT_NAMES[kind]],
        "rollback_write": ["metadata", "args", "action_result"],
    }
    defined = {node.name: node for node in tree.body if isinstance(node, scopes.FUNCTIONS)}
    for name in contract.keys() & defined.keys():
        _check_callable(defined[name], contract[name])
    verify = defined.get(f"verify_{kind}")
    change = labelled or change_in_code(source)
    reads = ArgumentReads(tree, contract)
    # A write never acts on a default. Nor does code whose default is only a value it was shown.
    strict = change or metadata.get("synthesized")
    required = reads.required | reads.defaulted if strict else reads.required
    inferred = Parameters.named(reads.names, required, and_others=reads.untraceable)
    return Definition(
        signature=signature,
        source=source,
        metadata=metadata,
        steps=None,
        parameters=declared or inferred,
        acts=acts,
        change=change,
        checks=_looks_at_something(verify) if verify else f"verify_{kind}" in functions,
        reads=None if reads.untraceable else frozenset(reads.names),
        needs_previous=PREVIOUS_RESULT in reads.required,
        functions=functions,
    )


def _metadata(signature: Signature, text: str) -> dict[str, Any]:
    metadata = parse_yaml(text)
    if not isinstance(metadata, dict):
        raise InvalidInputError(
            f"The YAML is missing or is no mapping. It needs `intent_signature: {signature}`."
        )
    named = metadata.get("intent_signature", str(signature))
    if str(named).strip().lower() != str(signature):
        raise InvalidInputError(f"intent_signature is {named!r}, but it must be {signature}.")
    if (policy := metadata.get("rollback_or_stop_policy", "stop")) not in ("stop", "rollback"):
        raise InvalidInputError(f"rollback_or_stop_policy is {policy!r}. Write stop or rollback.")
    if not isinstance(portable := metadata.get("portable", False), bool):
        raise InvalidInputError(f"portable is {portable!r}. Write true or false.")
    requires = metadata.get("requires") or []
    if not isinstance(requires, list) or not all(map(is_name, requires)):
        raise InvalidInputError(
            f"requires is {requires!r}. Write a list of runners' tags, such as [cuda12]."
        )
    return metadata


def _parsed(source: str) -> ast.Module:
    try:
        tree = ast.parse(source)
        compile(tree, "pipeline", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise InvalidInputError(
            f"The Python source has a syntax error at line {error.lineno}: {error.msg}."
        ) from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise InvalidInputError(f"The Python source cannot be compiled: {error}.") from None
    return tree


def _check_callable(function: ast.FunctionDef | ast.AsyncFunctionDef, keywords: list[str]) -> None:
    """Found only at run time, a misnamed parameter of a verify would undo a good write."""
    own = function.args
    positional = [*own.posonlyargs, *own.args]
    needed = positional[: len(positional) - len(own.defaults)]
    needed += [arg for arg, value in zip(own.kwonlyargs, own.kw_defaults, strict=True) if not value]
    taken = {arg.arg for arg in (*own.args, *own.kwonlyargs)}
    fits = {arg.arg for arg in needed} <= taken & set(keywords)
    fits &= own.kwarg is not None or taken >= set(keywords)
    if not function.decorator_list and not (fits and isinstance(function, ast.FunctionDef)):
        raise InvalidInputError(
            f"{function.name} (line {function.lineno}) is called by keyword, and not awaited. "
            f"Write `def {function.name}({', '.join(keywords)})`."
        )


def _looks_at_something(verify: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """False if it gives a fixed answer, or only repeats the `ok` that the write gave itself."""
    code = "\n".join(map(ast.unparse, verify.body))
    parts = ast.walk(ast.parse(_OWN_VERDICT.sub("True", code)))
    return any(isinstance(part, ast.Name) and part.id != "bool" for part in parts)

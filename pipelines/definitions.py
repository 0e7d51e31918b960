"""A pipeline's text, loaded: what it needs, what it changes and how it is checked."""

import ast
import functools
import hashlib
import json
from dataclasses import dataclass
from typing import Any

import yaml
from pydantic_core import to_jsonable_python

from journal.errors import InvalidInputError
from pipelines.arguments import Parameters
from pipelines.effects import change_in_code
from pipelines.models import Version
from pipelines.steps import StepPipeline
from policy.signatures import Mode, Signature
from runners.kernel import scopes

LARGEST = 2**20


@dataclass(frozen=True)
class Text:
    """The contents of a .py and a .yaml. A step pipeline has no source."""

    source: str
    metadata_text: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.source, self.metadata_text]).encode()).hexdigest()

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
    functions: frozenset[str]
    # Whether its verify looks at anything.
    checks: bool

    @property
    def policy(self) -> str:
        return str(self.metadata.get("rollback_or_stop_policy", "stop"))

    @property
    def prints_its_result(self) -> bool:
        return self.metadata.get("result_from") == "stdout"

    @property
    def description(self) -> str:
        return str(self.metadata.get("description") or "")

    def function(self, verb: str) -> str:
        return f"{verb}_{'write' if self.acts else 'read'}"


def definition_of(version: Version) -> Definition:
    return load(version.intent.parsed, Text.of(version))


@functools.lru_cache(maxsize=512)
def load(signature: Signature, text: Text) -> Definition:
    """Read a pipeline without running any of it, or say what is wrong with it."""
    if len(text.source) + len(text.metadata_text) > LARGEST:
        raise InvalidInputError("The pipeline is over 1 MiB. Keep data in files of its own.")
    metadata = _metadata(signature, text.metadata_text)
    declared = Parameters.declared(metadata["args"]) if "args" in metadata else None
    labelled = "" if signature.mode is Mode.READ else f"it is a {signature.mode}"
    if not text.source.strip():
        if "steps" not in metadata:
            raise InvalidInputError("There is no Python source, and the YAML lists no `steps`.")
        steps = StepPipeline.parse(metadata)
        inputs = steps.inputs()
        parameters = declared or Parameters.named(inputs.required, inputs.optional)
        change = labelled or steps.change()
        return Definition(
            signature,
            "",
            metadata,
            steps,
            parameters,
            bool(labelled),
            change,
            frozenset(),
            steps.has_verify,
        )

    tree = _parsed(text.source)
    functions = frozenset(m.name for m in scopes.mentions(tree) if m.binds and m.is_global)
    acts = signature.mode is Mode.WRITE or (
        signature.mode is Mode.WORKFLOW
        and ("write_steps" in metadata or "run_read" not in functions)
    )
    kind = "write" if acts else "read"
    if f"run_{kind}" not in functions:
        raise InvalidInputError(f"The Python source must define run_{kind}(metadata, args).")
    parameters = declared or Parameters.read_by(
        tree, [f"run_{kind}", f"verify_{kind}", f"rollback_{kind}"]
    )
    checks = f"verify_{kind}" in functions and not _is_constant(tree, f"verify_{kind}")
    change = labelled or change_in_code(text.source)
    return Definition(
        signature, text.source, metadata, None, parameters, acts, change, functions, checks
    )


def dump_metadata(metadata: dict[str, Any]) -> str:
    return yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True, width=100)


def parse_yaml(text: str) -> Any:
    """The YAML as JSON values, which is how a worker receives it."""
    try:
        document = yaml.safe_load(text)
        if _size(document, LARGEST) > LARGEST:
            raise InvalidInputError("The YAML is over 1 MiB once its aliases are expanded.")
        return to_jsonable_python(document, bytes_mode="base64")
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InvalidInputError(
            f"The YAML is not valid{line}: {error.problem}. "
            "Indent with spaces, and quote a value that starts with { or holds a colon."
        ) from None
    except (yaml.YAMLError, ValueError, TypeError, RecursionError) as error:
        raise InvalidInputError(f"The YAML is not valid: {' '.join(str(error).split())}") from None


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
    return metadata


def _size(document: object, most: int) -> int:
    """How many values there are, counting no further than just past `most`."""
    pending, count = [document], 0
    while pending and count <= most:
        value = pending.pop()
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
            count += len(value)
    return count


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


def _is_constant(tree: ast.Module, name: str) -> bool:
    """Whether a function gives the same answer whatever happened."""
    bodies = [
        node.body for node in tree.body if isinstance(node, ast.FunctionDef) and node.name == name
    ]
    parts = (part for statement in (bodies[-1] if bodies else []) for part in ast.walk(statement))
    return bool(bodies) and not any(isinstance(part, ast.Name | ast.Call) for part in parts)

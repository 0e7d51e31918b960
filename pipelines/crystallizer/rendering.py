"""Writing the .py and the .yaml."""

import ast
import re
import subprocess
import sys
import textwrap
from collections.abc import Sequence
from typing import Any

from django.template.loader import render_to_string

from journal.redaction import MARK
from pipelines.crystallizer import labels, syntax
from pipelines.crystallizer.body import Body
from pipelines.crystallizer.parameters import Parameter
from pipelines.crystallizer.samples import NoPipelineError
from pipelines.definitions import Text
from pipelines.shapes import Shape
from pipelines.yaml_text import dump_metadata
from policy.signatures import Mode, Signature

_PYTHON_TYPES = {
    "array": "list",
    "object": "dict",
    "string": "str",
    "number": "(int, float)",
    "boolean": "bool",
}
# The project's interpreter may be older than ours.
_FORMAT = [
    "-m",
    "ruff",
    "format",
    "--isolated",
    "--no-cache",
    "--target-version=py39",
    "--line-length=100",
    "-",
]
_LONGEST_EXAMPLE = 60


def render(
    signature: Signature,
    body: Body,
    parameters: Sequence[Parameter],
    *,
    shapes: Sequence[Shape],
    fixed: dict[str, Any],
    description: str,
) -> Text:
    kind = "read" if signature.mode is Mode.READ else "write"
    run = ast.parse(f"def run_{kind}(metadata, args): ...").body[0]
    assert isinstance(run, ast.FunctionDef)
    run.body = body.function
    code = _unparsed(ast.Module([*body.module, run], []))
    check = _check(shapes, code) if kind == "read" and not body.prints else None
    context = {"signature": signature, "code": code, "check": check, "kind": kind}
    source = _formatted(render_to_string("pipelines/pipeline.py.txt", context))

    metadata: dict[str, Any] = {"intent_signature": str(signature)}
    metadata |= {"description": description} if description else {}
    metadata["args"] = {
        "type": "object",
        "properties": {parameter.name: _schema(parameter) for parameter in parameters},
        "required": [parameter.name for parameter in parameters],
        "additionalProperties": False,
    }
    metadata |= {"fixed": fixed} if fixed else {}
    metadata |= {"result_from": "stdout"} if body.prints else {}
    metadata |= {"rollback_or_stop_policy": "stop", f"{kind}_steps": [f"run_{kind}"]}
    metadata |= {"verify_steps": ["verify_read"], "verify_on": "json"} if check else {}
    return Text(source, dump_metadata(metadata | {"synthesized": True}))


def render_step(body: Body, result_name: str) -> str:
    """The code of a `python` step, which takes `__args`."""
    taken = {getattr(node, "id", "") for s in body.module + body.function for node in ast.walk(s)}
    name = labels.unused("run", taken)
    call = f"{name}(__args)" if body.prints else f"{result_name} = {name}(__args)"
    run, last = ast.parse(f"def {name}(args): ...\n{call}").body
    assert isinstance(run, ast.FunctionDef)
    run.body = body.function
    return _formatted(_unparsed(ast.Module([*body.module, run, last], [])))


def _schema(parameter: Parameter) -> dict[str, Any]:
    example = parameter.values[0]
    brief = len(str(example)) <= _LONGEST_EXAMPLE and not MARK.search(str(example))
    return parameter.schema | {"examples": [example]} if brief else parameter.schema


def _check(shapes: Sequence[Shape], code: str) -> dict[str, Any] | None:
    """What all the results that were not empty had in common."""
    seen = [shape for shape in shapes if not shape.empty and shape.kind != "null"]
    if len({shape.kind for shape in seen}) != 1:
        return None
    first = seen[0]
    row_kind = first.row_kind if all(shape.row_kind == first.row_kind for shape in seen) else ""
    columns = [name for name in first.columns if all(name in shape.columns for shape in seen)]
    if first.kind == "object":
        # Keys that the code does not spell out are data.
        columns = [name for name in columns if re.search(rf"\b{re.escape(name)}\b", code)]
    same_width = all(shape.uniform and shape.columns == first.columns for shape in seen)
    return {
        "type": _PYTHON_TYPES[first.kind],
        "kind": first.kind,
        "row_type": _PYTHON_TYPES[row_kind] if row_kind in ("object", "array") else "",
        "columns": repr(columns) if columns and "object" in (first.kind, row_kind) else "",
        "width": len(columns) if row_kind == "array" and same_width else 0,
    }


def _unparsed(tree: ast.Module) -> str:
    """Python text, in which a string of several lines still takes several lines."""
    try:
        plain = ast.unparse(ast.fix_missing_locations(tree))
    except ValueError as error:
        raise NoPipelineError(f"Its code cannot be written out again: {error}.") from error
    spreader = _Spreader()
    spread = _without_double_brackets(ast.unparse(spreader.visit(ast.parse(plain))))
    for placeholder, text in spreader.texts.items():
        spread = spread.replace(placeholder, text)
    return spread if ast.dump(ast.parse(spread)) == ast.dump(ast.parse(plain)) else plain


def _without_double_brackets(source: str) -> str:
    """`sum(x for x in y)`, where `ast.unparse` writes `sum((x for x in y))`."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Call(args=[ast.GeneratorExp() as generator], keywords=[]):
                text = ast.unparse(generator)
                source = source.replace(f"({text})", text)
    return source


class _Spreader(ast.NodeTransformer):
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return self._spread(node, "", syntax.text_of(node) or "")

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        fields = [ast.unparse(part) for part in node.values if syntax.text_of(part) is None]
        if re.search(r"['\"]", "".join(fields)):
            return node
        text = "".join(
            ast.unparse(part)
            if (text := syntax.text_of(part)) is None
            else re.sub(r"[{}]", r"\g<0>\g<0>", text)
            for part in node.values
        )
        return self._spread(node, "f", text)

    def _spread(self, node: ast.expr, prefix: str, text: str) -> ast.expr:
        lines = text.strip().split("\n")
        if (
            len(lines) < 2
            or re.search(r'\\|"""|"$', text)
            or not text.replace("\n", "").isprintable()
        ):
            return node
        placeholder = f"__text_{len(self.texts)}__"
        self.texts[placeholder] = f'{prefix}"""{text}"""'
        return syntax.load(placeholder)


def _formatted(source: str) -> str:
    done = subprocess.run(
        [sys.executable, "-P", *_FORMAT],
        input=source,
        capture_output=True,
        encoding="utf-8",
        check=False,
    )
    if done.returncode:
        raise NoPipelineError(
            f"Its code cannot be written for Python 3.9: {textwrap.shorten(done.stderr, 200)}"
        )
    return done.stdout

"""Small operations on syntax trees, and the marker calls that normal forms and templates use."""

import ast
import itertools
import json
import math
from collections.abc import Callable, Iterator
from typing import Any, TypeGuard

# An f-string as a call, so that its pieces of text are ordinary literals.
FSTRING = "__fstring__"
FORMATS = {
    -1: "__format__",
    ord("r"): "__format_r__",
    ord("s"): "__format_s__",
    ord("a"): "__format_a__",
}
# The last statement of code that leaves a result in a variable.
RETURN = "__return__"
# In templates: a parameter, text with parameters in it, a list within text, and `?, ?, ?`.
HOLE, TEXT, EACH, MARKS = "__hole__", "__text__", "__each__", "__marks__"
MARKERS = {FSTRING, RETURN, HOLE, TEXT, EACH, MARKS, *FORMATS.values()}

COLLECTIONS = (ast.List, ast.Tuple, ast.Set)
_IGNORED_FIELDS = {"kind", "type_comment", "type_ignores", "ctx"}


def marker(name: str, *arguments: ast.expr | str) -> ast.Call:
    nodes = [ast.Constant(part) if isinstance(part, str) else part for part in arguments]
    return ast.Call(load(name), nodes, [])


def text_made_of(parts: list[ast.expr]) -> ast.expr:
    """The simplest template for these fixed texts and markers in a row."""
    merged: list[ast.expr] = []
    for is_fixed, group in itertools.groupby(parts, lambda part: isinstance(part, ast.Constant)):
        if not is_fixed:
            merged += group
        elif text := "".join(text_of(part) or "" for part in group):
            merged.append(ast.Constant(text))
    match merged:
        case [] | [ast.Constant()]:
            return merged[0] if merged else ast.Constant("")
        case [ast.Call(args=[name, ast.Constant("text")]) as only] if is_marker(only, HOLE):
            return marker(HOLE, name, "")
    return marker(TEXT, *merged)


def is_marker(node: object, *names: str) -> TypeGuard[ast.Call]:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") in names


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def expression(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def text_of(node: object) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def is_scalar(node: ast.AST) -> bool:
    """A literal string, boolean or number that JSON can carry."""
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(number)):
            return type(number) in (int, float) and is_scalar(node.operand)
        case ast.Constant(float(number)):
            return math.isfinite(number)
        case ast.Constant(str(text)):
            return not any(
                "\ud800" <= character <= "\udfff" for character in text if character > "~"
            )
    return isinstance(node, ast.Constant) and isinstance(node.value, int)


def is_none(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def value_of(node: ast.AST) -> Any:
    """A literal's JSON value. A set keeps the order in which it was written."""
    if isinstance(node, COLLECTIONS):
        return [value_of(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        keys = [text_of(key) for key in node.keys]
        if None in keys:
            raise ValueError("A key is not a string.")
        return dict(zip(keys, map(value_of, node.values), strict=True))
    if not (is_scalar(node) or is_none(node)):
        raise ValueError("It is not a literal.")
    return ast.literal_eval(node)


def literal(value: Any) -> ast.expr:
    return expression(repr(value))


def exactly(value: Any) -> str:
    """A key under which 1, 1.0 and True all differ."""
    return json.dumps(value)


def fields(node: ast.AST) -> Iterator[tuple[str, Any]]:
    """The fields that bear on what the node means."""
    for name in node._fields:
        if name not in _IGNORED_FIELDS:
            value = getattr(node, name, None)
            yield name, value


def outline(node: Any, abbreviate: Callable[[ast.AST], str | None] = lambda node: None) -> str:
    """Text that is equal for equal trees. `abbreviate` may stand in for any node."""
    if isinstance(node, list):
        return f"[{','.join(outline(item, abbreviate) for item in node)}]"
    if not isinstance(node, ast.AST):
        return repr(node)
    if (short := abbreviate(node)) is not None:
        return short
    inside = ",".join(outline(value, abbreviate) for _, value in fields(node))
    return f"{type(node).__name__}({inside})"


def parents_in(tree: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}


def dotted(node: ast.AST) -> str:
    """`a.b.c` for a name or attribute. What is not a name is left out, as in `.c`."""
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""

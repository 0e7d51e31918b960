"""A template is the runs' shared code as text, with marker calls for its parameters."""

import ast
import functools
from collections.abc import Mapping
from typing import Any

from pipelines.crystallizer import syntax
from pipelines.crystallizer.forms import form_of
from pipelines.crystallizer.pieces import SEPARATOR, number_in
from pipelines.crystallizer.samples import NoPipelineError, Sample

_COLLECTIONS: dict[str, Any] = {"list": ast.List, "tuple": ast.Tuple, "set": ast.Set}


def gives_back(template: str, args: Mapping[str, Any], sample: Sample) -> bool:
    """Whether the template, filled with these values, is exactly this run's code."""

    def filled(node: ast.AST) -> str | None:
        if syntax.is_marker(node, syntax.HOLE):
            name, conversion = details(node)
            return syntax.outline(_literal(args[name], conversion))
        if syntax.is_marker(node, syntax.TEXT):
            return syntax.outline(ast.Constant("".join(_written(part, args) for part in node.args)))
        return None

    try:
        return syntax.outline(parsed(template), filled) == form_of(sample).exact
    except (KeyError, TypeError, ValueError):
        return False


def fit(template: str, sample: Sample) -> dict[str, Any] | None:
    """The values that make the template this run's code, if there are any."""
    args: dict[str, Any] = {}
    texts: list[tuple[ast.Call, str]] = []
    try:
        _match(parsed(template), form_of(sample).tree, args, texts)
        # A text with few holes settles values that would be ambiguous in one with many.
        for node, text in sorted(texts, key=lambda pair: len(pair[0].args)):
            _read(node.args, text, args)
    except (NoPipelineError, ValueError):
        return None
    return args if gives_back(template, args, sample) else None


def resembles(template: str, sample: Sample) -> bool:
    """Whether this is the template's code, whatever its values."""

    def blank(node: ast.AST) -> str | None:
        if syntax.is_marker(node, syntax.HOLE, syntax.TEXT):
            return ""
        try:
            syntax.value_of(node)
        except ValueError:
            return None
        return ""

    try:
        return syntax.outline(parsed(template), blank) == syntax.outline(
            form_of(sample).tree, blank
        )
    except NoPipelineError:
        return False


@functools.lru_cache(maxsize=256)
def parsed(template: str) -> ast.Module:
    return ast.parse(template)


def details(marker: ast.Call) -> tuple[str, str]:
    """A marker's parameter, and how its value is written."""
    name, detail = (syntax.text_of(argument) or "" for argument in marker.args)
    return name, detail


def _literal(value: Any, conversion: str) -> ast.expr:
    outer, _, rows = conversion.partition(":")
    if outer not in _COLLECTIONS:
        return syntax.literal(float(value) if conversion == "float" else value)
    node: ast.expr = _COLLECTIONS[outer]([_literal(row, rows) for row in value])
    return node


def _written(part: ast.expr, args: Mapping[str, Any]) -> str:
    if not isinstance(part, ast.Call):
        return syntax.text_of(part) or ""
    name, detail = details(part)
    if syntax.is_marker(part, syntax.EACH):
        return SEPARATOR.join(f"{detail}{item}{detail}" for item in args[name])
    if syntax.is_marker(part, syntax.MARKS):
        return SEPARATOR.join(detail for _ in args[name])
    return str(args[name])


def _match(ours: Any, theirs: Any, args: dict[str, Any], texts: list[tuple[ast.Call, str]]) -> None:
    """Collect values. Whether everything else is equal is for `gives_back` to say."""
    if syntax.is_marker(ours, syntax.HOLE):
        args.setdefault(details(ours)[0], syntax.value_of(theirs))
    elif syntax.is_marker(ours, syntax.TEXT):
        texts.append((ours, syntax.text_of(theirs) or ""))
    elif isinstance(ours, list) and isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            _match(*pair, args, texts)
    elif isinstance(ours, ast.AST):
        if type(ours) is not type(theirs):
            raise ValueError("The code has another structure.")
        for name, value in syntax.fields(ours):
            _match(value, getattr(theirs, name, None), args, texts)


def _read(parts: list[ast.expr], text: str, args: dict[str, Any]) -> None:
    """From left to right, each unknown value runs up to the next fixed text."""
    position = 0
    for index, part in enumerate(parts):
        if not isinstance(part, ast.Call) or details(part)[0] in args:
            try:
                position += len(_written(part, args))
            except TypeError as error:
                raise ValueError("A list was expected.") from error
            continue
        following = (syntax.text_of(parts[index + 1]) or "") if index + 1 < len(parts) else ""
        is_last = index + 2 >= len(parts)
        end = len(text) - len(following) if is_last else text.index(following, position + 1)
        name, detail = details(part)
        written, position = text[position:end], end
        if syntax.is_marker(part, syntax.EACH):
            items = written[len(detail) : len(written) - len(detail)].split(
                f"{detail}{SEPARATOR}{detail}"
            )
            args[name] = items if detail else [number_in(item) for item in items]
        elif syntax.is_marker(part, syntax.HOLE):
            args[name] = number_in(written) if detail == "number" else written

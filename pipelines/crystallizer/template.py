"""A template is the runs' shared code as text, with marker calls for its parameters."""

import ast
import functools
from collections.abc import Iterator, Mapping
from typing import Any

from pipelines.crystallizer import sql_text, syntax
from pipelines.crystallizer.forms import Form, form_of
from pipelines.crystallizer.pieces import SEPARATOR, number_in
from pipelines.crystallizer.samples import NoPipelineError, Sample

_COLLECTIONS: dict[str, Any] = {"list": ast.List, "tuple": ast.Tuple, "set": ast.Set}


def gives_back(template: str, args: Mapping[str, Any], sample: Sample) -> bool:
    """Whether the template, filled with these values, is this run's code but for its layout."""
    form = form_of(sample)
    try:
        return all(
            _same(_filled(ours, args), theirs, form)
            for ours, theirs in _pairs(parsed(template), form.tree)
        )
    except (KeyError, TypeError, ValueError):
        return False


def fit(template: str, sample: Sample) -> dict[str, Any] | None:
    """The values that make the template this run's code, if there are any."""
    args: dict[str, Any] = {}
    texts: list[tuple[list[ast.expr], str]] = []
    try:
        form = form_of(sample)
        for ours, theirs in _pairs(parsed(template), form.tree):
            if syntax.is_marker(ours, syntax.HOLE):
                args.setdefault(details(ours)[0], syntax.value_of(theirs))
            elif syntax.is_marker(ours, syntax.TEXT):
                texts.append(_comparable(ours.args, theirs, form))
        # A text with few holes settles values that would be ambiguous in one with many.
        for parts, text in sorted(texts, key=lambda pair: len(pair[0])):
            _read(parts, text, args)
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
    return str(float(args[name]) if detail == "decimal" else args[name])


def _pairs(ours: Any, theirs: Any) -> Iterator[tuple[ast.AST, ast.AST]]:
    """The template's markers and constants, each with what the run has in its place."""
    if syntax.is_marker(ours, syntax.HOLE, syntax.TEXT) or isinstance(ours, ast.Constant):
        yield ours, theirs
    elif isinstance(ours, list) and isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            yield from _pairs(*pair)
    elif isinstance(ours, ast.AST) and type(ours) is type(theirs):
        for name, value in syntax.fields(ours):
            yield from _pairs(value, getattr(theirs, name, None))
    elif ours != theirs:
        raise ValueError("The code has another structure.")


def _filled(node: ast.AST, args: Mapping[str, Any]) -> ast.AST:
    if syntax.is_marker(node, syntax.HOLE):
        name, conversion = details(node)
        return _literal(args[name], conversion)
    if syntax.is_marker(node, syntax.TEXT):
        return ast.Constant("".join(_written(part, args) for part in node.args))
    return node


def _same(ours: ast.AST, theirs: ast.AST, form: Form) -> bool:
    if syntax.outline(ours) == syntax.outline(theirs):
        return True
    if theirs not in form.statements or syntax.text_of(ours) is None:
        return False
    quote = form.statements[theirs]
    return len({sql_text.squeezed(syntax.text_of(n) or "", quote) for n in (ours, theirs)}) == 1


def _comparable(parts: list[ast.expr], theirs: ast.AST, form: Form) -> tuple[list[ast.expr], str]:
    """A text of the template and the run's, both in one layout if they are SQL."""
    text = syntax.text_of(theirs) or ""
    if theirs not in form.statements:
        return parts, text
    quote = form.statements[theirs]
    fixed = sql_text.squeezed("".join(syntax.text_of(part) or "\0" for part in parts), quote)
    holes = [part for part in parts if isinstance(part, ast.Call)]
    first, *rest = map(ast.Constant, fixed.split("\0"))
    merged = [first, *(part for pair in zip(holes, rest, strict=True) for part in pair)]
    return [part for part in merged if syntax.text_of(part) != ""], sql_text.squeezed(text, quote)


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
            args[name] = written if detail == "text" else number_in(written)

"""The JSON Schema of a parameter: its type and, where it lands in other text, its narrow class."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from journal.redaction import MARK
from pipelines.crystallizer import pieces, syntax
from pipelines.crystallizer.forms import Form
from pipelines.crystallizer.pieces import Kind, Piece, Token

Schema = dict[str, Any]
# A literal, with the run that it is in.
Occurrence = tuple[Form, ast.AST]

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
PLAIN = re.compile(rf"\w(?:(?!\.\.)[\w{pieces.PUNCTUATION}])*")
_FIXED_CLASSES = {
    Kind.NAME: r"[A-Za-z_]\w*",
    Kind.NUMBER: r"[0-9]+(?:\.[0-9]+)?",
    Kind.NUMBERS: r"[0-9]+(?:, [0-9]+)*",
    Kind.TEXTS: r"'\w+'(?:, '\w+')*",
}


def of_literals(found: Sequence[Occurrence], *, names: bool, affixes: bool = False) -> Schema:
    """With `affixes`, a path must keep the start and the end that all of these share."""
    values = [syntax.value_of(node) for _, node in found]
    schema = of_values(values, in_text=any(form.lands_in_text(node) for form, node in found))
    if texts := [(form, node) for form, node in found if syntax.text_of(node) is not None]:
        schema |= _of_texts(texts, names, affixes)
    if lists := [(form, node) for form, node in found if isinstance(node, syntax.COLLECTIONS)]:
        schema |= _of_lists(lists, names)
    if objects := [(form, node) for form, node in found if isinstance(node, ast.Dict)]:
        schema |= _of_objects(objects, names)
    return schema


def of_values(values: Sequence[Any], *, in_text: bool) -> Schema:
    types = {_TYPES.get(type(v)) or ("array" if isinstance(v, list) else "object") for v in values}
    names = sorted(types - {"integer"} if "number" in types else types)
    schema: Schema = {"type": names[0] if len(names) == 1 else names} if names else {}
    numbers = [value for value in values if type(value) in (int, float)]
    # A minus sign could start an option, or a comment in SQL.
    return schema | {"minimum": 0} if in_text and numbers and min(numbers) >= 0 else schema


def of_pieces(kind: Kind, values: Sequence[Any]) -> Schema:
    """For values that stand inside a longer string."""
    if kind in (Kind.TEXTS, Kind.NUMBERS):
        items = of_pieces(Kind.TEXT, [item for value in values for item in value])
        return {"type": "array", "items": items, "minItems": 1}
    schema = of_values(values, in_text=True)
    if kind is not Kind.FREE and isinstance(values[0], str):
        schema["pattern"] = f"^{class_of(kind, values)}$"
    return schema


def narrowest(first: Schema, second: Schema) -> Schema:
    """A schema that accepts only what both do."""
    conflicts = {key: value for key, value in second.items() if first.get(key, value) != value}
    if not conflicts or conflicts in first.get("allOf", []):
        return second | first
    return second | first | {"allOf": [*first.get("allOf", []), conflicts]}


def _of_texts(found: Sequence[Occurrence], names: bool, affixes: bool) -> Schema:
    texts = [syntax.text_of(node) or "" for _, node in found]
    if any(map(MARK.search, texts)):
        # The real values were secrets, and only their marks are known.
        in_text = any(form.lands_in_text(node) for form, node in found)
        return {"pattern": r"^\w[\w.+/=-]*$"} if in_text else {}
    tokenised = [form.tokens(node, names=names) for form, node in found]
    if any(
        isinstance(token, Piece) and token.kind is Kind.FREE for ts in tokenised for token in ts
    ):
        # Nobody knows what unseen code does with a quote, until a run has passed it one.
        unseen = any(form.leaves_sight(node) for form, node in found)
        plain = all(PLAIN.fullmatch(text) for text in texts)
        return {"pattern": f"^{class_of(Kind.TEXT, texts)}$"} if unseen and plain else {}
    layouts = {tuple(token if isinstance(token, str) else None for token in ts) for ts in tokenised}
    if len(layouts) > 1:
        return {"pattern": f"^(?:{'|'.join(map(escaped, sorted(set(texts))))})$"}
    columns = list(zip(*tokenised, strict=True))
    several = sum(isinstance(column[0], Piece) for column in columns) > 1
    return {"pattern": f"^{''.join(_pattern(column, several, affixes) for column in columns)}$"}


def _pattern(column: Sequence[Token], several: bool, affixes: bool) -> str:
    texts = [token if isinstance(token, str) else token.text for token in column]
    first = column[0]
    if isinstance(first, str) or first.kind is Kind.MARKS or (several and len(set(texts)) == 1):
        return escaped(texts[0])
    if first.kind is Kind.PATH and affixes:
        start, cores, end = pieces.without_affixes(texts)
        return escaped(start) + class_of(first.kind, cores) + escaped(end)
    return class_of(first.kind, texts)


def class_of(kind: Kind, texts: Sequence[str]) -> str:
    """Word characters and the punctuation that was seen. A date keeps its form."""
    if kind in _FIXED_CLASSES:
        signed = kind is Kind.NUMBER and any(text.startswith("-") for text in texts)
        return "-?" * signed + _FIXED_CLASSES[kind]
    masks = {re.sub(r"[0-9]", "0", text) for text in texts}
    if len(masks) == 1 and re.fullmatch(
        r"0000-00(?:-00(?:[T ]00:00(?::00)?Z?)?)?", mask := masks.pop()
    ):
        return re.sub("0+", lambda digits: f"[0-9]{{{len(digits[0])}}}", mask)
    seen = set(re.sub(r"\w", "", "".join(texts)))
    punctuation = "".join(sorted(seen - {"-"})) + "-" * ("-" in seen)
    if not punctuation:
        return r"\w+"
    return rf"\w(?:(?!\.\.)[\w{punctuation}])*" if "." in seen else rf"\w[\w{punctuation}]*"


def _of_lists(found: Sequence[tuple[Form, ast.List | ast.Tuple | ast.Set]], names: bool) -> Schema:
    items = [(form, item) for form, node in found for item in node.elts]
    rows = [(form, item) for form, item in items if isinstance(item, ast.Tuple)]
    schema: Schema = {"minItems": 1} if all(node.elts for _, node in found) else {}
    if not rows:
        return schema | ({"items": of_literals(items, names=names)} if items else {"maxItems": 0})
    width = len(rows[0][1].elts)
    columns = [
        of_literals([(form, row.elts[i]) for form, row in rows], names=names) for i in range(width)
    ]
    return schema | {
        "items": {"type": "array", "prefixItems": columns, "minItems": width, "maxItems": width}
    }


def _of_objects(found: Sequence[tuple[Form, ast.Dict]], names: bool) -> Schema:
    fields: dict[str, list[Occurrence]] = {}
    for form, node in found:
        for key, value in zip(node.keys, node.values, strict=True):
            fields.setdefault(syntax.text_of(key) or "", []).append((form, value))
    return {
        "properties": {key: of_literals(values, names=names) for key, values in fields.items()},
        "required": [key for key, values in fields.items() if len(values) >= len(found)],
        "additionalProperties": False,
    }


def escaped(text: str) -> str:
    """Only what every dialect of regular expressions escapes."""
    return re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", text)

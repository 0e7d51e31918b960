"""What the code calls a value, from which its parameter is named."""

import ast
import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from pipelines.crystallizer import command_text, sql_text, syntax
from pipelines.crystallizer.flow import Flows, defaulted_by

_WRAPPERS = re.compile(
    r"(?:.*\.)?(?:Path|Decimal|fromisoformat|strptime|str|int|float|set|compile)"
)
# What a value is called when only its form tells.
_FORMS = {"date": re.compile(r"\d{4}-\d\d-\d\d"), "month": re.compile(r"\d{4}-\d\d")}
_DATE_PARTS = ("year", "month", "day", "hour", "minute")
_BOUND_VALUES = {"params", "parameters", "args", "values", "binds", "bindings", "row"}


class Source(IntEnum):
    """From the most telling to the least."""

    SCRIPT_ARGS = 0
    VARIABLE = 1
    # The column or field that it is compared with or stored in.
    COLUMN = 2
    # Its key in a dict.
    KEY = 3
    KEYWORD = 4
    GUESS = 5


class Label(NamedTuple):
    source: Source
    text: str


def labels_of(node: ast.AST, flows: Flows) -> Iterator[Label]:
    parent = flows.parents[node]
    match parent:
        case ast.Assign(targets=[target, *_]):
            yield from _named_by(target)
        case ast.For(target=ast.Name(name)) | ast.comprehension(target=ast.Name(name)):
            yield Label(
                Source.KEYWORD if len(name) > 1 else Source.GUESS,
                f"{name}s" if len(name) > 1 else "items",
            )
        case ast.keyword(arg=str(name)):
            yield Label(Source.KEYWORD, name)
        case ast.arguments() if parameter := defaulted_by(parent, node):
            yield Label(Source.VARIABLE, parameter.arg)
        case ast.Dict(keys=keys, values=values) if node in values:
            if key := syntax.text_of(keys[values.index(node)]):
                yield Label(Source.KEY, key)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            yield from _in_sequence(parent, [*items, node].index(node), flows)
        case ast.Compare(left=left, comparators=[right], ops=[operator]):
            if field := _field(right if node is left else left):
                bound = {ast.Gt: "min_", ast.GtE: "min_", ast.Lt: "max_", ast.LtE: "max_"}
                prefix = bound.get(type(operator), "") if node is right else ""
                plural = "s" if isinstance(node, syntax.COLLECTIONS) else ""
                contained = node is left and isinstance(operator, ast.In | ast.NotIn)
                yield (
                    Label(Source.GUESS, "text")
                    if contained
                    else Label(Source.COLUMN, prefix + field + plural)
                )
        case ast.Slice():
            end = "end" if parent.lower else "limit"
            yield Label(Source.GUESS, end if node is parent.upper else "offset")
        case ast.Subscript() if node is parent.slice:
            among = _field(parent.value)
            yield Label(Source.GUESS, among[:-1] if re.fullmatch(r"\w+[^s]s", among) else "key")
        case ast.Call() if node in parent.args:
            yield from _passed_to(parent, node, flows)


def is_bound_values(node: ast.AST, flows: Flows) -> bool:
    """Whether this list holds one value for each `?` of a statement."""
    match flows.parents[node]:
        case ast.Call(func=ast.Attribute(attr="execute")):
            return True
        case ast.Assign(targets=[target]):
            return isinstance(target, ast.Tuple) or syntax.dotted(target) in _BOUND_VALUES
        case ast.Call(args=[statement, *_]) as call:
            many = syntax.dotted(call.func).endswith("many")
            return not many and bool(sql_text.labels_of_marks(flows.text_at(statement)))
    return False


def choose(
    each_run: Iterable[Collection[Label]], taken: Collection[str], values: Collection[object] = ()
) -> str:
    """The name that most runs agree on, unless `script_args` gave one."""
    votes = Counter(label for labels in each_run for label in sorted(labels))
    best = min(
        votes,
        key=lambda label: (
            label.source != Source.SCRIPT_ARGS,
            label.source == Source.GUESS,
            -votes[label],
            label.source,
        ),
        default=Label(Source.GUESS, "value"),
    )
    if best.source is Source.GUESS and values:
        told = (
            name for name, form in _FORMS.items() if all(form.fullmatch(str(v)) for v in values)
        )
        best = Label(Source.GUESS, next(told, best.text))
    name = best.text if best.source is Source.SCRIPT_ARGS else identifier(best.text)
    return unused(name, taken)


def identifier(text: str) -> str:
    name = re.sub(r"\W+", "_", text.lower()).strip("_")
    if not name.isidentifier():
        return "value"
    return f"{name}_value" if keyword.iskeyword(name) else name


def unused(name: str, taken: Collection[str]) -> str:
    candidates = (
        name if number == 1 else f"{name}_{number}" for number in range(1, len(taken) + 2)
    )
    return next(candidate for candidate in candidates if candidate not in taken)


def _named_by(target: ast.AST) -> Iterator[Label]:
    if name := _field(target) or syntax.dotted(target):
        yield Label(Source.VARIABLE if len(name) > 1 else Source.KEYWORD, name)


def _field(node: ast.AST) -> str:
    """`region` for `row["region"]`, `row.get("region")`, `row.region.lower()` and the like."""
    match node:
        case ast.Subscript(slice=ast.Constant(str(key))):
            return key
        case ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(str(key)), *_]):
            return key
        case ast.Call(func=ast.Attribute(value=inner), args=[]) | ast.Call(args=[inner]):
            return _field(inner)
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name if len(name) > 1 else ""
    return ""


def _in_sequence(sequence: ast.AST, index: int, flows: Flows) -> Iterator[Label]:
    words = getattr(sequence, "elts", [])[:index]
    if command_text.takes_prose(list(map(syntax.text_of, words))):
        option = syntax.text_of(words[-1]) or ""
        yield Label(Source.KEYWORD, option[2:] if option.startswith("--") else "message")
    match holder := flows.parents[sequence]:
        case ast.Assign(targets=[ast.Tuple(elts=targets)]) if index < len(targets):
            yield from _named_by(targets[index])
        case ast.Assign(targets=[ast.Name(name)]):
            # The statement that takes these values comes later.
            for call in (node for node in flows.parents if isinstance(node, ast.Call)):
                if len(call.args) > 1 and syntax.dotted(call.args[1]) == name:
                    yield from _marked(call, index, flows)
        case ast.Call() if sequence in holder.args[1:]:
            yield from _marked(holder, index, flows)
        case ast.BinOp(op=ast.Mod()):
            yield from _column(
                flows.text_at(holder.left).replace("'%s'", "%s").replace("%d", "%s"), index
            )


def _passed_to(call: ast.Call, node: ast.AST, flows: Flows) -> Iterator[Label]:
    index = next(i for i, argument in enumerate(call.args) if argument is node)
    name = syntax.dotted(call.func)
    for parameter, gathers in flows.parameters_for(call, node):
        if gathers:
            yield from _marked(call, index - 1, flows)
        else:
            yield Label(
                Source.VARIABLE if len(parameter.arg) > 1 else Source.KEYWORD, parameter.arg
            )
    if index == 0 and _WRAPPERS.fullmatch(name):
        yield from labels_of(call, flows)
    elif name.rpartition(".")[2] in ("date", "datetime") and index < len(_DATE_PARTS):
        yield Label(Source.GUESS, _DATE_PARTS[index])
    elif name.endswith((".most_common", ".head", ".fetchmany")):
        yield Label(Source.GUESS, "limit")
    elif name.endswith(("print", "write", "write_text")):
        yield Label(Source.GUESS, "text")


def _marked(call: ast.Call, index: int, flows: Flows) -> Iterator[Label]:
    return _column(flows.text_at(call.args[0]), index)


def _column(sql: str, index: int) -> Iterator[Label]:
    labels = sql_text.labels_of_marks(sql)
    if 0 <= index < len(labels) and labels[index]:
        yield Label(Source.COLUMN, labels[index])

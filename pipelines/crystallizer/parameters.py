"""From holes to parameters: one value that was used in several places is one parameter."""

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from journal.redaction import MARK
from pipelines.crystallizer import labels, pieces, schemas, syntax
from pipelines.crystallizer.holes import Hole, Overlay
from pipelines.crystallizer.labels import Label, Source
from pipelines.crystallizer.pieces import SEPARATOR, Kind
from pipelines.crystallizer.samples import NoPipelineError, Sample

MOST = 24
_DISTINCTIVE = 1000
_IN_A_LIST = "list"


@dataclass(eq=False)
class Parameter:
    values: list[Any]
    labels: list[frozenset[Label]]
    schema: schemas.Schema
    key: str = ""
    name: str = ""

    @property
    def numeric(self) -> bool:
        return all(type(value) in (int, float) for value in self.values)

    @property
    def texts(self) -> list[str] | None:
        """How it reads inside a string, if it can stand in one."""
        textual = self.numeric or all(isinstance(value, str) and value for value in self.values)
        return [str(value) for value in self.values] if textual else None


# What fills a hole, in order: fixed text, or a marker with its parameter and its detail.
_Part = str | tuple[str, Parameter, str]


def parameterise(overlay: Overlay, samples: Sequence[Sample]) -> tuple[ast.Module, list[Parameter]]:
    """The template, and its parameters in the order in which the code uses them."""
    finder = _Finder()
    fillings = {hole.node: (hole, finder.fill(hole)) for hole in sorted(overlay.holes, key=_turn)}
    used = [
        part[1]
        for hole in overlay.holes
        for part in fillings[hole.node][1]
        if not isinstance(part, str)
    ]
    parameters = list(dict.fromkeys(used))
    if len(parameters) > MOST:
        raise NoPipelineError(
            f"The runs differ in {len(parameters)} values, and the limit is {MOST}."
        )
    taken: set[str] = set()
    for parameter in sorted(parameters, key=lambda parameter: not parameter.key):
        _note_unread_keys(parameter, samples)
        parameter.name = labels.choose(parameter.labels, taken, parameter.values)
        taken.add(parameter.name)
    tree = _Filler(fillings).visit(overlay.tree)
    for parameter in parameters:
        _pin_if_ambiguous(parameter, tree)
    return tree, parameters


def _turn(hole: Hole) -> tuple[int, int]:
    """Plain values go first, so that the longer texts that quote them can be made from them."""
    textual = isinstance(hole.values[0], str)
    unnamed = not _names(hole.labels) and hole.kind is None
    if _holds_one(hole):
        return 5, 0
    stages = [
        hole.key,
        not textual,
        hole.kind not in (Kind.PATH, Kind.MARKS) and not unnamed,
        hole.kind is Kind.PATH,
        True,
    ]
    return next(n for n, now in enumerate(stages) if now), sum(len(str(v)) for v in hole.values)


def _holds_one(hole: Hole) -> bool:
    return hole.conversion == "list" and all(len(items) == 1 for items in hole.values)


class _Finder:
    def __init__(self) -> None:
        self._known: list[Parameter] = []

    def fill(self, hole: Hole) -> list[_Part]:
        if hole.kind is Kind.MARKS:
            return self._marks(hole)
        if known := self._only_item(hole):
            return [(_IN_A_LIST, known, "")]
        if hole.key or not all(isinstance(value, str) for value in hole.values):
            parameter = self._parameter(hole)
            if hole.kind in (Kind.TEXTS, Kind.NUMBERS):
                return [(syntax.EACH, parameter, "'" * (hole.kind is Kind.TEXTS))]
            return [_in_text(parameter) if hole.kind else (syntax.HOLE, parameter, hole.conversion)]
        if parts := self._from_known(hole):
            return parts
        if hole.kind is Kind.PATH:
            return self._path(hole)
        if hole.kind is Kind.WORD:
            hole = _as_numbers(hole)
        elif parts := self._within_words(hole):
            return parts
        return [_in_text(self._parameter(hole))]

    def _within_words(self, hole: Hole) -> list[_Part]:
        """Only the number in `30 days`, and only what varied in a nameless `Total for east:`."""
        start, cores, end = pieces.without_shared_words(hole.values)
        if not (start or end):
            return []
        if hole.kind is None and "pattern" not in hole.schema and not _names(hole.labels):
            return [
                start,
                _in_text(self._parameter(replace(hole, values=cores, kind=Kind.FREE))),
                end,
            ]
        unit = frozenset([Label(Source.KEYWORD, end)])
        numbers = _as_numbers(replace(hole, values=cores, labels=[unit] * len(cores)))
        if hole.kind is Kind.TEXT and not start and numbers.values != cores:
            return [_in_text(self._parameter(numbers)), end]
        return []

    def _only_item(self, hole: Hole) -> Parameter | None:
        """The known value that a list held, alone, in every run."""
        if not _holds_one(hole):
            return None
        items = replace(hole, values=[item for (item,) in hole.values], labels=[])
        for known in self._known:
            same = syntax.exactly(known.values) == syntax.exactly(items.values)
            if same and not _coincides(known, items):
                return _joined(known, None, hole.schema["items"])
        return None

    def _parameter(self, hole: Hole) -> Parameter:
        for known in self._known:
            same = syntax.exactly(known.values) == syntax.exactly(hole.values)
            if same and (hole.key == known.key if hole.key else not _coincides(known, hole)):
                return _joined(known, hole, hole.schema)
        self._known.append(Parameter(hole.values, hole.labels, hole.schema, hole.key))
        return self._known[-1]

    def _from_known(self, hole: Hole) -> list[_Part]:
        """The hole's text as known parameters with fixed text between them, if it is that."""
        stretches: list[list[str] | Parameter] = [hole.values]
        usable = [
            p for p in self._known if p.texts and len(set(p.texts)) > 1 and not _coincides(p, hole)
        ]
        for known in sorted(usable, key=lambda known: -sum(map(len, known.texts or []))):
            stretches = [part for stretch in stretches for part in _split_at(stretch, known)]
        if any(isinstance(stretch, list) and len(set(stretch)) > 1 for stretch in stretches):
            return []
        parts: list[_Part] = []
        for stretch in stretches:
            if isinstance(stretch, list):
                parts += filter(None, stretch[:1])
                continue
            whole = stretch.texts == hole.values
            narrow = "pattern" in hole.schema
            if whole and not stretch.numeric:
                schema = hole.schema
            else:
                schema = schemas.of_pieces(Kind.TEXT, stretch.values) if narrow else {}
            parts.append(_in_text(_joined(stretch, hole if whole else None, schema)))
        return parts

    def _path(self, hole: Hole) -> list[_Part]:
        """Only the part of each name in the path that varied."""
        names = [path.split("/") for path in hole.values]
        columns = (
            list(zip(*names, strict=True)) if len(set(map(len, names))) == 1 else [hole.values]
        )
        if not all(
            re.match(r"\w", name) for column in columns if len(set(column)) > 1 for name in column
        ):
            columns = [hole.values]
        parts: list[_Part] = []
        for column in columns:
            parts += ["/"] if parts else []
            if len(set(column)) == 1:
                parts.append(column[0])
                continue
            start, cores, end = pieces.without_affixes(column)
            guess = Label(
                Source.GUESS, "name" if end else "folder" if column is not columns[-1] else "path"
            )
            own = [named or frozenset([guess]) for named in hole.labels]
            core = Hole(cores, own, schemas.of_pieces(Kind.WORD, cores), Kind.WORD, locates=True)
            parts += [start, *self.fill(core), end]
        return parts

    def _marks(self, hole: Hole) -> list[_Part]:
        counts = [len(marks.split(SEPARATOR)) for marks in hole.values]
        kinds = {mark for marks in hole.values for mark in marks.split(SEPARATOR)}
        lists = [
            known
            for known in self._known
            if [len(value) if isinstance(value, list) else 0 for value in known.values] == counts
        ]
        if len(lists) == 1 == len(kinds):
            lists[0].schema = lists[0].schema | {"minItems": 1}
            return [(syntax.MARKS, lists[0], kinds.pop())]
        if len(set(hole.values)) == 1:
            return [hole.values[0]]
        raise NoPipelineError("The number of `?` in its SQL varies, and follows no single list.")


def _joined(known: Parameter, hole: Hole | None, schema: schemas.Schema) -> Parameter:
    known.schema = schemas.narrowest(known.schema, schema)
    if hole:
        known.labels = [mine | other for mine, other in zip(known.labels, hole.labels, strict=True)]
    return known


def _in_text(parameter: Parameter) -> _Part:
    # JSON may turn 7.0 into 7, and SQL divides by the two differently.
    if all(isinstance(value, float) for value in parameter.values):
        return syntax.HOLE, parameter, "decimal"
    return syntax.HOLE, parameter, "number" if parameter.numeric else "text"


def _as_numbers(hole: Hole) -> Hole:
    numbers = [pieces.number_in(text) for text in hole.values]
    if not all(isinstance(number, int) for number in numbers):
        return hole
    return replace(hole, values=numbers, schema=schemas.of_pieces(Kind.NUMBER, numbers))


def _names(each_run: Sequence[frozenset[Label]], weakest: Source = Source.KEYWORD) -> set[str]:
    named = (label for run in each_run for label in run if label.source <= weakest)
    return {labels.identifier(label.text) for label in named}


def _coincides(known: Parameter, hole: Hole) -> bool:
    """Whether two things with different names may have had the same small numbers by chance.

    Paying 1 to account 1, then 2 to account 2, must not teach that the amount is the account.
    """
    ours, theirs = _names(known.labels), _names(hole.labels)
    flags = all(isinstance(value, bool) for value in known.values)
    if flags:
        return not ours & theirs
    numbers = [pieces.number_in(text) for text in known.texts or [""]]
    if None in numbers or hole.locates or ours & theirs or not (ours and theirs):
        return False
    variables = [_names(each, Source.VARIABLE) for each in (known.labels, hole.labels)]
    distinct = sorted({number for number in numbers if number is not None})
    regular = len({second - first for first, second in pairwise(distinct)}) == 1
    return max(map(abs, distinct)) < _DISTINCTIVE and (
        regular or len(distinct) < 4 or all(variables)
    )


def _split_at(stretch: list[str] | Parameter, known: Parameter) -> list[list[str] | Parameter]:
    if isinstance(stretch, Parameter):
        return [stretch]
    split = [
        re.split(_as_a_word(value), text)
        for value, text in zip(known.texts or [], stretch, strict=True)
    ]
    if len(set(map(len, split))) > 1:
        return [stretch]
    parts: list[list[str] | Parameter] = []
    for column in zip(*split, strict=True):
        parts += [known, list(column)]
    return parts[1:]


def _as_a_word(text: str) -> str:
    return rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"


def _note_unread_keys(parameter: Parameter, samples: Sequence[Sample]) -> None:
    """An agent may send a value in `script_args`, and still write it into the code."""
    for key in samples[-1].script_args if not parameter.key else ():
        if [sample.script_args.get(key) for sample in samples] == parameter.values:
            parameter.labels = [own | {Label(Source.SCRIPT_ARGS, key)} for own in parameter.labels]


def _pin_if_ambiguous(parameter: Parameter, tree: ast.Module) -> None:
    """An argument that never varied, and that the code also spells out, may not vary in half."""
    value = parameter.values[0]
    if (
        len(set(map(syntax.exactly, parameter.values))) > 1
        or not parameter.texts
        or MARK.search(str(value))
    ):
        return
    markers = [
        node
        for node in ast.walk(tree)
        if syntax.is_marker(node, syntax.HOLE, syntax.EACH, syntax.MARKS)
    ]
    details = {argument for node in markers for argument in node.args}
    constants = (n for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in details)
    if any(re.search(_as_a_word(str(value)), str(node.value)) for node in constants):
        parameter.schema = parameter.schema | {"enum": [value]}


class _Filler(ast.NodeTransformer):
    def __init__(self, fillings: dict[ast.expr, tuple[Hole, list[_Part]]]) -> None:
        self._fillings = fillings

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node not in self._fillings:
            return node
        hole, parts = self._fillings[node]
        match parts:
            case [(kind, parameter, _)] if kind == _IN_A_LIST:
                return ast.List([syntax.marker(syntax.HOLE, parameter.name, "")], ast.Load())
            case [(syntax.HOLE, parameter, detail)] if hole.kind is None and (
                detail not in ("text", "number", "decimal") or not parameter.numeric
            ):
                return syntax.marker(
                    syntax.HOLE, parameter.name, "" if detail == "text" else detail
                )
        return _text([node], self._fillings)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        is_text = syntax.is_marker(node, syntax.TEXT)
        return _text(node.args, self._fillings) if is_text else self.generic_visit(node)


def _text(
    nodes: Sequence[ast.expr], fillings: dict[ast.expr, tuple[Hole, list[_Part]]]
) -> ast.expr:
    parts: list[ast.expr] = []
    for node in nodes:
        for part in fillings[node][1] if node in fillings else [syntax.text_of(node) or ""]:
            parts.append(
                ast.Constant(part)
                if isinstance(part, str)
                else syntax.marker(part[0], part[1].name, part[2])
            )
    return syntax.text_made_of(parts)

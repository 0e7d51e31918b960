"""Laying a family's runs over one another, and leaving a hole wherever they differ."""

import ast
import copy
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from journal.redaction import MARK
from pipelines.crystallizer import labels, schemas, sql_text, syntax
from pipelines.crystallizer.forms import Form
from pipelines.crystallizer.labels import Label, Source
from pipelines.crystallizer.pieces import Kind, Piece, number_in

_MOST_FIXED = 8


@dataclass(eq=False)
class Hole:
    """A place where the runs differ, with each run's value and each run's names for it."""

    values: list[Any]
    labels: list[frozenset[Label]]
    schema: schemas.Schema
    # Of a piece of a longer string. A whole literal has none.
    kind: Kind | None = None
    # How a whole literal is made from its JSON value, as in `tuple` or `list:dict`.
    conversion: str = ""
    # The key of `script_args` that it was read from.
    key: str = ""
    # Whether it is a path or URL, in which a number that varies elsewhere is no coincidence.
    locates: bool = False
    # Stands for it in the tree until its parameter is known.
    node: ast.expr = field(default_factory=lambda: syntax.load("hole"))


class Overlay:
    """`tree` is the first run's, with a placeholder at each of `holes`."""

    def __init__(self, forms: Sequence[Form], *, names: bool) -> None:
        self.holes: list[Hole] = []
        # Named values that were the same in every run.
        self.fixed: dict[str, Any] = {}
        self._forms, self._names = forms, names
        self.tree: ast.Module = self._merge([form.tree for form in forms])

    def _merge(self, nodes: Sequence[Any]) -> Any:
        first, form = nodes[0], self._forms[0]
        if isinstance(first, list):
            return [self._merge(column) for column in zip(*nodes, strict=True)]
        if not isinstance(first, ast.AST):
            return first
        found = list(zip(self._forms, nodes, strict=True))
        if any(node in form.keys for form, node in found):
            return self._whole(found)
        if form.may_vary(first) or any(form.may_vary(node) for form, node in found):
            return self._scalar(found)
        if form.row_outline(first, names=self._names) and self._is_a_list_of_things(found):
            return self._whole(found)
        if form.is_flat_mapping(first, names=self._names) and (
            len({syntax.outline(node.keys) for node in nodes}) > 1
        ):
            return self._whole(found)
        merged = copy.copy(first)
        for name, _ in syntax.fields(first):
            setattr(merged, name, self._merge([getattr(node, name, None) for node in nodes]))
        return merged

    def _is_a_list_of_things(self, found: Sequence[tuple[Form, Any]]) -> bool:
        """As opposed to a record, whose positions each mean something else."""
        form, first = found[0]
        if len({len(node.elts) for _, node in found}) > 1:
            return True
        if len({syntax.outline(node) for _, node in found}) == 1:
            return False
        items = [item for _, node in found for item in node.elts]
        if not all(syntax.is_scalar(item) or syntax.is_none(item) for item in items):
            return True
        alike = len({syntax.text_of(item) is None for item in items}) == 1
        return alike and not isinstance(first, ast.Tuple) and first not in form.bound_values

    def _scalar(self, found: Sequence[schemas.Occurrence]) -> ast.expr:
        values = [syntax.value_of(node) for _, node in found]
        if not all(isinstance(value, str) for value in values):
            return self._constant(found) or self._whole(found)
        tokenised = [form.tokens(node, names=self._names) for form, node in found]
        of_each_run = [[token for token in run if isinstance(token, Piece)] for run in tokenised]
        pieces = of_each_run[0]
        named = any(label.source is not Source.GUESS for label in self._labels(found)[0])
        # A variable that holds a path is the parameter, however little of the path varied.
        if len(pieces) == 1 and named and pieces[0].kind is Kind.PATH and "://" not in values[0]:
            return self._constant(found) or self._whole(found, affixes=True)
        if len(tokenised[0]) == len(pieces) == 1 and (named or pieces[0].kind is not Kind.PATH):
            return self._constant(found) or self._whole(found)
        # The text between the pieces is the first run's. Others may have laid their SQL out anew.
        columns = zip(*of_each_run, strict=False)
        parts = [
            token if isinstance(token, str) else self._part(next(columns, [token]), found)
            for token in tokenised[0]
        ]
        return syntax.marker(syntax.TEXT, *parts)

    def _constant(self, found: Sequence[schemas.Occurrence]) -> ast.expr | None:
        values = [syntax.value_of(node) for _, node in found]
        if len(set(map(syntax.exactly, values))) > 1:
            return None
        self._note_fixed(self._labels(found), values[0])
        return syntax.literal(values[0])

    def _whole(self, found: Sequence[schemas.Occurrence], *, affixes: bool = False) -> ast.expr:
        values = [syntax.value_of(node) for _, node in found]
        keys = Counter(form.keys[node] for form, node in found if node in form.keys)
        schema = schemas.of_literals(found, names=self._names, affixes=affixes)
        hole = Hole(values, self._labels(found), schema, locates=affixes)
        form, first = found[0]
        if keys:
            hole.key = keys.most_common(1)[0][0]
        elif isinstance(first, syntax.COLLECTIONS):
            rows = {
                type(row).__name__.lower() for _, node in found for row in getattr(node, "elts", [])
            }
            hole.conversion = ":".join(
                [type(first).__name__.lower(), *rows & {"tuple", "dict", "list"}]
            )
        elif isinstance(first, ast.Dict):
            hole.conversion = "dict"
        elif all(isinstance(value, float) for value in values):
            hole.conversion = "float"
        elif all(isinstance(value, str) for value in values):
            guesses = {
                t.label for t in form.tokens(first, names=self._names) if isinstance(t, Piece)
            }
            hole.labels = [
                own | {Label(Source.COLUMN, g) for g in guesses if g} for own in hole.labels
            ]
        self.holes.append(hole)
        return hole.node

    def _part(self, pieces: Sequence[Piece], found: Sequence[schemas.Occurrence]) -> ast.expr | str:
        first = pieces[0]
        source = Source.GUESS if first.kind is Kind.PATH else Source.COLUMN
        own = [frozenset([Label(source, piece.label)] if piece.label else []) for piece in pieces]
        values = _values_of(pieces)
        if len({piece.text for piece in pieces}) == 1 and first.kind is not Kind.MARKS:
            self._note_fixed(own, values[0])
            return first.written
        # A value in a statement is not called `sql` because the statement is.
        in_sql = found[0][1] in found[0][0].statements
        around = [
            {Label(Source.GUESS, label.text) for label in run if not in_sql}
            for run in self._labels(found)
        ]
        named = [labels or frozenset(guess) for labels, guess in zip(own, around, strict=True)]
        schema = {} if first.kind is Kind.MARKS else schemas.of_pieces(first.kind, values)
        is_path = first.kind is Kind.WORD and not any(own) and all("/" in text for text in values)
        kind = Kind.PATH if is_path else first.kind
        self.holes.append(hole := Hole(values, named, schema, kind, locates=kind is Kind.PATH))
        return hole.node

    def _labels(self, found: Sequence[schemas.Occurrence]) -> list[frozenset[Label]]:
        return [
            form.labels.get(node, frozenset())
            | ({Label(Source.SCRIPT_ARGS, form.keys[node])} if node in form.keys else set())
            for form, node in found
        ]

    def _note_fixed(self, named: list[frozenset[Label]], value: Any) -> None:
        telling = [{label for label in run if label.source <= Source.KEY} for run in named]
        brief = (
            len(str(value)) <= 40
            and value not in ("", "0", 0, None)
            and value is not True
            and not MARK.search(str(value))
        )
        if (
            all(telling)
            and brief
            and len(self.fixed) < _MOST_FIXED
            and value not in self.fixed.values()
        ):
            self.fixed[labels.choose(telling, self.fixed)] = value


def _values_of(pieces: Sequence[Piece]) -> list[Any]:
    kind, texts = pieces[0].kind, [piece.text for piece in pieces]
    if kind in (Kind.TEXTS, Kind.NUMBERS):
        return [sql_text.items_of(piece) for piece in pieces]
    return [number_in(text) for text in texts] if kind is Kind.NUMBER else list(texts)

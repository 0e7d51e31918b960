"""A date that the agent wrote because it was today would be stale tomorrow, so it is asked for."""

import ast
import re
from collections.abc import Sequence
from datetime import date, timedelta

from pipelines.crystallizer import labels, syntax
from pipelines.crystallizer.parameters import Parameter
from pipelines.crystallizer.samples import Sample

_DATE = re.compile(r"(?<![0-9])([0-9]{4}[-_/]?[0-9]{2}[-_/]?[0-9]{2})(?![0-9])")
_DAYS = (
    *("%Y-%m-%d", "%Y_%m_%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d/%b/%Y", "%d-%b-%Y"),
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%b %d", "%B %d", "%d %b", "%d %B"),
)
_MONTHS = ("%Y-%m", "%Y_%m", "%Y/%m", "%Y%m", "%b %Y", "%B %Y")


def ask_for_it(tree: ast.Module, parameters: list[Parameter], samples: Sequence[Sample]) -> None:
    """Make a parameter, in place, of each fixed date that was current in all these runs."""
    current = set.intersection(*(_dates_around(sample.day) for sample in samples))
    by_date: dict[str, Parameter] = {}

    def hole(date: str) -> ast.Call:
        if date not in by_date:
            name = labels.unused("date", [parameter.name for parameter in parameters])
            form = re.sub("[0-9]+", lambda digits: f"[0-9]{{{len(digits[0])}}}", date)
            schema = {"type": "string", "pattern": f"^{form}$"}
            by_date[date] = Parameter([date] * len(samples), [], schema, name=name)
            parameters.append(by_date[date])
        return syntax.marker(syntax.HOLE, by_date[date].name, "text")

    def parts_of(node: ast.expr) -> list[ast.expr]:
        stretches = _DATE.split(syntax.text_of(node) or "")
        if not current.intersection(stretches):
            return [node]
        return [hole(text) if text in current else ast.Constant(text) for text in stretches if text]

    class Opener(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            parts = parts_of(node)
            return node if parts == [node] else syntax.text_made_of(parts)

        def visit_Call(self, node: ast.Call) -> ast.AST:
            if syntax.is_marker(node, syntax.TEXT):
                return syntax.text_made_of([part for arg in node.args for part in parts_of(arg)])
            return self.generic_visit(node)

    if current:
        Opener().visit(tree)


def was_opened(value: object, template: str) -> bool:
    """Whether this holds a date that the template no longer does."""
    return any(date not in template for date in _DATE.findall(str(value)))


def current_in(text: str, days: Sequence[date | None], *, months: bool) -> str:
    """A date in the text that was current on all these days, in any usual spelling, or ""."""
    for forms, end in [(_DAYS, ""), *([(_MONTHS, "|[-_/][0-9]")] if months else [])]:
        for current in sorted(set.intersection(*(_spelled(day, forms) for day in days))):
            # A day or a month may be padded with a blank, or not at all.
            padded = re.sub(r"(?<![0-9])0(?=[0-9])", "[0 ]?", re.escape(current))
            if found := re.search(rf"(?<![0-9]){padded}(?![0-9]{end})", text):
                return found[0].strip()
    return ""


def _dates_around(day: date | None) -> set[str]:
    return _spelled(day, ("%Y-%m-%d", "%Y_%m_%d", "%Y/%m/%d", "%Y%m%d"))


def _spelled(day: date | None, forms: Sequence[str]) -> set[str]:
    """The agent's time zone is not known, and "yesterday" goes stale too."""
    return {f"{day + timedelta(days):{form}}" for days in (-1, 0, 1) for form in forms if day}

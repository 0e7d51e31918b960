"""A branch's condition: one comparison."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from journal.errors import InvalidInputError
from pipelines.steps.host import StepError
from pipelines.steps.templates import (
    NUMBER,
    REFERENCE,
    Context,
    Reference,
    Tree,
    as_number,
    as_text,
)

_OPERAND = rf"""'[^']*'|"[^"]*"|\{{\{{\s*{REFERENCE}\s*\}}\}}|{NUMBER}|{REFERENCE}"""
_COMPARISON = re.compile(rf"\s*({_OPERAND})\s*(>=|<=|==|!=|>|<)\s*({_OPERAND})\s*")
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    ">": operator.gt,
    "<": operator.lt,
    ">=": operator.ge,
    "<=": operator.le,
}


@dataclass(frozen=True)
class Condition:
    source: str
    left: Tree
    sign: str
    right: Tree

    @classmethod
    def parse(cls, source: str) -> "Condition":
        unwrapped = source.strip().removeprefix("{{").removesuffix("}}")
        match = _COMPARISON.fullmatch(source) or _COMPARISON.fullmatch(unwrapped)
        if not match:
            raise InvalidInputError(
                f"`{source}` is not one comparison. Write it like `amount > 10` or"
                " `state == 'open'`, and nest branches for `and` and `or`."
            )
        left, sign, right = match.groups()
        # Once one side marks its name with braces, a word without them is just a word.
        words_are_text = "{{" in left + right
        return cls(source, _operand(left, words_are_text), sign, _operand(right, words_are_text))

    @property
    def references(self) -> tuple[Reference, ...]:
        return self.left.references + self.right.references

    def holds(self, context: Context) -> bool:
        left, right = self.left.value(context), self.right.value(context)
        if self.sign in _ORDERS:
            return _ORDERS[self.sign](*self._ordered(left, right))
        if None not in (left, right) and (_is_number(left) or _is_number(right)):
            left, right = self._ordered(left, right)
        return are_equal(left, right) == (self.sign == "==")

    def _ordered(self, left: Any, right: Any) -> tuple[Any, Any]:
        numbers = as_number(left), as_number(right)
        if None not in numbers:
            return numbers
        first, second = _as_time(left), _as_time(right)
        if first and second and bool(first.tzinfo) == bool(second.tzinfo):
            return first, second
        side = "left" if numbers[0] is None else "right"
        raise StepError(
            f"the {side} side of `{self.source}` is not a number."
            " Compare two numbers or two ISO dates, or quoted text with == or !=."
        )


def are_equal(left: Any, right: Any) -> bool:
    """Text equals the number or the boolean that it spells. Two texts must match exactly."""
    if left is None or right is None:
        return left is right
    if _is_number(left) or _is_number(right):
        return as_number(left) is not None and as_number(left) == as_number(right)
    if isinstance(left, bool) or isinstance(right, bool):
        return as_text(left).lower() == as_text(right).lower()
    return bool(left == right) or as_text(left) == as_text(right)


def _operand(text: str, words_are_text: bool) -> Tree:
    if text[0] in "'\"":
        return Tree.parse(text[1:-1])
    if re.fullmatch(NUMBER, text):
        return Tree(Decimal(text))
    if text.lower() in _WORDS:
        return Tree(_WORDS[text.lower()])
    is_text = words_are_text and "|" not in text
    return Tree.parse(text if is_text or text[0] == "{" else f"{{{{ {text} }}}}")


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _as_time(value: Any) -> datetime | None:
    try:
        return datetime.fromisoformat(as_text(value))
    except ValueError:
        return None

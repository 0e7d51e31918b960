"""What can be told about a Python value without running the code."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from pipelines.effects.unseen import UNSEEN

MAX_LENGTH = 100_000
_MAX_ITEMS = 2_000
_MAX_PATH = 200
_FEW, _MANY = 8, 256

T = TypeVar("T")


@dataclass(frozen=True)
class Constant:
    """None, a boolean or a number."""

    value: object


@dataclass(frozen=True)
class Foreign:
    """Something made outside the source, named by the way to it: `sqlite3.connect().cursor`."""

    path: str

    @property
    def root(self) -> str:
        return self.path.partition(".")[0].partition("(")[0].partition("[")[0]

    def then(self, step: str) -> "Foreign":
        return Foreign((self.path if len(self.path) < _MAX_PATH else f"{self.root}()") + step)


@dataclass(frozen=True, eq=False)
class Items:
    """A list, a tuple or a set."""

    items: tuple["Options", ...]


@dataclass(frozen=True, eq=False)
class Table:
    entries: tuple[tuple["Options", "Options"], ...]


@dataclass(eq=False)
class Scope:
    """The names of a module or a call; or of a class, which also stands for its instances."""

    parent: "Scope | None" = None
    names: dict[str, "Options"] = field(default_factory=dict)
    outer_names: set[str] = field(default_factory=set)
    fixed_names: frozenset[str] = frozenset()
    is_class: bool = False
    revision: int = 0

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def holder(self, name: str) -> "Scope | None":
        visible = (scope for scope in self.chain() if scope is self or not scope.is_class)
        return next((scope for scope in visible if name in scope.names), None)

    def bind(self, name: str, options: "Options") -> None:
        if name in self.outer_names and self.parent:
            *_, module = self.chain()
            (self.parent.holder(name) or module).widen(name, options)
        elif self.names.get(name) != options:
            self.names[name] = options
            self.revision += 1

    def widen(self, name: str, options: "Options") -> None:
        self.bind(name, either(self.names.get(name, ()), options))


@dataclass(frozen=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    defaults: dict[str, "Options"]
    takes_self: bool


Value: TypeAlias = str | Constant | Foreign | Items | Table | Scope | Function
# Every value that an expression may have.
Options: TypeAlias = tuple[Value, ...]

UNKNOWN: Options = (Foreign("?"),)
NONE: Options = (Constant(None),)


@dataclass(frozen=True)
class Given:
    """The arguments of a call. `is_open` where a `*spread` of unknown length is among them."""

    positional: Sequence[Options] = ()
    named: dict[str, Options] = field(default_factory=dict)
    is_open: bool = False

    def get(self, index: int | None, *names: str) -> Options:
        """One argument's options, which are empty if it was not given."""
        if index is not None and index < len(self.positional):
            return self.positional[index]
        found = next((self.named[name] for name in names if name in self.named), ())
        return found or (UNKNOWN if self.is_open and index is not None else ())


def either(*choices: Iterable[Value]) -> Options:
    options = list(dict.fromkeys(value for choice in choices for value in choice))
    # Each optional `sql += ...` doubles the options, and the longest shows all that they do.
    if _FEW < len(options) <= 2 * _MANY:
        options = [a for a in options if not any(_extends(b, a) for b in options)]
    return tuple(options) if 0 < len(options) <= _MANY else UNKNOWN


def _extends(longer: Value, shorter: Value) -> bool:
    if isinstance(longer, str) and isinstance(shorter, str):
        return longer.startswith(shorter) and longer != shorter
    if isinstance(longer, Items) and isinstance(shorter, Items):
        size = len(shorter.items)
        return len(longer.items) > size and longer.items[:size] == shorter.items
    return False


def covering(parts: Sequence[Sequence[T]]) -> list[list[T]]:
    """Combinations in which every option of every part appears, without trying them all."""
    count = max(map(len, parts), default=1)
    return [[part[turn % len(part)] for part in parts] for turn in range(count)]


def text_of(value: Value) -> str:
    if isinstance(value, Constant):
        return str(value.value)
    return value if isinstance(value, str) else UNSEEN


def texts_of(options: Options) -> list[str]:
    return list(dict.fromkeys(map(text_of, options or UNKNOWN)))


def concatenated(parts: Sequence[Options]) -> Options:
    texts = map("".join, covering([texts_of(part) for part in parts]))
    return either(text if len(text) <= MAX_LENGTH else UNSEEN for text in texts)


def items_of(value: Value) -> tuple[Options, ...]:
    if isinstance(value, Table):
        return tuple(key for key, _ in value.entries)
    if isinstance(value, Foreign):
        return ((value.then("[]"),),)
    return value.items if isinstance(value, Items) else (UNKNOWN,)


def listed(items: Iterable[Options]) -> Value:
    kept = tuple(items)
    return Items(kept) if len(kept) <= _MAX_ITEMS else UNKNOWN[0]


def chained(parts: Sequence[Options]) -> Options:
    return either(
        listed(item for value in values for item in items_of(value)) for values in covering(parts)
    )


def element_of(options: Options) -> Options:
    return either(*(item for value in options for item in items_of(value)))


def looked_up(container: Value, keys: Options) -> Options:
    key = keys[0] if len(keys) == 1 else None
    if isinstance(container, Table):
        is_literal = isinstance(key, str) and UNSEEN not in key
        exact = [value for known, value in container.entries if is_literal and known == keys]
        return either(*(exact or [value for _, value in container.entries]))
    if isinstance(container, Items) and isinstance(key, Constant) and isinstance(key.value, int):
        size = len(container.items)
        if -size <= key.value < size:
            return container.items[key.value]
    return element_of((container,))


def added(left: Options, right: Options) -> Options:
    if any(isinstance(value, Items) for value in (*left, *right)):
        return chained([left, right])
    if any(isinstance(value, str) for value in (*left, *right)):
        return concatenated([left, right])
    return UNKNOWN

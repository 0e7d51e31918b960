"""What a row of a WAL took from the rows before it, judged from their text alone.

A kernel's ledger watches the real values. This cannot, so it trusts only what nothing can change.
"""

import ast
import builtins
import re
from collections import Counter
from dataclasses import dataclass, field, replace

from runners.kernel import scopes, statements

_ALWAYS_THERE = {*dir(builtins), "__args", "__file__"}
_AFFECT_EVERYTHING = {"sys", "os", "builtins", "site", "locale", "socket"}
_STREAMS = ("sys.stdout", "sys.stderr", "sys.stdin")
_MOVES = re.compile(
    r"\b(?:f?chdir|putenv|unsetenv|load_dotenv)\s*\("
    r"|\benviron\s*(?:\.(?:update|setdefault|pop|clear)\b|\[[^\]]*\]\s*\+?=(?!=)|\|=)"
)
_BIND_ANYTHING = {"exec", "globals", "vars", "locals"}
# A comment, a string or a whole number. Only numbers and plain one-line strings are values.
_VALUES = re.compile(
    r"""#[^\r\n]*|(?P<quotes>"{3}|'{3})(?:\\.|(?!(?P=quotes)).)*+(?P=quotes)"""
    r"""|(?P<value>(?<!\w)(?:"[^"\\\n]*"|'[^'\\\n]*'|[1-9]\d*\b))"""
    r"""|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'""",
    re.DOTALL,
)
_MOST_OUTLINES = 2000
_MUTABLE = (ast.List, ast.Dict, ast.Set)
_MAKE_MUTABLE = {"list", "dict", "set", "split", "field"}


class DependentError(Exception):
    """The row rests on something that a pipeline could not repeat."""


@dataclass(frozen=True)
class Binding:
    """A statement that gives a name the same value whenever it is run."""

    source: str
    # For an import.
    package: str = ""
    needs: frozenset[str] = frozenset()
    # Those of `needs` that it reads as it is bound, and those that it calls then.
    needs_at_once: frozenset[str] = frozenset()
    calls: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Reading:
    """What one piece of code takes from a session and leaves in it."""

    expected: frozenset[str]
    # None where the name gets a value that only running the code would tell.
    bound: dict[str, Binding | None]
    # Each is a name, and what is altered in the thing that it refers to.
    alterations: tuple[tuple[str, str], ...]
    packages: dict[str, str]
    moves: bool
    # The lines of each statement that binds a name to something other than a module.
    lines: dict[str, slice]


def _reading_of(code: str) -> Reading | None:
    try:
        tree = ast.parse(code)
        found = scopes.mentions(tree)
        times = Counter(m.name for m in found if m.binds and m.is_global)
        explained: dict[str, list[Binding]] = {}
        lines = {}
        for statement in tree.body:
            for name, binding in _bindings(statement):
                explained.setdefault(name, []).append(binding)
                if not binding.package:
                    first = [*getattr(statement, "decorator_list", ()), statement][0]
                    lines[name] = slice(first.lineno - 1, statement.end_lineno)
        return Reading(
            frozenset(scopes.read_before_bound(found)),
            {name: _only_way(explained.get(name, []), count) for name, count in times.items()},
            tuple(statements.alterations(tree)),
            statements.packages_in(tree),
            bool(_MOVES.search(code)),
            lines,
        )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@dataclass
class Namespace:
    # In the order in which they were first bound.
    _names: dict[str, Binding | None] = field(default_factory=dict)
    # The package that each altered setting belongs to.
    _settings: dict[str, str] = field(default_factory=dict)
    _spoiled: str = ""
    # The lines and the reading of the first code that had each outline.
    _outlines: dict[str, tuple[list[str], Reading]] = field(default_factory=dict)

    def read(self, code: str) -> Reading | None:
        """None if this Python cannot. Pass each reading to `note`.

        Most rows are an earlier one with other values, and parsing them all would take minutes.
        """
        outline = _VALUES.sub(lambda found: "\0" if found["value"] else found[0], code)
        lines = re.split(r"\r\n?|\n", code)
        if outline in self._outlines:
            first, like = self._outlines[outline]
            # The first has bound these names already, so with another value they are unsteady.
            varied = [name for name, span in like.lines.items() if first[span] != lines[span]]
            return replace(like, bound=like.bound | dict.fromkeys(varied))
        reading = _reading_of(code)
        if reading and not any(re.search(r"['\"\d]", text) for _, text in reading.alterations):
            if len(self._outlines) == _MOST_OUTLINES:
                self._outlines.clear()
            self._outlines[outline] = lines, reading
        return reading

    def prelude_for(self, reading: Reading, result_name: str) -> list[str]:
        """The earlier statements that the code needs. Raises DependentError with the reason."""
        if self._spoiled:
            raise DependentError(self._spoiled)
        wanted = set(reading.expected) | ({result_name} - reading.bound.keys() - {""})
        if carried := sorted(wanted & reading.bound.keys() & self._names.keys()):
            raise DependentError(f"it carries `{carried[0]}` over from call to call")
        needed = self._needed(wanted - reading.bound.keys(), reading)
        used = {*reading.packages.values(), *(binding.package for binding in needed.values())}
        repeated = {altered for _, altered in reading.alterations}
        for altered, package in self._settings.items():
            if package in used | _AFFECT_EVERYTHING and altered not in repeated:
                raise DependentError(f"an earlier call changed a setting with `{altered}`")
        return [needed[name].source for name in self._names if name in needed] if needed else []

    def note(self, reading: Reading, *, finished: bool) -> None:
        """Take in a row. Of one that failed, nobody knows how far it got."""
        if reading.moves:
            self._spoiled = "an earlier call changed the folder or environment"
        if "*" in reading.bound:
            self._spoiled = "an earlier call used `import *`, which may have rebound any name"
        if reading.expected & _BIND_ANYTHING:
            self.lose_track()
        for name, binding in reading.bound.items():
            self._bind(name, binding, finished)
        for name, altered in reading.alterations:
            binding = self._names.get(name)
            package = reading.packages.get(name) or (binding.package if binding else "")
            if package and not altered.startswith(_STREAMS):
                self._settings[altered] = package
            elif binding and not package:
                self._names[name] = None

    def lose_track(self) -> None:
        """Something ran whose text is not known."""
        self._names = {name: b if b and b.package else None for name, b in self._names.items()}

    def _needed(self, names: set[str], reading: Reading) -> dict[str, Binding]:
        needed: dict[str, Binding] = {}
        pending = sorted(names)
        while pending:
            name = pending.pop()
            if name in needed or (name in _ALWAYS_THERE and name not in self._names):
                continue
            if name not in self._names:
                raise DependentError(f"it uses `{name}`, which no recorded call defines")
            if (binding := self._names[name]) is None:
                raise DependentError(
                    f"it uses `{name}`, which an earlier call computed or may have changed"
                )
            needed[name] = binding
            pending += sorted((binding.needs - reading.bound.keys()) | binding.needs_at_once)
        return needed

    def _bind(self, name: str, binding: Binding | None, finished: bool) -> None:
        if name == "__args":
            return
        if name in self._names:
            earlier = self._names[name]
            if earlier and binding and _are_one_module(earlier, binding):
                binding = _joined([earlier, binding])
            elif earlier != binding:
                binding = None
        elif binding and not (binding.package or (finished and self._is_settled(binding))):
            binding = None
        self._names[name] = binding

    def _is_settled(self, binding: Binding) -> bool:
        """What it reads must be there already, and a user's function may well be named `date`."""
        for name in binding.needs_at_once | binding.calls:
            if name in self._names:
                other = self._names[name]
                if other is None or (name in binding.calls and not other.package):
                    return False
            elif name and (name not in _ALWAYS_THERE or name == "__args"):
                return False
        return True


def _bindings(statement: ast.stmt) -> list[tuple[str, Binding]]:
    match statement:
        case ast.Import() | ast.ImportFrom():
            return [
                (name, Binding(ast.unparse(single), statements.package_of(single)))
                for name, single in statements.single_imports(statement)
            ]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            keeps_state = isinstance(statement, ast.ClassDef) and any(
                root != "self" for root, _ in statements.alterations(statement)
            )
            if keeps_state or not statements.is_inert_definition(statement):
                return []
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
            if value is None or not _cannot_change(value):
                return []
        case _:
            return []
    found = scopes.mentions(statement)
    at_once = [mention for mention in found if not mention.within.deferred]
    binding = Binding(
        ast.unparse(statement),
        needs=frozenset(scopes.read_before_bound(found)),
        needs_at_once=frozenset(scopes.read_before_bound(at_once)),
        calls=frozenset(statements.called_by(statement)),
    )
    return [(name, binding)]


def _cannot_change(value: ast.expr) -> bool:
    for part in ast.walk(value):
        called = part.func if isinstance(part, ast.Call) else None
        if isinstance(part, _MUTABLE) or (
            getattr(called, "attr", getattr(called, "id", "")) in _MAKE_MUTABLE
        ):
            return False
    return statements.is_constant(value)


def _only_way(ways: list[Binding], times_bound: int) -> Binding | None:
    if len(ways) != times_bound:
        return None
    if len(ways) == 1:
        return ways[0]
    return _joined(ways) if all(_are_one_module(ways[0], way) for way in ways) else None


def _are_one_module(one: Binding, other: Binding) -> bool:
    """`import os` and `import os.path` bind the same name to the same module."""
    plain = all(b.source.startswith("import ") and " as " not in b.source for b in (one, other))
    return plain and one.package == other.package


def _joined(imports: list[Binding]) -> Binding:
    lines = dict.fromkeys(line for binding in imports for line in binding.source.splitlines())
    return Binding("\n".join(lines), imports[0].package)

"""Where each of a session's global names came from.

That answers two questions: what a call borrowed from earlier ones, which a pipeline would need
too, and what can be brought back after a restart without running anything that has an effect.
"""

from __future__ import annotations

import ast
import decimal
import functools
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import failures, project, scopes, statements
from .states import state_of
from .values import to_literal

IMPORT, DEFINITION, CONSTANT, VARIABLE = "import", "definition", "constant", "variable"
SURROUNDINGS = "(the changed folder or environment)"
_OURS = {"__builtins__", "__name__", "__doc__", "__file__", "__args", "__annotations__"}
_OURS |= {"__package__", "__loader__", "__spec__", "__warningregistry__"}
_AFFECT_EVERYTHING = {"sys", "os", "builtins", "site", "locale", "socket"}
# The environment is compared as it stands, and each call gets new streams.
_NO_SETTINGS = ("os.environ", "environ", "sys.stdout", "sys.stderr", "sys.stdin")
# Where the calls that `statements` takes for pure, by their names alone, really come from.
_PURE_MODULES = {"abc", "builtins", "collections", "contextlib", "dataclasses", "datetime"}
_PURE_MODULES |= {"decimal", "enum", "fractions", "functools", "os", "pathlib", "posixpath"}
_PURE_MODULES |= {"re", "textwrap", "typing"}


class NotSelfContainedError(Exception):
    """The call rests on something that a pipeline could not repeat."""


@dataclass
class Entry:
    kind: str
    order: int
    # The statement that binds the name. A variable has none.
    source: str = ""
    # Bound in more than one way, or altered since.
    unsteady: bool = False
    # For a restart: the value as a literal, or else whether `source` gives it back.
    literal: str | None = None
    repeatable: bool = False


class Ledger:
    def __init__(self, namespace: dict[str, Any], modules: project.OwnModules) -> None:
        self._namespace, self._modules = namespace, modules
        self._entries: dict[str, Entry] = {}
        # Of a variable only the id is kept, so that rebinding it closes the file that it held.
        self._ids: dict[str, int] = {}
        self._values: dict[str, object] = {}
        self._birth_states: dict[int, int] = {}
        self._bound_since_saved: set[str] = set()
        self._saved: dict[str, dict[str, Any]] = {}
        self._module_settings: dict[str, str] = {}
        self._order = 0
        self._surroundings = _surroundings()

    def moved(self) -> bool:
        return _surroundings() != self._surroundings

    def born(self, definition: Any) -> Any:
        """Note a function's or class's state before any code can change it, and pass it on."""
        self._birth_states[id(definition)] = _state(definition)
        return definition

    def prelude(self, names: Iterable[str], *, supplied: set[str]) -> list[str]:
        """The earlier statements that give these names their present values, in order.

        An earlier function may read a name that the call itself binds: those are `supplied`.
        """
        needed: dict[str, Entry] = {}
        pending = sorted(names)
        while pending:
            name = pending.pop()
            if name in needed or name in _OURS or name not in self._namespace:
                continue
            entry = self._entries.get(name)
            if entry is None or entry.kind == VARIABLE:
                raise NotSelfContainedError(f"it uses `{name}`, which an earlier call computed")
            if entry.unsteady or not self._intact(name, entry):
                raise NotSelfContainedError(
                    f"it uses `{name}` from an earlier call, which has been changed or bound again"
                )
            needed[name] = entry
            pending += _expected_by(entry.source) - supplied
            pending += _expected_by(entry.source, deferred=False)
        return [entry.source for entry in sorted(needed.values(), key=lambda entry: entry.order)]

    def check_modules(self, tree: ast.Module, prelude: list[str]) -> None:
        """Refuse code that uses a module which is not as a new process would find it."""
        if not (self._module_settings or self._modules.imported):
            return
        whole = ast.Module([*ast.parse("\n".join(prelude)).body, *tree.body], [])
        used = set(statements.packages_in(whole).values())
        if any(map(project.is_own, used)):
            if module := self._modules.acts_on_import:
                raise NotSelfContainedError(
                    f"importing `{module}` has an effect, which a pipeline would repeat each time"
                )
            if module := self._modules.altered():
                raise NotSelfContainedError(f"an earlier call changed what `{module}` holds")
        repeated = {altered for _, altered in self._alterations(tree)}
        for altered, package in self._module_settings.items():
            if package in used | _AFFECT_EVERYTHING and altered not in repeated:
                raise NotSelfContainedError(f"an earlier call changed a setting with `{altered}`")

    def note(
        self, tree: ast.Module, found: list[scopes.Mention], *, reached: int, replay: bool
    ) -> None:
        """Take in a call, of which the statements that end before line `reached` have run."""
        bindings = Counter(m.name for m in found if m.binds and m.is_global)
        explained: dict[str, list[tuple[str, str]]] = {}
        for statement in tree.body:
            if (statement.end_lineno or 0) < reached:
                for name, kind, source in _definitions(statement):
                    if kind == IMPORT or self._calls_nothing_foreign(statement):
                        explained.setdefault(name, []).append((kind, source))
        for name, count in bindings.items():
            ways = explained.get(name, [])
            if len(ways) == count and name in self._namespace:
                for kind, source in ways:
                    self._bind(name, kind, source, replay)
        for name, value in list(self._namespace.items()):
            if name in _OURS or not isinstance(name, str):
                continue
            changed = self._ids.get(name) != id(value)
            bound_here = name in bindings and len(explained.get(name, [])) != bindings[name]
            if not changed and not (bound_here and reached > _last_line(tree)):
                continue
            if not (source := _import_of(name, value, tree)):
                self._bind(name, VARIABLE, "", replay)
            elif changed:
                self._bind(name, IMPORT, source, replay)
        self._note_alterations(tree)

    def _calls_nothing_foreign(self, statement: ast.stmt) -> bool:
        """A function of the user's may well be named `date`, `field` or `cache`."""
        for name in set(statements.called_by(statement)) & self._namespace.keys():
            value = self._namespace[name]
            home = getattr(value, "__name__" if type(value) is ModuleType else "__module__", "")
            if str(home).partition(".")[0] not in _PURE_MODULES:
                return False
        made = self._namespace.get(statement.name) if isinstance(statement, ast.ClassDef) else None
        if not isinstance(made, type):
            return True
        hooks = [type(made), *(b for b in made.__mro__[1:] if "__init_subclass__" in vars(b))]
        return not any(h.__module__ == "__main__" or project.is_own(h.__module__) for h in hooks)

    def _bind(self, name: str, kind: str, source: str, replay: bool) -> None:
        earlier = self._entries.get(name)
        value = self._namespace[name]
        if earlier and kind == IMPORT == earlier.kind and self._ids[name] == id(value):
            # `import os` and `import os.path` bind the same name to the same module.
            if source not in earlier.source.splitlines():
                earlier.source += f"\n{source}"
                earlier.repeatable = earlier.repeatable and replay
        elif earlier and earlier.source == source:
            earlier.repeatable = replay and kind != VARIABLE
        else:
            self._order += 1
            repeatable = replay and kind != VARIABLE
            self._entries[name] = Entry(kind, self._order, source, bool(earlier), None, repeatable)
        if kind == DEFINITION and getattr(value, "__name__", "") == "<lambda>":
            self.born(value)
        self._bound_since_saved.add(name)
        self._hold(name, kind)

    def _hold(self, name: str, kind: str) -> None:
        self._ids[name] = id(self._namespace[name])
        self._values[name] = None if kind == VARIABLE else self._namespace[name]

    def _alterations(self, tree: ast.Module) -> Iterator[tuple[str, str]]:
        objects = {name for name, value in self._values.items() if type(value) is not ModuleType}
        return statements.alterations(tree, objects=objects)

    def _note_alterations(self, tree: ast.Module) -> None:
        for name, altered in self._alterations(tree):
            entry = self._entries.get(name)
            if altered.startswith(_NO_SETTINGS):
                continue
            if entry is None or entry.kind == IMPORT:
                imports = statements.packages_in(ast.parse(entry.source) if entry else tree)
                if name in imports:
                    self._module_settings[altered] = imports[name]
            elif type(module := self._namespace.get(name)) is ModuleType:
                self._module_settings[altered] = module.__name__.partition(".")[0]
            elif self._namespace.get(name) is decimal.getcontext():
                self._module_settings[altered] = "decimal"

    def _intact(self, name: str, entry: Entry) -> bool:
        """Whether running the entry's statement now would give the name its present value."""
        value = self._namespace[name]
        if id(value) != self._ids[name]:
            return False
        if entry.kind == DEFINITION:
            if self._birth_states.get(id(value)) != _state(value):
                return False
            at_once = _expected_by(entry.source, deferred=False)
            sources = [self._entries[other] for other in at_once if other in self._entries]
            return all(other.source and other.order < entry.order for other in sources)
        if entry.kind == CONSTANT:
            inputs = _expected_by(entry.source) & self._entries.keys()
            if any(self._entries[other].kind == VARIABLE for other in inputs):
                return False
            if not self._calls_nothing_foreign(_parsed(entry.source)):
                return False
            scratch = dict(self._namespace)
            try:
                exec(_compiled(entry.source, "<constant>"), scratch)
                return repr(scratch[name]) == repr(value)
            except Exception:  # noqa: BLE001 - whatever went wrong, it does not give the value
                return False
        return entry.kind == IMPORT

    def _may_run_again(self, name: str, entry: Entry) -> bool:
        if entry.kind == IMPORT and self._modules.acts_on_import:
            packages = statements.packages_in(_parsed(entry.source)).values()
            return not any(map(project.is_own, packages))
        if entry.literal is not None and not _expected_by(entry.source):
            return False
        return self._intact(name, entry)

    def checkpoint(self, *, read: Iterable[str]) -> dict[str, dict[str, Any] | None]:
        """What changed since the last checkpoint. None stands for a name that is gone."""
        for name in self._entries.keys() - self._namespace.keys():
            del self._entries[name], self._values[name], self._ids[name]
        # Code that reaches no earlier object cannot have changed one.
        reaches = any(
            self._saved[name]["kind"] != IMPORT or self._modules.imported
            for name in read
            if name in self._saved
        )
        now = {}
        for name, entry in self._entries.items():
            if reaches or name in self._bound_since_saved:
                entry.literal = to_literal(self._namespace[name])
                entry.repeatable = entry.repeatable and self._may_run_again(name, entry)
            now[name] = dict(vars(entry))
        self._bound_since_saved.clear()
        alive = set(self._ids.values())
        self._birth_states = {key: was for key, was in self._birth_states.items() if key in alive}
        for altered in self._module_settings:
            now[f"(the setting {altered[:100]})"] = vars(Entry(VARIABLE, 0))
        if self.moved():
            now[SURROUNDINGS] = vars(Entry(VARIABLE, 0))
        changes: dict[str, dict[str, Any] | None] = dict.fromkeys(self._saved.keys() - now.keys())
        changes.update({name: new for name, new in now.items() if new != self._saved.get(name)})
        self._saved = now
        return changes

    def restore(self, saved: dict[str, dict[str, Any]]) -> list[str]:
        """Bring back what a checkpoint kept, and return the names that it could not."""
        lost = []
        for name, fields in sorted(saved.items(), key=lambda item: item[1]["order"]):
            entry = Entry(**fields)
            self._order = entry.order
            try:
                if entry.literal is not None:
                    self._namespace[name] = ast.literal_eval(entry.literal)
                elif entry.repeatable and entry.source:
                    filename = f"<{name}, restored>"
                    failures.remember_source(filename, entry.source)
                    exec(_compiled(entry.source, filename), self._namespace)
                    self.born(self._namespace[name])
                self._hold(name, entry.kind)
            except (Exception, SystemExit):  # noqa: BLE001 - an import can raise anything
                lost.append(name)
            else:
                self._entries[name], self._saved[name] = entry, fields
        return sorted(lost)


def _definitions(statement: ast.stmt) -> Iterator[tuple[str, str, str]]:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        for name, single in statements.single_imports(statement):
            yield name, IMPORT, ast.unparse(single)
    elif isinstance(statement, (*scopes.FUNCTIONS, ast.ClassDef)):
        if statements.is_inert_definition(statement, stateful=True):
            yield statement.name, DEFINITION, ast.unparse(statement)
    elif isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        if len(targets) > 1 or not isinstance(targets[0], ast.Name):
            return
        value = statement.value
        if isinstance(value, ast.Lambda) and not (value.args.defaults or value.args.kw_defaults):
            yield targets[0].id, DEFINITION, ast.unparse(statement)
        elif statements.is_constant(value) and not any(
            getattr(part, "id", "") in ("__args", targets[0].id) for part in ast.walk(value)
        ):
            yield targets[0].id, CONSTANT, ast.unparse(statement)


def _import_of(name: str, value: object, tree: ast.Module) -> str:
    """An import that gives this value, for one made under `try` or `if`, or with a star."""
    if type(value) is ModuleType and sys.modules.get(value.__name__) is value:
        return f"import {value.__name__} as {name}"
    for module, member, bound in _from_imports(tree):
        wanted = name if member == "*" else member
        fields = getattr(sys.modules.get(module), "__dict__", {})
        if bound in (name, "*") and wanted in fields and fields[wanted] is value:
            return f"from {module} import {wanted}" + (f" as {name}" if wanted != name else "")
    return ""


@functools.lru_cache(maxsize=1)
def _from_imports(tree: ast.Module) -> list[tuple[str, str, str]]:
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    return [(n.module or "", a.name, a.asname or a.name) for n in imports for a in n.names]


def _state(definition: object) -> int:
    return state_of(definition, lambda module: module == "__main__")


@functools.lru_cache(maxsize=1024)
def _compiled(source: str, filename: str) -> CodeType:
    return compile(source, filename, "exec", dont_inherit=True)


@functools.lru_cache(maxsize=1024)
def _parsed(source: str) -> ast.stmt:
    return ast.parse(source).body[0]


@functools.lru_cache(maxsize=1024)
def _expected_by(source: str, *, deferred: bool = True) -> frozenset[str]:
    found = scopes.mentions(ast.parse(source))
    reached = [mention for mention in found if deferred or not mention.within.deferred]
    return frozenset(scopes.read_before_bound(reached))


def _last_line(tree: ast.Module) -> int:
    return (tree.body[-1].end_lineno or 0) if tree.body else 0


def _surroundings() -> tuple[Path | None, dict[Any, Any]]:
    try:
        # The undecoded mapping behind os.environ copies a hundred times faster.
        return Path.cwd(), dict(getattr(os.environ, "_data", os.environ))
    except FileNotFoundError:
        return None, {}

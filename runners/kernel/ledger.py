"""Where each of a session's global names came from.

That answers two questions: what a call borrowed from earlier ones, which a pipeline would need
too, and what can be brought back after a restart without running anything that has an effect.
"""

from __future__ import annotations

import ast
import functools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from . import scopes, statements
from .values import to_literal

IMPORT, DEFINITION, CONSTANT, VARIABLE = "import", "definition", "constant", "variable"
SURROUNDINGS = "(the changed folder or environment)"
_OURS = {"__builtins__", "__name__", "__doc__", "__file__", "__args", "__annotations__"}
_OURS |= {"__package__", "__loader__", "__spec__", "__warningregistry__"}
_AFFECT_EVERYTHING = {"sys", "os", "builtins", "site", "locale", "socket"}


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
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._entries: dict[str, Entry] = {}
        self._values: dict[str, object] = {}
        self._saved: dict[str, dict[str, Any]] = {}
        self._module_settings: dict[str, str] = {}
        self._order = 0
        self._surroundings = _surroundings()

    def moved(self) -> bool:
        return _surroundings() != self._surroundings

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

    def check_module_settings(self, tree: ast.Module, prelude: list[str]) -> None:
        """Refuse code that uses a module whose settings an earlier call changed and it does not."""
        if not self._module_settings:
            return
        whole = ast.Module([*ast.parse("\n".join(prelude)).body, *tree.body], [])
        used = set(statements.packages_in(whole).values()) | _AFFECT_EVERYTHING
        repeated = {altered for _, altered in statements.alterations(tree)}
        for altered, package in self._module_settings.items():
            if package in used and altered not in repeated:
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
                    explained.setdefault(name, []).append((kind, source))
        for name, count in bindings.items():
            ways = explained.get(name, [])
            if len(ways) == count and name in self._namespace:
                for kind, source in ways:
                    self._bind(name, kind, source, replay)
        for name, value in list(self._namespace.items()):
            if name in _OURS:
                continue
            changed = name not in self._values or self._values[name] is not value
            bound_here = name in bindings and len(explained.get(name, [])) != bindings[name]
            if isinstance(value, ModuleType):
                if changed:
                    self._bind(name, IMPORT, f"import {value.__name__} as {name}", replay)
            elif changed or (bound_here and reached > _last_line(tree)):
                self._bind(name, VARIABLE, "", replay)
        self._note_alterations(tree)

    def _bind(self, name: str, kind: str, source: str, replay: bool) -> None:
        earlier = self._entries.get(name)
        value = self._namespace[name]
        if earlier and kind == IMPORT == earlier.kind and self._values[name] is value:
            # `import os` and `import os.path` bind the same name to the same module.
            if source not in earlier.source.splitlines():
                earlier.source += f"\n{source}"
        elif not earlier or earlier.source != source or kind == VARIABLE:
            self._order += 1
            unsteady = earlier is not None
            self._entries[name] = Entry(kind, self._order, source, unsteady, repeatable=replay)
        self._values[name] = value

    def _note_alterations(self, tree: ast.Module) -> None:
        for name, altered in statements.alterations(tree):
            entry = self._entries.get(name)
            if entry and entry.kind == IMPORT and not altered.startswith("os.environ"):
                self._module_settings[altered] = statements.packages_in(ast.parse(entry.source))[
                    name
                ]
            elif entry and entry.kind == DEFINITION and altered != name:
                entry.unsteady, entry.repeatable = True, False

    def _intact(self, name: str, entry: Entry) -> bool:
        """Whether running the entry's statement now would give the name its present value."""
        value = self._namespace[name]
        if value is not self._values[name]:
            return False
        if entry.kind == DEFINITION:
            at_once = _expected_by(entry.source, deferred=False)
            sources = [self._entries[other] for other in at_once if other in self._entries]
            return all(other.source and other.order < entry.order for other in sources)
        if entry.kind == CONSTANT:
            inputs = _expected_by(entry.source) & self._entries.keys()
            if any(self._entries[other].kind == VARIABLE for other in inputs):
                return False
            scratch = dict(self._namespace)
            try:
                exec(entry.source, scratch)
                return repr(scratch[name]) == repr(value)
            except Exception:  # noqa: BLE001 - whatever went wrong, it does not give the value
                return False
        return entry.kind == IMPORT

    def checkpoint(self, *, read: set[str], bound: set[str]) -> dict[str, dict[str, Any] | None]:
        """What changed since the last checkpoint. None stands for a name that is gone."""
        for name in self._entries.keys() - self._namespace.keys():
            del self._entries[name], self._values[name]
        # Code that reaches no earlier object cannot have changed one.
        reaches = any(self._saved.get(name, {}).get("kind", IMPORT) != IMPORT for name in read)
        now = {}
        for name, entry in self._entries.items():
            if reaches or name in bound or self._saved.get(name, {}).get("order") != entry.order:
                entry.literal = to_literal(self._values[name])
                if entry.literal is None and entry.repeatable:
                    entry.repeatable = self._intact(name, entry)
            now[name] = dict(vars(entry))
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
                    exec(entry.source, self._namespace)
                self._values[name] = self._namespace[name]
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
        if statements.is_inert_definition(statement):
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


@functools.lru_cache(maxsize=1024)
def _expected_by(source: str, *, deferred: bool = True) -> frozenset[str]:
    found = scopes.mentions(ast.parse(source))
    reached = [mention for mention in found if deferred or not mention.within.deferred]
    return frozenset(scopes.read_before_bound(reached))


def _last_line(tree: ast.Module) -> int:
    return (tree.body[-1].end_lineno or 0) if tree.body else 0


def _surroundings() -> tuple[Path | None, dict[str, str]]:
    try:
        return Path.cwd(), dict(os.environ)
    except FileNotFoundError:
        return None, {}

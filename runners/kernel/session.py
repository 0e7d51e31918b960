"""Running a caller's code in a namespace that lasts."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import gc
import linecache
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import failures, project, scopes, statements
from .ledger import Ledger, NotSelfContainedError
from .values import to_result
from .watch import Watch

RESULT_NAMES = ("__result", "__action")
# With these, code can reach a global without naming it.
_REFLECTION = {"globals", "locals", "vars", "eval", "exec"}
_BORN = "__emerge_born__"
_SYNTAX_DEPTH = 10_000
_PROJECT = str(Path.cwd())


class ResultVarError(Exception):
    """The variable that should hold the result does not exist."""


class Session:
    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        # A real __main__, so that pickle and dataclasses find what the caller defines.
        self._launcher = sys.modules["__main__"]
        main = sys.modules["__main__"] = ModuleType("__main__")
        self._namespace = vars(main)
        self._started: Ledger | None = None
        self._read_by_functions: set[str] = set()
        self._calls = 0

    @property
    def _ledger(self) -> Ledger:
        """Made at first use, since a process that runs only pipelines needs none of its hooks."""
        if self._started is None:
            self._modules = project.OwnModules(lambda: self._watch.effects)
            self._started = Ledger(self._namespace, self._modules)
            setattr(builtins, _BORN, self._started.born)
        return self._started

    def restore(self, saved: dict[str, dict[str, Any]]) -> dict[str, Any]:
        with _deep_syntax():
            return {"lost": self._ledger.restore(saved)}

    def close(self) -> None:
        """Drop the caller's objects, so that open files are flushed."""
        self._namespace.clear()
        gc.collect()

    def execute(
        self, code: str, path: str, args: dict[str, Any], result_var: str, replay: bool
    ) -> dict[str, Any]:
        self._calls += 1
        filename = path or f"<call {self._calls}>"
        failures.remember_source(filename, code)
        with _deep_syntax():
            try:
                tree = failures.parse(code, filename)
                compiled = _compile(tree, filename)
                found = scopes.mentions(tree)
            except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
                return {"ran": False, "failure": failures.describe(error, filename)}

            expected = scopes.read_before_bound(found)
            bound = {m.name for m in found if m.binds and m.is_global}
            if result_var and result_var not in bound:
                expected.add(result_var)
            borrowed = expected & self._namespace.keys()
            reply = self._borrowings(tree, borrowed, bound)
        self._namespace["__args"] = args
        self._namespace.pop("__file__", None)
        if path:
            self._namespace["__file__"] = path
            if _offer_neighbours(tree, Path(path).parent):
                reply = {"obstacle": "it imports a module that lies beside the script"}

        assigned = _bound_for_sure(tree)
        unread = bound - expected - self._read_by_functions
        outcome, reached = self._run(compiled, result_var, unread, assigned)
        reply.update(outcome)

        in_functions = {m.name for m in found if m.within.deferred and m.is_global and not m.binds}
        self._read_by_functions |= in_functions
        if not any(isinstance(constant, CodeType) for constant in compiled.co_consts):
            # No later traceback can lead into this code.
            linecache.cache.pop(filename, None)
        with _deep_syntax():
            if self._modules.imported or self._modules.compiled:
                packages = set(statements.packages_in(tree).values())
                self._watch.imported(packages.union(*map(_packages_in, reply.get("prelude", ()))))
            if reply.get("prelude"):
                # The call itself may have changed what it borrowed.
                try:
                    self._ledger.prelude(borrowed, supplied=bound)
                except NotSelfContainedError as reason:
                    reply["obstacle"] = str(reason)
            self._ledger.note(tree, found, reached=reached, replay=replay)
            unseen = expected & _REFLECTION or threading.active_count() > 1
            read = list(self._namespace) if unseen else borrowed | (bound - assigned)
            return {**reply, "checkpoint": self._ledger.checkpoint(read=read)}

    def _run(
        self, compiled: CodeType, result_var: str, unread: set[str], assigned: set[str]
    ) -> tuple[dict[str, Any], int]:
        """The result or the failure, and the line at which the code stopped."""
        namespace, filename = self._namespace, compiled.co_filename
        wanted = (result_var,) if result_var else RESULT_NAMES
        # An earlier call's result is set aside, so that it cannot pass for this one's.
        aside = {name: namespace.pop(name) for name in unread & namespace.keys() & set(wanted)}
        before = {name: namespace[name] for name in wanted if name in namespace}
        reached = sys.maxsize
        try:
            try:
                exec(compiled, namespace)
            except BaseException as error:
                reached = _top_line(error, filename)
                if not isinstance(error, SystemExit) or error.code not in (None, 0):
                    raise
            return self._result(result_var, before, assigned), reached
        except BaseException as error:  # noqa: BLE001 - the caller's code may raise anything
            return {"failure": failures.describe(error, filename)}, reached
        finally:
            for name, value in aside.items():
                namespace.setdefault(name, value)

    def _borrowings(self, tree: ast.Module, borrowed: set[str], bound: set[str]) -> dict[str, Any]:
        """What the code needs from earlier calls, or why that cannot be told."""
        try:
            if self._ledger.moved():
                raise NotSelfContainedError("an earlier call changed the folder or environment")
            if self._watch.in_transaction:
                raise NotSelfContainedError("an earlier call left a SQLite transaction open")
            if carried := sorted(borrowed & bound - {"__args"}):
                raise NotSelfContainedError(f"it carries `{carried[0]}` over from call to call")
            prelude = self._ledger.prelude(borrowed, supplied=bound)
            self._ledger.check_modules(tree, prelude)
        except NotSelfContainedError as reason:
            return {"obstacle": str(reason)}
        return {"prelude": prelude}

    def _result(
        self, result_var: str, before: dict[str, Any], assigned: set[str]
    ) -> dict[str, Any]:
        if result_var and result_var not in self._namespace:
            raise ResultVarError(f"The code ran, but it did not set `{result_var}` (result_var).")
        for name in (result_var,) if result_var else RESULT_NAMES:
            if name not in self._namespace:
                continue
            value = self._namespace[name]
            if result_var or name in assigned or name not in before or before[name] is not value:
                return {"result_name": name, "value": to_result(value)}
        return {}


def _compile(tree: ast.Module, filename: str) -> CodeType:
    """Each top-level definition gets one more decorator, which shows it to the ledger."""
    definitions = [s for s in tree.body if isinstance(s, (*scopes.FUNCTIONS, ast.ClassDef))]
    for node in definitions:
        first = node.decorator_list[0] if node.decorator_list else node
        node.decorator_list.insert(0, ast.copy_location(ast.Name(_BORN, ast.Load()), first))
    try:
        return compile(tree, filename, "exec", dont_inherit=True)
    finally:
        for node in definitions:
            del node.decorator_list[0]


@functools.lru_cache(maxsize=1024)
def _packages_in(statement: str) -> frozenset[str]:
    return frozenset(statements.packages_in(ast.parse(statement)).values())


def _bound_for_sure(tree: ast.Module) -> set[str]:
    """A name that is bound only under `if`, `for` or the like may still hold an earlier value."""
    targets = (t for s in tree.body if isinstance(s, ast.Assign) for t in s.targets)
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _offer_neighbours(tree: ast.Module, folder: Path) -> bool:
    """Let a script import from its own folder, as `python script.py` would, if it needs to."""
    packages = set(statements.packages_in(tree).values()) - {""}
    needed = str(folder) != _PROJECT and any(
        (folder / f"{name}.py").is_file() or (folder / name / "__init__.py").is_file()
        for name in packages
    )
    if needed and str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    return needed


@contextlib.contextmanager
def _deep_syntax() -> Iterator[None]:
    """A long chain of `+` or `elif` is a deep tree, and the caller may have lowered the limit."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, _SYNTAX_DEPTH))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _top_line(error: BaseException, filename: str) -> int:
    """The line of the top-level statement that raised."""
    frames = traceback.walk_tb(error.__traceback__)
    return next((line for frame, line in frames if frame.f_code.co_filename == filename), 0)

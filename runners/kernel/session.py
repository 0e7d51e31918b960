"""Running a caller's code in a namespace that lasts."""

from __future__ import annotations

import ast
import gc
import sys
import traceback
from types import ModuleType
from typing import Any

from . import failures, scopes
from .ledger import Ledger, NotSelfContainedError
from .values import to_result

RESULT_NAMES = ("__result", "__action")


class ResultVarError(Exception):
    """The variable that should hold the result does not exist."""


class Session:
    def __init__(self) -> None:
        # A real __main__, so that pickle and dataclasses find what the caller defines.
        self._launcher = sys.modules["__main__"]
        main = sys.modules["__main__"] = ModuleType("__main__")
        self._namespace = vars(main)
        self._ledger = Ledger(self._namespace)
        self._calls = 0

    def restore(self, saved: dict[str, dict[str, Any]]) -> dict[str, Any]:
        return {"lost": self._ledger.restore(saved)}

    def close(self) -> None:
        """Drop the caller's objects, so that open files are flushed."""
        self._namespace.clear()
        del self._ledger
        gc.collect()

    def execute(
        self, code: str, path: str, args: dict[str, Any], result_var: str, replay: bool
    ) -> dict[str, Any]:
        self._calls += 1
        filename = path or f"<call {self._calls}>"
        failures.remember_source(filename, code)
        try:
            tree = ast.parse(code, filename)
            compiled = compile(tree, filename, "exec", dont_inherit=True)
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

        # An earlier call's result is set aside, so that it cannot pass for this one's.
        wanted = (result_var,) if result_var else RESULT_NAMES
        aside = {
            name: self._namespace.pop(name)
            for name in wanted
            if name in self._namespace and name in bound and name not in expected
        }
        before = {name: self._namespace[name] for name in wanted if name in self._namespace}
        reached = sys.maxsize
        try:
            try:
                exec(compiled, self._namespace)
            except BaseException as error:
                reached = _top_line(error, filename)
                if not isinstance(error, SystemExit) or error.code not in (None, 0):
                    raise
            reply.update(self._result(result_var, bound, before))
        except BaseException as error:  # noqa: BLE001 - the caller's code may raise anything
            reply["failure"] = failures.describe(error, filename)
        for name, value in aside.items():
            self._namespace.setdefault(name, value)

        if reply.get("prelude"):
            # The call itself may have changed what it borrowed.
            try:
                self._ledger.prelude(borrowed, supplied=bound)
            except NotSelfContainedError as reason:
                reply["obstacle"] = str(reason)
        self._ledger.note(tree, found, reached=reached, replay=replay)
        return {**reply, "checkpoint": self._ledger.checkpoint(read=borrowed, bound=bound)}

    def _borrowings(self, tree: ast.Module, borrowed: set[str], bound: set[str]) -> dict[str, Any]:
        """What the code needs from earlier calls, or why that cannot be told."""
        try:
            if self._ledger.moved():
                raise NotSelfContainedError("an earlier call changed the folder or environment")
            if carried := sorted(borrowed & bound - {"__args"}):
                raise NotSelfContainedError(f"it carries `{carried[0]}` over from call to call")
            prelude = self._ledger.prelude(borrowed, supplied=bound)
            self._ledger.check_module_settings(tree, prelude)
        except NotSelfContainedError as reason:
            return {"obstacle": str(reason)}
        return {"prelude": prelude}

    def _result(self, result_var: str, bound: set[str], before: dict[str, Any]) -> dict[str, Any]:
        if result_var and result_var not in self._namespace:
            raise ResultVarError(f"The code ran, but it did not set `{result_var}` (result_var).")
        for name in (result_var,) if result_var else RESULT_NAMES:
            if name not in self._namespace:
                continue
            value = self._namespace[name]
            if result_var or name in bound or name not in before or before[name] is not value:
                return {"result_name": name, "value": to_result(value)}
        return {}


def _top_line(error: BaseException, filename: str) -> int:
    """The line of the top-level statement that raised."""
    frames = traceback.walk_tb(error.__traceback__)
    return next((line for frame, line in frames if frame.f_code.co_filename == filename), 0)

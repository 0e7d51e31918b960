"""Running a Python pipeline in a fresh namespace, and leaving the process as it was."""

from __future__ import annotations

import contextvars
import functools
import gc
import os
import sys
import threading
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from . import failures, project, statements
from .values import to_result
from .watch import Watch

_MODULE = "emerge_pipeline"
_PUT_BACK = ("sys.path.", "os.environ")


class Arguments(dict[str, Any]):
    """The flat arguments, which also answer to the keys that pipelines for Emerge 0.3 read."""

    def __init__(self, flat: dict[str, Any], context: dict[str, Any]) -> None:
        super().__init__(flat)
        self._legacy = {**context, "args": flat, "script_args": flat}

    def __missing__(self, key: str) -> Any:
        return self._legacy[key]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._legacy

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401


class PipelineRunner:
    """`load`, then `call` for the run, its verify and its rollback, then `unload`."""

    def __init__(self, watch: Watch) -> None:
        self._watch = watch
        self._folder, self._environment = Path.cwd(), dict(os.environ)
        self._path, self._modules = list(sys.path), set(sys.modules)
        self._reset()

    def _reset(self) -> None:
        self._module = sys.modules[_MODULE] = ModuleType(_MODULE)
        self._context = contextvars.Context()
        self._filename = ""
        self._given: dict[str, Any] = {}
        self._result: object = None
        self._alters_modules = False
        self._packages: frozenset[str] = frozenset()

    def load(
        self,
        source: str,
        filename: str,
        metadata: dict[str, Any],
        args: dict[str, Any],
        context: dict[str, Any],
    ) -> dict[str, Any]:
        self._filename = vars(self._module)["__file__"] = filename
        self._given = {"metadata": metadata, "args": Arguments(args, context)}
        failures.remember_source(filename, source)
        try:
            code, self._alters_modules, self._packages = _compiled(source, filename)
            self._context.run(exec, code, vars(self._module))
        except BaseException as error:  # noqa: BLE001 - a pipeline may raise anything
            return {"failure": failures.describe(error, filename)}
        return {}

    def call(self, function: str, result_as: str = "", **replacement: Any) -> dict[str, Any]:
        """Call a function of the pipeline. With no `result_as`, it is the run.

        Otherwise it receives the run's result under that name, or `result` in its place.
        """
        given = dict(self._given)
        if result_as:
            given[result_as] = replacement.get("result", self._result)
        try:
            value = self._context.run(getattr(self._module, function), **given)
            if not result_as:
                value = self._result = list(value) if hasattr(value, "__next__") else value
            return {"value": to_result(value)}
        except BaseException as error:  # noqa: BLE001 - a pipeline may raise anything
            return {"failure": failures.describe(error, self._filename)}
        finally:
            self._watch.imported(self._packages)

    def script(self, source: str, filename: str, args: dict[str, Any]) -> dict[str, Any]:
        """Run one step's code in a namespace of its own. Later steps find the process as it was."""
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        names = vars(module)
        names["__args"], packages = args, frozenset[str]()
        failures.remember_source(filename, source)
        try:
            code, alters_modules, packages = _compiled(source, filename)
            self._alters_modules |= alters_modules
            contextvars.Context().run(exec, code, names)
            name = "__action" if "__action" in names and "__result" not in names else "__result"
            return {"value": to_result(names.get(name)), "result_name": name}
        except BaseException as error:  # noqa: BLE001 - a step may raise anything
            return {"failure": failures.describe(error, filename)}
        finally:
            self._watch.imported(packages)
            self._put_back()

    def unload(self) -> dict[str, Any]:
        """Forget the pipeline, and say whether this process is fit to run another."""
        reusable = not self._alters_modules and threading.active_count() == 1
        self._reset()
        for name in sys.modules.keys() - self._modules - {_MODULE}:
            # Libraries stay warm. The project's own modules may be edited, and may keep state.
            if origin := project.origin_of(sys.modules[name]):
                del sys.modules[name]
                # A compiled extension cannot be loaded twice.
                reusable = reusable and not origin.endswith(tuple(EXTENSION_SUFFIXES))
        self._modules = set(sys.modules)
        # Closing what the pipeline left open releases its locks before anyone gets the reply.
        gc.collect()
        gc.freeze()
        return {"reusable": self._put_back() and reusable}

    def _put_back(self) -> bool:
        sys.path[:] = self._path
        if dict(os.environ) != self._environment:
            os.environ.clear()
            os.environ.update(self._environment)
        try:
            os.chdir(self._folder)
        except OSError:
            return False
        return True


@functools.lru_cache(maxsize=256)
def _compiled(source: str, filename: str) -> tuple[CodeType, bool, frozenset[str]]:
    tree = failures.parse(source, filename)
    imported = statements.packages_in(tree)
    alters_modules = any(
        name in imported and not altered.startswith(_PUT_BACK)
        for name, altered in statements.alterations(tree, objects=statements.members_in(tree))
    )
    code = compile(tree, filename, "exec", dont_inherit=True)
    return code, alters_modules, frozenset(imported.values())

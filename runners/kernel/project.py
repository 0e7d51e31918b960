"""The user's own modules, which unlike libraries may act on import and keep state between calls."""

from __future__ import annotations

import site
import sys
import sysconfig
from collections.abc import Callable
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from types import ModuleType
from typing import Any

from .states import state_of

_LIBRARIES = (
    *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    *site.getsitepackages(),
    site.getusersitepackages(),
)


def origin_of(module: object) -> str:
    """The file or folder of a module that is no installed library. Otherwise nothing."""
    fields = getattr(module, "__dict__", {})
    origin = str(fields.get("__file__") or next(iter(fields.get("__path__", ())), ""))
    return "" if origin.startswith(_LIBRARIES) else origin


def is_own(package: str) -> bool:
    return bool(origin_of(sys.modules.get(package)))


class OwnModules:
    """Notes how each one stands once it is imported, and whether importing it had an effect."""

    def __init__(self, effects: Callable[[], int]) -> None:
        # The first whose import changed something or started a program.
        self.acts_on_import = ""
        self._states: dict[str, tuple[ModuleType, int]] = {}
        self._depth = 0
        # Whether one is a compiled extension.
        self.compiled = False
        run_module, run_extension = SourceFileLoader.exec_module, ExtensionFileLoader.exec_module

        def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
            if not origin_of(module):
                return run_module(loader, module)
            before, altered = effects(), self.altered() if not self._depth else ""
            self._depth += 1
            try:
                run_module(loader, module)
            finally:
                self._depth -= 1
                if effects() != before:
                    self.acts_on_import = self.acts_on_import or module.__name__
            self._states[module.__name__] = (module, 0)
            # One module may fill another's registry as it loads, which a new process does too.
            if not self._depth and not altered:
                self._states = {
                    name: (own, self._state(own)) for name, (own, _) in self._states.items()
                }
            return None

        def exec_extension(loader: ExtensionFileLoader, module: ModuleType) -> None:
            run_extension(loader, module)
            self.compiled = self.compiled or bool(origin_of(module))

        loaders: tuple[Any, Any] = SourceFileLoader, ExtensionFileLoader
        loaders[0].exec_module, loaders[1].exec_module = exec_module, exec_extension

    @property
    def imported(self) -> bool:
        return bool(self._states)

    def altered(self) -> str:
        """The name of one whose variables are no longer as its import left them."""
        changed = (name for name, (own, was) in self._states.items() if self._state(own) != was)
        return next(changed, "")

    def _state(self, module: ModuleType) -> int:
        return state_of(module, self._states.__contains__)

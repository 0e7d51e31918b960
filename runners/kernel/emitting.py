"""`from emerge import emit_event`, by which code tells of what an operator did."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The second is Emerge 0.3's.
_NAMES = ("emerge", "scripts.event_bus")
_MOST = 1000
_emitted: list[dict[str, Any]] = []


def emit_event(event: Mapping[str, Any]) -> None:
    """The event travels with the reply of the call that is running."""
    if not isinstance(event, Mapping):
        raise TypeError("emit_event takes one dict, with app and event_type.")
    if len(_emitted) >= _MOST:
        raise RuntimeError(f"One call may emit at most {_MOST} events.")
    _emitted.append(json.loads(json.dumps({"ts_ms": int(time.time() * 1000), **event})))


def take() -> list[dict[str, Any]]:
    taken = _emitted[:]
    del _emitted[: len(taken)]
    return taken


def offer() -> None:
    """Last in line, so that it hides no module of the project."""
    sys.meta_path.append(_Importer())


class _Importer:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in (*_NAMES, "scripts"):
            return None
        importer: Any = self
        return ModuleSpec(name, importer, is_package=name not in _NAMES)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in _NAMES:
            vars(module)["emit_event"] = emit_event

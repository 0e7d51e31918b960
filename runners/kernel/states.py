"""Fingerprints that tell whether a definition or a module still is as it was made."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any

_ATOMS = (str, bytes, int, float, bool, type(None))


def state_of(root: object, is_users: Callable[[str], bool]) -> int:
    """A hash of all that can be reached from a value.

    It looks inside containers, and inside what the modules that `is_users` accepts have defined.
    Any other object counts by its identity alone.
    """
    parts: list[object] = []
    seen: set[int] = set()
    pending: list[Any] = [root]
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in _ATOMS:
            # hash(-1) is hash(-2), and NaN's differs from one object to the next.
            parts.append(repr(value) if kind is float or value in (-1, True, False) else value)
            continue
        if kind not in (tuple, list, set, dict):
            parts.append(id(value))
        if id(value) not in seen:
            seen.add(id(value))
            members = list(_members(value, value is root, is_users))
            parts.append(len(members))
            pending += members
    return hash(tuple(parts))


def _members(value: Any, is_root: bool, is_users: Callable[[str], bool]) -> Iterable[object]:
    kind = type(value)
    if issubclass(kind, dict):
        return [part for pair in list(dict.items(value)) for part in pair]
    if issubclass(kind, (list, tuple, set, deque, bytearray)):
        return list(value)
    if issubclass(kind, ModuleType):
        return _attributes(value) if is_root else []
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if kind is FunctionType:
        own = is_users(value.__module__)
        return [value.__defaults__, value.__kwdefaults__, *_attributes(value)] if own else []
    defined_in = value.__module__ if issubclass(kind, type) else kind.__module__
    return _attributes(value) if is_users(defined_in) or defined_in == "types" else []


def _attributes(value: object) -> list[object]:
    """Names such as __slotnames__ and _value2member_map_ are Python's own bookkeeping."""
    return [
        part
        for name, member in list(getattr(value, "__dict__", {}).items())
        if not (str(name).startswith("_") and str(name).endswith("_"))
        for part in (name, member)
    ]

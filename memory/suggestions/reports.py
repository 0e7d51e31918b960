"""Suggestions as the doors show them."""

import hashlib
import itertools
import json
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel

from journal.errors import ConflictError, NotFoundError
from memory.discovery.routines import Routine
from memory.models.suggestions import State, Suggestion
from policy.models import Intent


class Shown(Routine):
    id: str
    state: State
    # Names the exact steps. Adopting needs it.
    seen: str
    # What it was adopted as.
    intent: str
    folder_gone: bool
    outlived_logs: bool


class Searched(BaseModel):
    logs: int
    calls: int
    sessions: int
    found: int
    new: int
    broken_lines: int
    long_lines: int
    logs_unreadable: int
    # The cause, by path, for the first few.
    unreadable: dict[str, str]
    finished_at: datetime


def named(name: str) -> Suggestion:
    """By its id, or by the signature that discovery proposed."""
    rows = Suggestion.objects.select_related("intent")
    found: list[Suggestion] = [*rows.filter(name=name)]
    found = found or [row for row in rows if row.routine["signature"] == name]
    if not found:
        raise NotFoundError(f"There is no suggestion {name[:200]!r}. `emerge discover` lists them.")
    if len(found) > 1:
        raise ConflictError(f"{name} fits {', '.join(map(str, found))}. Give one of these ids.")
    return found[0]


def shown(rows: Iterable[Suggestion]) -> list[Shown]:
    pairs = [(row, Routine.model_validate(row.routine)) for row in rows]
    connectors = {routine.signature.partition(".")[0] for _, routine in pairs}
    taken = {*Intent.objects.filter(connector__in=connectors).values_list("signature", flat=True)}
    return [
        Shown(
            **dict(routine) | {"signature": _free(routine.signature, taken)},
            id=row.name,
            state=row.state,
            seen=_digest_of(routine),
            intent=row.intent.signature if row.intent else "",
            folder_gone=not is_folder(routine.folder),
            outlived_logs=row.outlived_logs,
        )
        for row, routine in pairs
    ]


def one(name: str) -> Shown:
    return shown([named(name)])[0]


def is_folder(path: str) -> bool:
    try:
        return Path(path).is_absolute() and Path(path).is_dir()
    except OSError:
        return False


def _digest_of(routine: Routine) -> str:
    """Each new occurrence changes the arguments' `examples`, which decide nothing."""
    properties = routine.parameters.get("properties", {})
    rules = {name: schema | {"examples": None} for name, schema in properties.items()}
    metadata = routine.metadata | {"args": routine.parameters | {"properties": rules}}
    text = json.dumps([routine.folder, routine.steps, metadata], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _free(signature: str, taken: set[str]) -> str:
    numbered = (f"{signature}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([signature], numbered) if name not in taken)

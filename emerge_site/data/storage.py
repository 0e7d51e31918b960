"""A home's note of where its data is, by which a lost database is told from a new home.

A home must never meet a database that is not its own: every pipeline in its connector folders
would pass for one that a person wrote, and be active at once.
"""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from django.db import connection

from emerge_site import environment
from emerge_site.home import Home
from journal.errors import ConflictError

_PATH_VARIABLES = ("EMERGE_CONNECTOR_ROOT", "EMERGE_SETTINGS_PATH", "EMERGE_RUNNER_CONFIG_PATH")
_MOVING = "To move its data, run `emerge backup FILE` as it was, then `emerge restore FILE`."


@dataclass(frozen=True)
class _Note:
    vendor: str
    variables: dict[str, str]


def name_of(home: Home) -> str:
    """To start a sentence with. The URL may hold a password."""
    if connection.vendor == "sqlite":
        return f"The database {home.database}"
    return f"The PostgreSQL database {connection.settings_dict['NAME']}"


def note_use(home: Home) -> None:
    paths = {name: environment.optional_path(name) for name in _PATH_VARIABLES}
    note = _Note(connection.vendor, {name: str(path) for name, path in paths.items() if path})
    if note != _read(home):
        draft = _path(home).with_suffix(f".{os.getpid()}.draft")
        draft.write_text(json.dumps(asdict(note)), encoding="utf-8")
        draft.replace(_path(home))


def had_database(home: Home) -> bool:
    return _path(home).exists()


def unfinished_restore(home: Home) -> Path:
    """This file is there while a restore swaps the database and the folders."""
    return home.path / "restore-unfinished"


def refuse_if_half_restored(home: Home) -> None:
    if unfinished_restore(home).exists():
        raise ConflictError(
            f"A restore of {home.path} was cut short, so its files and its database may not belong "
            "together. Run `emerge restore FILE` again."
        )


def refuse_other_vendor(home: Home) -> None:
    note = _read(home)
    last = note.vendor if note else "sqlite" if home.database.exists() else connection.vendor
    if last == "sqlite" != connection.vendor:
        raise ConflictError(
            f"{home.path} keeps its data in SQLite, but EMERGE_DATABASE_URL is set. {_MOVING}"
        )
    if last != "sqlite" == connection.vendor:
        raise ConflictError(
            f"{home.path} keeps its data in PostgreSQL, but EMERGE_DATABASE_URL is not set. "
            f"Set it. {_MOVING}"
        )


def refuse_other_folders(home: Home) -> None:
    """A command's shell often lacks the variables that a service gives the daemon."""
    note = _read(home)
    for name, path in note.variables.items() if note else ():
        if not environment.text(name):
            raise ConflictError(
                f"The daemon of {home.path} last ran with {name}={path}. Set that here too."
            )


def _path(home: Home) -> Path:
    return home.path / "storage.json"


def _read(home: Home) -> _Note | None:
    try:
        return _Note(**json.loads(_path(home).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None

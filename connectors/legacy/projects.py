"""Which project each of Emerge 0.3's sessions ran in. Its id holds only a name and a hash."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from connectors.legacy import notebook
from journal.errors import InvalidInputError
from runners.places import Caller, Place

_HASH = "-[0-9a-f]{10}"


@dataclass(frozen=True)
class Choice:
    """A person's word that this folder is a session's project, or that of whichever it fits."""

    folder: Path
    session: str = ""


@dataclass(frozen=True)
class Project:
    place: Place
    known_by: Literal["hash", "option", "earlier import"]


def session_id_of(folder: Path) -> str:
    name = f"{folder.name}-{_hash(str(folder))}"
    return f"{_plain(name)[:56]}-{_hash(name)}"


def name_of(session: str) -> str:
    return re.sub(f"({_HASH}){{1,2}}$", "", session)


def has_profile(session: str) -> bool:
    """`__` and a profile's token end its id. A folder's own name may hold `__` too."""
    if re.search(f"{_HASH}__", session):
        return True
    return bool(re.search(f"__.*{_HASH}$", session)) and not re.search(f"{_HASH * 2}$", session)


def find(
    sessions: Collection[str], choices: Sequence[Choice], guesses: Iterable[Path]
) -> dict[str, Project]:
    """A guess counts only where its hash is the session's."""
    for choice in choices:
        if not (choice.folder.is_absolute() and choice.folder.is_dir()):
            raise InvalidInputError(f"The project {choice.folder} is no folder.")
    found: dict[str, Project] = {}
    for folder in [*guesses, *(choice.folder for choice in choices)]:
        for session in _ids_of(folder).intersection(sessions):
            if folder.is_dir():
                found[session] = Project(_place(folder), "hash")
    for session in sessions:
        if (earlier := notebook.recall(f"project of {session}")) and Path(earlier).is_dir():
            found[session] = Project(_place(Path(earlier)), "earlier import")
    for choice in choices:
        if choice.session or _ids_of(choice.folder).isdisjoint(sessions):
            found[_session_meant(choice, sessions, found)] = Project(
                _place(choice.folder), "option"
            )
    return found


def remember(session: str, project: Project) -> None:
    notebook.note(f"project of {session}", str(project.place.folder))


def _session_meant(choice: Choice, sessions: Collection[str], found: dict[str, Project]) -> str:
    """For a project that has moved, or that was on another machine."""
    if choice.session in sessions:
        return choice.session
    same = [name for name, known in found.items() if known.place == _place(choice.folder)]
    # A session of another profile may stand for another machine.
    unplaced = [name for name in sessions if name not in found and not has_profile(name)]
    pattern = rf"{re.escape(_plain(choice.folder.name))}{_HASH}{_HASH}"
    namesakes = [name for name in unplaced if re.fullmatch(pattern, name)]
    meant = same[:1] or (unplaced if len(sessions) == 1 else namesakes)
    if len(meant) == 1 and not choice.session:
        return meant[0]
    problem = (
        f"There is no session {choice.session!r}"
        if choice.session
        else f"No session's id has the hash of {choice.folder}"
    )
    raise InvalidInputError(
        f"{problem}, so nothing was imported. Write --project SESSION=FOLDER, with one of: "
        f"{', '.join(sessions) or 'none, since this home has no WAL'}."
    )


def _ids_of(folder: Path) -> set[str]:
    return {session_id_of(folder), session_id_of(folder.resolve())}


def _place(folder: Path) -> Place:
    return Caller("", folder).here()


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]", "_", text).strip("._-")


def _hash(text: str) -> str:
    return hashlib.sha1(os.fsencode(text), usedforsecurity=False).hexdigest()[:10]

"""A session's archive, and the files in which a project keeps them."""

import filecmp
import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from journal.errors import InvalidInputError, NotFoundError
from journal.json_text import parse_json
from memory import marks
from memory.logs import privacy
from memory.logs.files import check_regular
from memory.logs.typed import storable

FOLDER, LATEST = Path("runtime-continuity/archives"), "latest.json"
LONGEST_ENTRY, MOST_ENTRIES, LARGEST_FILE = 10_000, 500, 5 * 2**20


def _kept(value: Any) -> Any:
    if isinstance(value, str) and len(value) <= LONGEST_ENTRY:
        return privacy.redact(storable(value))[:LONGEST_ENTRY]
    return "" if value is None else value


_Text = Annotated[str, BeforeValidator(_kept), Field(max_length=LONGEST_ENTRY)]
_Texts = Annotated[
    list[_Text], BeforeValidator(lambda v: [] if v is None else v), Field(max_length=MOST_ENTRIES)
]


class State(BaseModel):
    """It is redacted as it is read. What else an archive holds is of no use to a note."""

    current_goal: _Text = ""
    done: _Texts = []
    in_progress: _Text = ""
    next: _Texts = []
    blockers: _Texts = []


class Archive(BaseModel):
    archive_id: str = Field(pattern=r"^[\w.:-]{1,200}$")
    created_at: datetime | None = None
    state: State

    @property
    def digest(self) -> str:
        return marks.digest_of(f"{self.archive_id} {self.state.model_dump_json()}")


def parse(document: Any, name: str) -> Archive:
    if not isinstance(document, dict):
        raise InvalidInputError(f"{name} must be a JSON object, with archive_id and state.")
    state = document.get("state")
    if isinstance(state, dict) and state and state.keys().isdisjoint(State.model_fields):
        raise InvalidInputError(f"{name}: state has none of {', '.join(State.model_fields)}.")
    try:
        return Archive.model_validate(document)
    except ValidationError as error:
        raise InvalidInputError.about(f"{name} is not valid", error) from None


def read(path: Path) -> Archive:
    try:
        check_regular(path)
        if path.stat().st_size > LARGEST_FILE:
            raise InvalidInputError(f"{path.name} is over {LARGEST_FILE // 2**20} MiB.")
        return parse(parse_json(path.name, path.read_bytes()), path.name)
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror or error}.") from None


def newest(agent_folder: Path, most: int) -> list[Path]:
    """The oldest first. `latest.json` counts only where it is no copy of one of the others."""
    folder = agent_folder / FOLDER
    found, latest = sorted(folder.glob("RC-*.json"))[-most:], folder / LATEST
    if latest.is_file() and not (found and _is_copy(latest, found)):
        # One that cannot be read takes no good one's place.
        with suppress(InvalidInputError):
            read(latest)
            found = found[1:] if len(found) == most else found
        found.append(latest)
    if not found:
        raise NotFoundError(f"There is no archive in {folder}.")
    return found


def named(agent_folder: Path, archive_id: str) -> Path:
    folder, name = agent_folder / FOLDER, archive_id.strip().removesuffix(".json")
    for path in folder.glob("*.json"):
        if path.stem == name:
            return path
    raise NotFoundError(f"There is no archive {archive_id[:80]!r} in {folder}.")


def _is_copy(latest: Path, others: list[Path]) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if any(path.is_file() and filecmp.cmp(latest, path, shallow=False) for path in others):
            return True
        if latest.stat().st_size <= LARGEST_FILE:
            name = json.loads(latest.read_bytes())["archive_id"]
            return (latest.parent / f"{name}.json").exists()
    return False

"""Starting a connector from the shipped template. Its pipelines come later, from real runs."""

from pathlib import Path

from django.template.loader import render_to_string
from pydantic import BaseModel

from connectors import folders, notes
from journal import events
from journal.errors import ConflictError, InvalidInputError
from journal.redaction import holds_secret
from policy.signatures import CONNECTOR

_TEMPLATE = Path(__file__).parent / "templates/connectors/new"
# This leaves most of a signature to the task's own name.
_LONGEST_NAME = 64


class Creation(BaseModel):
    connector: str
    folder: str
    created: list[str] = []
    # These were already there, and are as they were.
    kept: list[str] = []


def create(name: str, *, about: str = "", actor: str) -> Creation:
    """Add those of the template's files that the connector lacks."""
    connector = name.lower()
    if len(connector) > _LONGEST_NAME or not CONNECTOR.fullmatch(connector):
        raise InvalidInputError(
            f"{name[:80]!r} cannot name a connector. Start with a letter, and use up to "
            f"{_LONGEST_NAME} of a-z, 0-9, _ and -."
        )
    about = " ".join(about.split())
    if not about.isprintable():
        raise InvalidInputError("The description holds a character that is not text. Take it out.")
    if holds_secret(about):
        raise InvalidInputError(
            "The description seems to hold a secret. Name an environment variable instead."
        )
    folder = folders.folder_of(connector)
    creation = Creation(connector=connector, folder=str(folder))
    context = {"connector": connector, "about": about}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for filename in sorted(path.name for path in _TEMPLATE.iterdir()):
            text = render_to_string(f"connectors/new/{filename}", context)
            is_new = _write_new(folder / filename, f"{text.strip()}\n")
            (creation.created if is_new else creation.kept).append(filename)
    except OSError as error:
        raise ConflictError(f"{folder} cannot be written: {error.strerror}.") from None
    if notes.path_of(connector).name in creation.created:
        characters = len(notes.read(connector).text)
        events.record("notes_changed", subject=connector, actor=actor, characters=characters)
    return creation


def _write_new(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True

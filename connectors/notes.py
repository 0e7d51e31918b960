"""Editing a connector's NOTES.md, without losing another's edit or a secret that is hidden."""

import codecs
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from django.utils import timezone
from django.utils.crypto import salted_hmac

from connectors import folders
from journal import events
from journal.errors import ConflictError, InvalidInputError
from journal.redaction import MARK, marks_for, redact
from pipelines import files
from pipelines.yaml_text import LARGEST


@dataclass(frozen=True)
class Notes:
    # Each secret has given way to a mark of its own, for which saving puts it back.
    text: str
    revision: str
    has_secrets: bool


class NotesChangedError(ConflictError):
    def __init__(self, connector: str, current: Notes) -> None:
        super().__init__(
            f"The notes of {connector} have changed since this edit began, so it was not saved. "
            "Merge it with what they say now."
        )
        self.current = current


def path_of(connector: str) -> Path:
    return folders.folder_of(connector) / "NOTES.md"


def read(connector: str) -> Notes:
    return shown(stored(connector))


def check(connector: str, text: str, *, revision: str) -> None:
    """Raise what `save` would."""
    edited(connector, text, revision=revision)


def edited(connector: str, text: str, *, revision: str) -> str:
    """What `save` would store."""
    return _edited(connector, stored(connector), text, revision)


def save(
    connector: str, text: str, *, revision: str, actor: str, undo: ExitStack | None = None
) -> Notes:
    """Replace the notes, if they are still at the revision from which the text was made."""
    with files.lock:
        before = stored(connector)
        after = _edited(connector, before, text, revision)
        if after != before:
            _write(connector, after, actor, undo)
        return shown(after)


def replace(connector: str, text: str, *, actor: str) -> None:
    """Store this text as it is, whatever was there. With none, the file is removed."""
    if text:
        _write(connector, text, actor, None)
    else:
        path_of(connector).unlink(missing_ok=True)
        events.record("notes_changed", subject=connector, actor=actor, characters=0)


def comment(connector: str, remark: str, *, actor: str, undo: ExitStack | None = None) -> None:
    with files.lock:
        before = stored(connector)
        gap = "\n" * (2 - len(before) + len(before.rstrip("\n"))) if before else ""
        signed = f"**{actor}, {timezone.now():%Y-%m-%d}:** {_with_plain_ends(remark).strip()}\n"
        _write(connector, before + gap + signed, actor, undo)


def stored(connector: str) -> str:
    """With its secrets in it."""
    try:
        return folders.text_of(path_of(connector))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path_of(connector)} is not used: {error}") from None


def shown(stored: str) -> Notes:
    pieces: list[str] = []
    position = 0
    for (start, end), _ in marks_for(stored):
        pieces += [stored[position:start], _mark_of(stored[start:end])]
        position = end
    return Notes("".join(pieces) + stored[position:], revision_of(stored), bool(pieces))


def revision_of(stored: str) -> str:
    return _keyed_hash(stored)[:16]


def _mark_of(secret: str) -> str:
    return f"[REDACTED:{_keyed_hash(secret)[:8]}]"


def _keyed_hash(text: str) -> str:
    """Keyed, because a plain hash would let a reader try out guesses at a password."""
    return salted_hmac("notes", text, algorithm="sha256").hexdigest()


def _edited(connector: str, stored: str, text: str, revision: str) -> str:
    if revision != (current := shown(stored)).revision:
        raise NotesChangedError(connector, current)
    text = _with_plain_ends(text)
    if "\0" in text or re.search("[\ud800-\udfff]", text):
        raise InvalidInputError("The notes hold a NUL or half a character. Take it out.")
    secrets = {_mark_of(stored[a:b]): stored[a:b] for (a, b), _ in marks_for(stored)}
    for mark in MARK.findall(text):
        if mark not in secrets and mark not in stored:
            raise InvalidInputError(
                f"{mark} stands for no secret in these notes, and would be saved in place of one. "
                "Put back the mark that the editor showed, or delete it."
            )
    edited = MARK.sub(lambda mark: secrets.get(mark[0], mark[0]), text)
    hidden = [edited[a:b] for (a, b), _ in marks_for(edited)]
    seen, unseen = redact(edited), redact(text)
    for mark, secret in secrets.items():
        in_sight = seen.count(secret) > unseen.count(secret)
        if mark in text and (in_sight or not any(secret in stretch for stretch in hidden)):
            raise InvalidInputError(
                f"Where {mark} now stands, its secret would no longer be recognised and hidden. "
                "Keep the words that stood before it, or delete it."
            )
    return edited


def _with_plain_ends(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _write(connector: str, text: str, actor: str, undo: ExitStack | None) -> None:
    """The file keeps its line ends, its byte order mark, its mode and any link to it."""
    if len(text) > LARGEST:
        raise InvalidInputError("The notes would be over 1 MiB. Shorten them.")
    path = path_of(connector).resolve()
    try:
        before = path.read_bytes() if path.exists() else None
        data = text.replace("\n", "\r\n" if b"\r\n" in (before or b"") else "\n").encode()
        if before and before.startswith(codecs.BOM_UTF8):
            data = codecs.BOM_UTF8 + data
        if undo and not path.parent.exists():
            undo.callback(_remove_if_empty, path.parent)
        folders.replace_file(path, data)
    except OSError as error:
        raise ConflictError(f"{path} cannot be written: {error.strerror}.") from None
    if undo and before is None:
        undo.callback(path.unlink)
    elif undo and before is not None:
        undo.callback(folders.replace_file, path, before)
    events.record("notes_changed", subject=connector, actor=actor, characters=len(text))


def _remove_if_empty(folder: Path) -> None:
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()

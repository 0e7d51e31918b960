"""The files of a connector that are not pipelines: its notes and its synthesis hints."""

import functools
import os
import shutil
from pathlib import Path
from typing import Any

from django.conf import settings

from journal.errors import InvalidInputError, NotFoundError
from journal.redaction import redact, redact_json
from pipelines import files
from pipelines.yaml_text import LARGEST, parse_yaml
from policy.models import Intent
from policy.signatures import CONNECTOR


def names() -> list[str]:
    """Every connector that has a folder or an intent."""
    folders = {path.name for path in settings.EMERGE_CONNECTOR_ROOT.glob("*") if path.is_dir()}
    used = Intent.objects.values_list("connector", flat=True).distinct()
    return sorted({*filter(CONNECTOR.fullmatch, folders), *used})


def existing(name: str) -> str:
    name = name.lower()
    known = (
        CONNECTOR.fullmatch(name)
        and len(name) <= 200
        and (folder_of(name).is_dir() or Intent.objects.filter(connector=name).exists())
    )
    if not known:
        raise NotFoundError(f"There is no connector {name[:200]!r}. icc_find lists what there is.")
    return name


def notes_of(connector: str) -> str:
    """With its secrets taken out."""
    path = folder_of(connector) / "NOTES.md"
    try:
        return _redacted(text_of(path))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path} is not used: {error}") from None


def hints_of(connector: str) -> dict[str, Any]:
    path = folder_of(connector) / "synthesis_hints.yaml"
    try:
        hints = parse_yaml(text_of(path))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path} is not used: {error}") from None
    if not isinstance(hints, dict | None):
        raise InvalidInputError(f"{path} is not used: it must be a mapping of names to hints.")
    redacted: dict[str, Any] = redact_json(hints or {})
    return redacted


# Every search reads every connector's notes, and they seldom change.
_redacted = functools.lru_cache(maxsize=256)(redact)


def text_of(path: Path) -> str:
    text = files.read_text(path)
    if len(text) > LARGEST:
        raise InvalidInputError("It is over 1 MiB. Shorten it.")
    if "\0" in text:
        raise InvalidInputError("It is not UTF-8 text. Save it as UTF-8.")
    return text


def folder_of(connector: str) -> Path:
    return Path(settings.EMERGE_CONNECTOR_ROOT, connector)


def replace_file(path: Path, data: bytes) -> None:
    """A reader sees the old bytes or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.urandom(4).hex()}.part")
    try:
        draft.touch()
        if path.exists():
            shutil.copymode(path, draft)
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

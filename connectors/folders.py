"""The files of a connector that are not pipelines: its notes and its synthesis hints."""

from pathlib import Path
from typing import Any

from django.conf import settings

from journal.errors import InvalidInputError, NotFoundError
from pipelines import files
from pipelines.definitions import parse_yaml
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
        and (_folder(name).is_dir() or Intent.objects.filter(connector=name).exists())
    )
    if not known:
        raise NotFoundError(f"There is no connector {name[:200]!r}. icc_find lists what there is.")
    return name


def notes_of(connector: str) -> str:
    return files.read_text(_folder(connector) / "NOTES.md")


def hints_of(connector: str) -> dict[str, Any]:
    path = _folder(connector) / "synthesis_hints.yaml"
    try:
        hints = parse_yaml(files.read_text(path))
    except InvalidInputError as error:
        raise InvalidInputError(f"{path} is not used: {error}") from None
    if not isinstance(hints, dict | None):
        raise InvalidInputError(f"{path} is not used: it must be a mapping of names to hints.")
    return hints or {}


def _folder(connector: str) -> Path:
    return Path(settings.EMERGE_CONNECTOR_ROOT, connector)

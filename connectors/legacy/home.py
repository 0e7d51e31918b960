"""Where Emerge 0.3 kept things, and the copies of those that are moved or replaced."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings
from pydantic import ValidationError

from connectors import folders
from connectors.legacy.records import R
from journal.errors import InvalidInputError
from pipelines import files

_SIGNS = ("state/registry/intents.*", "state/sessions/*/wal.jsonl", "state/span-wal/spans.jsonl")
_SIGNS_OF_CONNECTORS = ("connectors/*/pipelines", "connectors/*/NOTES.md")


@dataclass(frozen=True)
class OldHome:
    path: Path

    @classmethod
    def at(cls, path: Path) -> "OldHome":
        if not path.is_absolute():
            raise InvalidInputError(f"Give the full path of {path}.")
        if not path.is_dir():
            advice = " `emerge connector-import` takes a package." if path.is_file() else ""
            raise InvalidInputError(f"{path} is no folder.{advice} Emerge 0.3 used ~/.emerge.")
        is_like_ours = any((path / name).exists() for name in ("emerge.sqlite3", "storage.json"))
        signs = _SIGNS if is_like_ours else (*_SIGNS, *_SIGNS_OF_CONNECTORS)
        if not any(any(path.glob(sign)) for sign in signs):
            inside = path / ".emerge"
            advice = f"Did you mean {inside}?" if inside.is_dir() else "That used ~/.emerge."
            raise InvalidInputError(
                f"{path} is no home of Emerge 0.3: it has no state/registry/intents.json, and "
                f"none of its runs, spans or connectors. {advice}"
            )
        return cls(path.resolve())

    @property
    def registries(self) -> list[Path]:
        """The registry, and then its backup."""
        folder = self.path / "state/registry"
        return [folder / "intents.json", *sorted(folder.glob("intents*.bak"))]

    @property
    def wals(self) -> dict[str, Path]:
        """By session id."""
        found = sorted(self.path.glob("state/sessions/*/wal.jsonl"))
        return {path.parent.name: path for path in found}

    @property
    def spans(self) -> Path:
        return self.path / "state/span-wal/spans.jsonl"


def read(path: Path, kind: type[R]) -> R:
    """A file that is not there is an empty record."""
    try:
        return kind.model_validate_json(path.read_bytes().decode("utf-8-sig"))
    except FileNotFoundError:
        return kind.model_validate({})
    except OSError as error:
        raise InvalidInputError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        raise InvalidInputError.about(f"{path} is damaged", error) from None


def is_same(one: Path, other: Path) -> bool:
    return one.resolve() == other.resolve()


def backups() -> Path:
    return Path(settings.EMERGE_HOME, "backup-0.3")


def backed_up_connectors() -> Path:
    return backups() / "connectors"


def back_up(path: Path, copy: Path) -> Path:
    """An earlier copy with other bytes stays too."""
    data = path.read_bytes()
    with files.lock:
        if copy.exists() and copy.read_bytes() != data:
            copy = copy.with_name(f"{copy.name}.{hashlib.sha256(data).hexdigest()[:8]}")
        folders.replace_file(copy, data)
    return copy


def back_up_pair(stem: str) -> list[Path]:
    """Give those of its files that are there."""
    there = [suffix for suffix in files.SUFFIXES if files.path_of(stem, suffix).exists()]
    for suffix in there:
        back_up(files.path_of(stem, suffix), backed_up_connectors() / f"{stem}{suffix}")
    return [files.path_of(stem, suffix) for suffix in there]

"""The backups that Emerge makes by itself, before it migrates."""

from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings

from emerge_site.home import Home

_START = "before-migration"


def new_path(home: Home, migrations: int) -> Path:
    _folder(home).mkdir(mode=0o700, exist_ok=True)
    return _folder(home) / f"{_START}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{migrations}.zip"


def newest_first(home: Home) -> list[Path]:
    return sorted(_folder(home).glob(f"{_START}-*.zip"), reverse=True)


def drop_repeats_of(home: Home, newest: Path) -> None:
    """A migration that fails at every start must not fill the disk."""
    for path in newest_first(home):
        if path != newest and path.name.rpartition("-")[2] == newest.name.rpartition("-")[2]:
            path.unlink(missing_ok=True)


def drop_oldest(home: Home) -> None:
    for path in newest_first(home)[settings.EMERGE_KEEP_BACKUPS :]:
        path.unlink(missing_ok=True)


def drop_all(home: Home) -> int:
    """With the drafts that a killed daemon left."""
    found = list(_folder(home).glob(f"*{_START}-*"))
    for path in found:
        path.unlink(missing_ok=True)
    return len(found)


def _folder(home: Home) -> Path:
    return home.path / "backups"

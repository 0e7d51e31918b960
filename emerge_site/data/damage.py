"""Telling whether a SQLite file is sound, without changing it."""

import sqlite3
from contextlib import closing
from pathlib import Path

from emerge_site.data import automatic, storage
from emerge_site.home import Home
from journal.errors import EmergeError

# A larger file would slow the start, so it is read through while the daemon serves.
CHECKED_AT_START_BYTES = 16 * 2**20
_SMALLEST_PAGE = 512


class DamagedError(EmergeError):
    def __init__(self, home: Home, cause: str) -> None:
        newest = automatic.newest_first(home)[:1]
        offer = f" The newest automatic one is {newest[0]}." if newest else ""
        super().__init__(
            f"{storage.name_of(home)} cannot be used: {cause}. It was left as it is. "
            f"Run `emerge restore FILE` with a backup.{offer} To start afresh instead, move the "
            f"whole of {home.path} away."
        )


def read_only(database: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True, isolation_level=None)


def is_damage(error: BaseException) -> bool:
    """Unlike a full disk or a lock, say. Django's errors have the driver's as their cause."""
    code = getattr(error.__cause__ or error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def refuse_if_lost(home: Home) -> None:
    """Comes before any connection, which would make the file anew and discard its log."""
    if not home.database.exists():
        if storage.had_database(home) or Path(f"{home.database}-wal").exists():
            raise DamagedError(home, "the file is missing, and this home had one")
    elif not home.database.stat().st_size:
        raise DamagedError(home, "the file is empty")


def refuse_if_damaged(home: Home) -> None:
    refuse_if_lost(home)
    if home.database.exists():
        thorough = not is_large(home) or _suspicion(home).exists()
        if cause := _fault(home.database, thorough=thorough):
            raise DamagedError(home, cause)
    clear_suspicion(home)


def is_large(home: Home) -> bool:
    return home.database.exists() and home.database.stat().st_size > CHECKED_AT_START_BYTES


def read_through(home: Home) -> None:
    """Check every page. After a fault, so does each start until the file is sound."""
    if cause := _fault(home.database, thorough=True):
        _suspicion(home).touch()
        raise DamagedError(home, cause)


def clear_suspicion(home: Home) -> None:
    _suspicion(home).unlink(missing_ok=True)


def _suspicion(home: Home) -> Path:
    return home.path / "database-damaged"


def _fault(database: Path, *, thorough: bool) -> str:
    try:
        with closing(read_only(database)) as reader:
            tables = reader.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage"
            ).fetchall()
            if database.stat().st_size % _SMALLEST_PAGE:
                return "the file is cut short"
            if thorough:
                (verdict,) = reader.execute("PRAGMA quick_check(1)").fetchone()
                # SQLite 3.44 wants to write in order to check a full-text index.
                if verdict != "ok" and "readonly" not in verdict:
                    return f"the file is damaged ({verdict.splitlines()[-1]})"
            for (table,) in tables:
                reader.execute(f'SELECT 1 FROM "{table}" NOT INDEXED LIMIT 1').fetchall()
    except sqlite3.DatabaseError as error:
        if not is_damage(error):
            raise
        return f"the file is damaged ({error})"
    return ""

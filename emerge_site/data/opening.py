"""Making the database ready for a daemon that starts, or refusing it untouched; and leaving it."""

import logging
from pathlib import Path

from django.core.management import call_command
from django.db import DatabaseError, connection

# `inspection` is imported for its receiver.
from emerge_site.data import automatic, damage, inspection, schema, snapshots, storage  # noqa: F401
from emerge_site.home import Home
from journal import write_ahead_log
from journal.errors import EmergeError

logger = logging.getLogger(__name__)


def open_database(home: Home) -> None:
    storage.refuse_if_half_restored(home)
    storage.refuse_other_vendor(home)
    try:
        applied = _inspect(home)
        if schema.known().difference(applied):
            _migrate(home, applied)
        # This thread's connection stays open, which spares each request a WAL checkpoint.
        connection.ensure_connection()
        storage.note_use(home)
    except snapshots.errors() as error:
        raise snapshots.explained(home, error) from None
    except OSError as error:
        raise EmergeError(
            f"{error.filename or home.path} cannot be used: {error.strerror}."
        ) from None


def close_database() -> None:
    """Leave a SQLite database whole in its one file: nothing would notice a log that got lost."""
    try:
        write_ahead_log.empty()
    except DatabaseError as error:
        logger.warning("The database's -wal file still holds changes, so keep it: %s", error)


def _inspect(home: Home) -> list[str]:
    """The migrations that it has had."""
    applied = []
    if connection.vendor != "sqlite":
        applied = snapshots.in_use().migrations()
    else:
        damage.refuse_if_damaged(home)
        if home.database.exists():
            with snapshots.frozen(home) as tables:
                applied = tables.migrations()
    if not applied and storage.had_database(home):
        raise damage.DamagedError(home, "it has no tables, and this home's database had them")
    schema.refuse_if_foreign(applied, storage.name_of(home))
    earlier = automatic.newest_first(home)[:1]
    way_back = (
        f"Or go back to before the upgrade: `emerge restore {earlier[0]}`." if earlier else ""
    )
    schema.refuse_if_newer(applied, storage.name_of(home), way_back)
    return applied


def _migrate(home: Home, applied: list[str]) -> None:
    backup = _back_up(home, applied) if applied else None
    try:
        call_command("migrate", verbosity=0, interactive=False)
    except snapshots.errors() as error:
        if backup is None:
            raise
        raise EmergeError(
            f"{storage.name_of(home)} could not be migrated: {error}. {backup} holds it as it was, "
            "and the earlier Emerge can restore that."
        ) from None
    automatic.drop_oldest(home)


def _back_up(home: Home, applied: list[str]) -> Path:
    # Few starts need it.
    from emerge_site.data import backups

    path = automatic.new_path(home, len(applied))
    logger.warning("The database needs migrating. Backing it up first, to %s", path)
    try:
        backups.write(home, path, overwrite=True, uploads=False)
    except damage.DamagedError:
        raise
    except EmergeError as error:
        raise EmergeError(f"{error} The database is not migrated without a backup.") from None
    automatic.drop_repeats_of(home, path)
    return path

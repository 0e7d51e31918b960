"""The `-wal` file beside a SQLite database."""

from django.db import connection


def empty() -> None:
    """Move what it holds into the database's own file, and drop its copies of deleted pages."""
    if connection.vendor == "sqlite":
        connection.cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)")

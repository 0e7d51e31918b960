"""Making the database ready for a daemon that starts."""

from django.core.management import call_command
from django.db import DatabaseError

from emerge_site.home import Home
from journal.errors import EmergeError


def open_database(home: Home) -> None:
    # This thread's connection stays open, which spares each request a WAL checkpoint on closing.
    try:
        call_command("migrate", verbosity=0, interactive=False)
    except DatabaseError as error:
        raise EmergeError(
            f"The database {home.database} cannot be used: {error}. "
            "Restore a copy of it, or move it away to start afresh."
        ) from None

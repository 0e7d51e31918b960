"""Telling a database that is full, busy, damaged or gone from a fault of Emerge's own."""

from django.db import DatabaseError, InterfaceError, OperationalError


def advice_on(error: BaseException | None) -> str:
    """The cause and the fix, or "" for any other error."""
    if type(error) not in (OperationalError, InterfaceError, DatabaseError):
        return ""
    cause = str(error).partition("\n")[0].rstrip(".")
    if type(error) is DatabaseError:
        return f"Emerge's database is damaged: {cause}. Stop Emerge, and run `emerge restore`."
    return (
        f"Emerge's database cannot be used now: {cause}. Check that it is running and that its "
        "disk has room. Emerge goes on by itself once it is back."
    )

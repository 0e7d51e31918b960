"""Which database the settings name: SQLite in the home, or PostgreSQL by its URL."""

from importlib.util import find_spec
from typing import Any

from emerge_site.home import Home
from journal.errors import InvalidInputError

_LONGEST_WAIT_S = 20


def chosen(url: str, home: Home) -> dict[str, Any]:
    return _postgresql(url) if url else _sqlite(home)


def require_extra(variable: str, module: str) -> None:
    if find_spec(module) is None:
        raise InvalidInputError(
            f"{variable} needs Emerge's `servers` extra. Install it again as `emerge[servers]`."
        )


def _sqlite(home: Home) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home.database,
        "OPTIONS": {
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; "
            # So that a forgotten message does not stay in the file.
            "PRAGMA secure_delete=ON",
            "transaction_mode": "IMMEDIATE",
            "timeout": _LONGEST_WAIT_S,
        },
    }


def _postgresql(url: str) -> dict[str, Any]:
    require_extra("EMERGE_DATABASE_URL", "dj_database_url")
    import dj_database_url

    try:
        named: dict[str, Any] = dict(dj_database_url.parse(url))
    except ValueError:
        named = {}
    if named.get("ENGINE") != "django.db.backends.postgresql" or not named["NAME"]:
        # The value may hold a password, so it is not repeated.
        raise InvalidInputError(
            "EMERGE_DATABASE_URL is not a PostgreSQL address. Set it to one such as "
            "postgresql://user:password@host/emerge, with special characters percent-encoded."
        )
    options = {"connect_timeout": 5, "application_name": "emerge", **named.get("OPTIONS", {})}
    return named | {"ENGINE": "journal.postgresql", "OPTIONS": options}


class Vendors:
    """Keeps SQL that is written for one database away from the other."""

    def allow_migrate(self, db: str, app_label: str, **hints: object) -> bool | None:
        from django.db import connections

        if app_label != "connectors" or "model_name" in hints:
            return None
        # The search index's first migration is SQLite's, and has no hint to say so.
        return connections[db].vendor == hints.get("vendor", "sqlite")

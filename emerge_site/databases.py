"""The settings for the stores: SQLite in the home, or PostgreSQL and Redis by their URLs."""

import hashlib
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from emerge_site.home import Home
from journal.errors import InvalidInputError

_POSTGRESQL = "journal.postgresql"
_LONGEST_WAIT_S = 20
# A server that has vanished is given up within about 20 s.
_CONNECTING = {
    "application_name": "emerge",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 20_000,
}


def chosen(url: str, home: Home) -> dict[str, Any]:
    return _postgresql(url) if url else _sqlite(home)


def channel_layers(url: str, database: dict[str, Any], secret: str) -> dict[str, Any]:
    if not url:
        return {}
    _require_extra("EMERGE_REDIS_URL", "channels_redis")
    if not url.startswith(("redis://", "rediss://", "unix://")):
        raise InvalidInputError(
            "EMERGE_REDIS_URL is not a Redis address. Set it to one such as redis://host:6379."
        )
    if database["ENGINE"] != _POSTGRESQL:
        raise InvalidInputError(
            "EMERGE_REDIS_URL is for several daemons, which need EMERGE_DATABASE_URL too."
        )
    # Only daemons of one database, token and version hear each other.
    prefix = hashlib.sha256(f"{database['NAME']}:{version('emerge')}:{secret}".encode()).hexdigest()
    patience = {"socket_timeout": 5, "socket_connect_timeout": 2, "health_check_interval": 5}
    # Not `RedisChannelLayer`, whose idle readers die of redis-py's time-out.
    return {
        "daemons": {
            "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
            "CONFIG": {
                "hosts": [{"address": url, **patience}],
                "prefix": f"emerge.{prefix[:16]}.",
                "symmetric_encryption_keys": [f"daemons:{secret}"],
            },
        }
    }


def _require_extra(variable: str, module: str) -> None:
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
    _require_extra("EMERGE_DATABASE_URL", "dj_database_url")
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
    options = _CONNECTING | named.get("OPTIONS", {})
    return named | {"ENGINE": _POSTGRESQL, "OPTIONS": options}


class Vendors:
    """Keeps SQL that is written for one database away from the other."""

    def allow_migrate(self, db: str, app_label: str, **hints: object) -> bool | None:
        from django.db import connections

        if app_label != "connectors" or "model_name" in hints:
            return None
        # The search index's first migration is SQLite's, and has no hint to say so.
        return connections[db].vendor == hints.get("vendor", "sqlite")

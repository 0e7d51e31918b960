"""Where the daemon's log goes."""

from typing import Any

from emerge_site.home import Home


def configuration(home: Home) -> dict[str, Any]:
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        # A 4xx reply already tells its caller what was wrong.
        "loggers": {"django": {"handlers": [], "level": "ERROR"}},
    }

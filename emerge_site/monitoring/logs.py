"""Where the daemon's log goes. The settings import this, so it touches nothing on disk."""

from collections.abc import Sequence
from typing import Any

from emerge_site import environment
from emerge_site.home import Home
from journal.errors import InvalidInputError

_LEVELS = ("debug", "info", "warning", "error")
_OURS = (
    *("emerge_site", "cockpit", "mcp_endpoint", "plugin", "memory", "connectors", "pipelines"),
    *("runners", "policy", "journal"),
)
_OUTPUT = "emerge_site.monitoring.log_output"


def configuration(home: Home) -> dict[str, Any]:
    of_file = _one_of("EMERGE_LOG_LEVEL", _LEVELS, "info").upper()
    of_stderr = _one_of("EMERGE_LOG_STDERR_LEVEL", _LEVELS, "warning").upper()
    lowest = min(of_file, of_stderr, "WARNING", key=lambda level: _LEVELS.index(level.lower()))
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"()": f"{_OUTPUT}.TextFormatter"},
            "json": {"()": f"{_OUTPUT}.JsonOnFirstUse"},
        },
        "handlers": {
            "stderr": {
                "()": f"{_OUTPUT}.Stderr",
                "formatter": _one_of("EMERGE_LOG_FORMAT", ("text", "json"), "text"),
                "level": of_stderr,
            },
            "file": {
                "()": f"{_OUTPUT}.LogFile",
                "folder": home.path / "logs",
                "largest": environment.byte_count("EMERGE_LOG_MAX_BYTES", 10 * 2**20),
                "older_files": environment.count("EMERGE_LOG_KEEP_FILES", 5),
                "formatter": "json",
                "level": of_file,
            },
            "counts": {"()": f"{_OUTPUT}.Complaints", "level": "WARNING"},
        },
        # Libraries say too much below this, whole requests included.
        "root": {"handlers": ["stderr", "file", "counts"], "level": "WARNING"},
        "loggers": {
            **{package: {"level": lowest} for package in _OURS},
            # A 4xx reply already tells its caller what was wrong.
            "django": {"handlers": [], "level": "ERROR"},
        },
    }


def _one_of(name: str, allowed: Sequence[str], default: str) -> str:
    value = environment.text(name, default)
    if value.lower() not in allowed:
        raise InvalidInputError(f"{name} is {value!r}. Set it to one of {', '.join(allowed)}.")
    return value.lower()

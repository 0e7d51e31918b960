"""A log record as one line of JSON."""

import logging
from datetime import UTC, datetime
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from journal import cluster
from journal.redaction import redact_json

_LONGEST_TEXT = 16_000


class _Formatter(JsonFormatter):
    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        """Of a record's extras only `fields` is taken. Django's would show a request's query."""
        found = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.message or str(record.msg),
            **getattr(record, "fields", {}),
            "traceback": message_dict.get("exc_info"),
            "daemon": cluster.me(),
            "pid": record.process,
            "thread": record.threadName,
        }
        for name, value in redact_json(found).items():
            if value not in (None, "", {}):
                log_data[name] = _shortened(value) if isinstance(value, str) else value


def _shortened(text: str) -> str:
    """A traceback has its cause at the end."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} … {text[-half:]}"


formatter = _Formatter()

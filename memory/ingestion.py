"""Storing the new messages of the agents' logs. It happens only when a person asks."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from pydantic import BaseModel


class Unreadable(BaseModel):
    path: str
    cause: str


class Ingested(BaseModel):
    logs_found: int = 0
    logs_read: int = 0
    logs_unchanged: int = 0
    new_messages: int = 0
    broken_lines: int = 0
    long_lines: int = 0
    unreadable: list[Unreadable] = []
    finished_at: datetime | None = None


class Progress(BaseModel):
    running: bool = False
    done: int = 0
    total: int = 0
    last: Ingested | None = None


def ingest(
    *,
    home: Path | None = None,
    environment: Mapping[str, str] | None = None,
    again: bool = False,
    actor: str,
) -> Ingested:
    return Ingested()


def progress() -> Progress:
    return Progress()

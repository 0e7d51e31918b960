"""What discovery gives. All of its text is redacted."""

import datetime
from typing import Any

from pydantic import BaseModel


class Example(BaseModel):
    host: str
    session: str
    date: datetime.date
    args: dict[str, Any]
    # The calls, as they were made.
    calls: list[str]


class Routine(BaseModel):
    # Names its project and its form. More occurrences and other values do not change it.
    key: str
    # A proposal, unique among those of one run.
    signature: str
    description: str
    # Where its calls were made.
    folder: str
    # One line for each, with `{{ name }}` for a parameter.
    steps: list[str]
    # A JSON Schema.
    parameters: dict[str, Any]
    examples: list[Example]
    occurrences: int
    sessions: int
    hosts: list[str]
    last_seen: datetime.date
    # What a pipeline would have saved, over all occurrences.
    round_trips: int
    characters: int
    score: float
    writes: bool
    # What makes it look like a write.
    change: str
    # What a person should know before they adopt it.
    cautions: list[str]
    # The step pipeline, without its `intent_signature` and `description`.
    metadata: dict[str, Any]


class Discovered(BaseModel):
    # The best first.
    routines: list[Routine]
    calls: int
    sessions: int
    broken_lines: int
    long_lines: int
    # The cause, by path.
    unreadable: dict[str, str]

"""What an import did, and what it leaves for a person."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

_MOST_LINES = 5


class Tally(BaseModel):
    added: int = 0
    # By an earlier import.
    already_here: int = 0


class IntentTally(Tally):
    updated: int = 0
    # Those that have a record of their own here, which stays.
    kept: list[str] = []
    # Those that were stable, and are in canary for want of a pipeline.
    lowered: list[str] = []


class SessionLine(BaseModel):
    session: str
    runs: int
    # Blank while nobody knows it.
    project: str
    known_by: Literal["hash", "option", "earlier import", ""]


class PipelineLine(BaseModel):
    intent_signature: str
    # What 0.3 had.
    found: Literal["pipeline", "one_run_copy", "unusable", "missing"]
    # `none` where there is nothing to approve.
    state: Literal["pending", "active", "rejected", "retired", "failed", "none"] = "none"
    version: str = ""
    # The project whose runs it was crystallized from, if it was.
    project: str = ""
    # The session whose runs it was crystallized from, if its project is not known.
    session: str = ""
    reason: str = ""
    path: str = ""


class FileLine(BaseModel):
    connector: str
    name: str
    outcome: Literal["copied", "held", "set_aside", "left_out"]
    reason: str = ""


class Report(BaseModel):
    folder: str
    summary: str = ""
    intents: IntentTally = IntentTally()
    runs: Tally = Tally()
    spans: Tally = Tally()
    sessions: list[SessionLine] = []
    pipelines: list[PipelineLine] = []
    files: list[FileLine] = []
    # About thresholds and the runner map.
    settings: list[str] = []
    hub_command: str = ""
    # The folder that holds a copy of each file that was moved or replaced, if any was.
    backups: str = ""
    problems: list[str] = []

    def note_broken(self, path: Path, lines: Sequence[int]) -> None:
        if lines:
            shown = ", ".join(map(str, lines[:_MOST_LINES]))
            more = f" and {len(lines) - _MOST_LINES:,} more" if len(lines) > _MOST_LINES else ""
            which = f"line {shown} is" if len(lines) == 1 else f"lines {shown}{more} are"
            self.problems.append(f"In {path}, {which} cut short or damaged, and left out.")

    def note_unreadable(self, path: Path, error: OSError) -> None:
        self.problems.append(f"{path} cannot be read, and was left out: {error.strerror}.")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

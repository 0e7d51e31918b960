"""Intent signatures: `connector.mode.name`."""

import functools
import re
from dataclasses import dataclass
from enum import StrEnum

from journal.errors import InvalidInputError

LONGEST = 200
CONNECTOR = re.compile(r"[a-z][a-z0-9_-]*")
# A name becomes a path under the connector's folder, so no part of it may be empty or a dot.
_NAME = re.compile(r"[a-z][a-z0-9_-]*(?:\.[a-z0-9_-]+|/[a-z0-9][a-z0-9_-]*)*")


class Mode(StrEnum):
    READ = "read"
    WRITE = "write"
    WORKFLOW = "workflow"


@dataclass(frozen=True)
class Signature:
    connector: str
    mode: Mode
    name: str

    @classmethod
    @functools.lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "Signature":
        """Read a signature in any case, or say what is wrong with it."""
        parts = text.strip().lower().split(".", 2)
        if len(text) > LONGEST:
            problem = f"it is longer than {LONGEST} characters"
        elif len(parts) < 3:
            problem = "it needs three parts"
        elif not CONNECTOR.fullmatch(parts[0]):
            problem = "the connector must start with a letter and hold only a-z, 0-9, _ and -"
        elif parts[1] not in tuple(Mode):
            problem = f"the mode must be read, write or workflow, not {parts[1]!r}"
        elif not _NAME.fullmatch(parts[2]):
            problem = (
                "the name must start with a letter and hold only a-z, 0-9, _ and -, "
                "with a single . or / between its parts"
            )
        else:
            return cls(parts[0], Mode(parts[1]), parts[2])
        raise InvalidInputError(
            f"{text[:LONGEST]!r} is not an intent signature: {problem}. "
            "Write connector.mode.name, such as shop.read.sales."
        )

    def __str__(self) -> str:
        return f"{self.connector}.{self.mode}.{self.name}"

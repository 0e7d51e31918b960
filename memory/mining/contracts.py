"""What the agent hands in, and how it is told what to fix."""

import datetime
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from journal.errors import InvalidInputError
from memory.mining.segments import Coverage
from memory.models.profile import Domain, Register
from memory.profile import wording
from memory.profile.directives import LONGEST_QUOTE
from memory.profile.drafts import Quote

REPORT_BYTES, MOST_EVIDENCE, MOST_RULES = 8192, 12, 200
_MOST_PROBLEMS = 20

MinedKind = Literal["inferred", "explicit"]
Line = Annotated[str, AfterValidator(wording.tidy), Field(min_length=1)]


class _Exact(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Cited(_Exact):
    session_id: str
    date: datetime.date
    text: str = Field(max_length=LONGEST_QUOTE)


class Item(_Exact):
    evidence_id: str = Field(max_length=80)
    domain: Domain
    kind: MinedKind
    instruction: Line
    implication: Line
    quotes: list[Cited] = Field(min_length=1)
    contradictions: list[Cited] = []
    voice: Register | None = Field(None, alias="register")


class Report(_Exact):
    schema_version: Literal["2"]
    segment_hash: str
    coverage: Coverage
    domain_coverage: dict[Domain, Literal["evidence", "no-signal"]]
    evidence: list[Item] = Field(max_length=MOST_EVIDENCE)


class Evidence(BaseModel):
    """An item that has passed the gate, each of its quotes tied to its message."""

    evidence_id: str
    domain: Domain
    kind: MinedKind
    instruction: str
    implication: str
    voice: str
    quotes: list[Quote]
    contradictions: list[Quote]


class Claim(_Exact):
    """A rule, as the reduction gives it."""

    text: Line
    implication: Line
    kind: MinedKind
    evidence_ids: list[str] = Field(min_length=1)
    project: str = ""
    # These follow from the evidence. Where they are given, they must agree with it.
    domain: Domain | None = None
    voice: Register | None = Field(None, alias="register")
    confidence: Literal["low-frequency"] | None = None


class Claims(_Exact):
    rules: list[Claim] = Field(max_length=MOST_RULES)


def refuse_if_any(problems: Sequence[str], what: str) -> None:
    if problems:
        lines = [f"- {problem}" for problem in problems[:_MOST_PROBLEMS]]
        if more := len(problems) - len(lines):
            lines.append(f"- and {more} more")
        heading = f"The {what} was refused, and nothing was kept. Fix these and send it all again:"
        raise InvalidInputError("\n".join([heading, *lines]))

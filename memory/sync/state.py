"""The one document that travels. Everything in it is checked before any of it is used."""

import datetime
import functools
import lzma
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    Field,
    ValidationError,
    model_validator,
)

from journal.errors import ConflictError
from memory import marks
from memory.logs.typed import storable
from memory.models.profile import Domain, Kind, Origin, Register, Status
from memory.profile import wording
from memory.profile.generations import Content

FORMAT = 1
MOST_PACKED, MOST_UNPACKED = 16 * 2**20, 64 * 2**20
LONGEST_TEXT = 20_000
# Of a digest, in the trail.
SHORT = 16


@functools.lru_cache(maxsize=4096)
def flaw_in(text: str) -> str:
    return wording.flaw_in(text) or ("" if text == wording.tidy(text) else "is not one plain line")


def _line(text: str) -> str:
    if flaw := flaw_in(text):
        raise ValueError(f"a text {flaw}")
    return text


def _storable(text: str) -> str:
    if text != storable(text):
        raise ValueError("a text cannot be stored")
    return text


Line = Annotated[str, AfterValidator(_line)]
# Never given to an agent as a rule.
Text = Annotated[str, Field(max_length=LONGEST_TEXT), AfterValidator(_storable)]
RuleId = Annotated[str, Field(pattern=r"^r-[0-9a-f]{10}$")]
Mark = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Microseconds = Annotated[int, Field(ge=0, lt=10**17)]


class Verdict(BaseModel):
    """When a person last said each thing of a rule, on any machine."""

    approved: Microseconds = 0
    rejected: Microseconds = 0
    retired: Microseconds = 0
    # By a rollback, which takes back a retirement but no rejection.
    restored: Microseconds = 0

    @property
    def no(self) -> Status | None:
        if self.rejected and self.rejected >= self.approved:
            return Status.REJECTED
        if self.retired and self.retired >= max(self.approved, self.restored):
            return Status.RETIRED
        return None

    def __or__(self, other: "Verdict") -> "Verdict":
        return Verdict(**{name: max(at, getattr(other, name)) for name, at in self})


class CarriedQuote(BaseModel, from_attributes=True):
    mark: Mark
    host: Annotated[Text, Field(max_length=16)]
    session: Annotated[Text, Field(max_length=200)]
    date: datetime.date
    project: Text
    text: Text


class Worded(BaseModel, from_attributes=True):
    rule_id: RuleId
    text: Line
    implication: Line
    kind: Kind
    origin: Origin
    domain: Domain
    voice: str
    project: Text

    @model_validator(mode="after")
    def _can_be_served(self) -> Self:
        if not self.text or self.kind == Kind.RETIREMENT or self.voice not in ("", *Register):
            raise ValueError("a rule cannot be served")
        return self


class CarriedRule(Worded):
    """What a machine that lacks the rule needs. Generations say how it is worded now."""

    created_at: AwareDatetime
    wordings: list[Text]
    vetoed_marks: list[Mark]
    quotes: list[CarriedQuote]


class _Versioned(BaseModel):
    format: int = FORMAT


class State(_Versioned):
    # One more with each push.
    serial: int = Field(0, ge=0, lt=2**62)
    # When everything was last forgotten. Nothing older counts, except a no.
    erased_at: AwareDatetime | None = None
    # The digest of the generation to serve, and the heads so far, which end with it.
    head: str = ""
    trail: list[Annotated[str, Field(pattern=rf"^[0-9a-f]{{{SHORT}}}$")]] = []
    # The rules that the head leaves out for a no, even one that has been taken back since.
    heeded: list[RuleId] = []
    # Their contents, by digest.
    generations: dict[str, str] = {}
    rules: list[CarriedRule] = []
    # By a rule's id, and by the id that each of its wordings would have.
    verdicts: dict[RuleId, Verdict] = {}
    # How often a message was forgotten or taken back. An odd number means forgotten.
    forgotten: dict[Mark, int] = {}

    @model_validator(mode="after")
    def _holds_together(self) -> Self:
        if self.head and (self.head not in self.generations or self.head[:SHORT] not in self.trail):
            raise ValueError("the generation to serve is missing")
        for digest, text in self.generations.items():
            checked(digest, text)
        return self


def checked(digest: str, text: str) -> Content:
    """Raises ValueError unless this generation may travel."""
    if marks.digest_of(text) != digest:
        raise ValueError("a generation does not match its hash")
    content = Content.model_validate_json(text)
    _line(content.reason)
    for served in content.rules:
        Worded.model_validate(served)
        _line(served.weakness)
    return content


def pack(state: State) -> bytes:
    """Only what the other machines will accept."""
    text = state.model_dump_json().encode()
    # Generations repeat each other at a distance that zlib's window does not reach.
    packed = lzma.compress(text, preset=2)
    unpack(packed, "The profile here")
    return packed


def unpack(packed: bytes, what: str = "The profile on the remote") -> State:
    try:
        text = lzma.LZMADecompressor(memlimit=MOST_UNPACKED).decompress(packed, MOST_UNPACKED + 1)
        if len(packed) > MOST_PACKED or len(text) > MOST_UNPACKED:
            raise ConflictError(
                f"{what} is over the limit of {MOST_UNPACKED >> 20} MiB, or "
                f"{MOST_PACKED >> 20} MiB packed."
            )
        if (version := _Versioned.model_validate_json(text).format) > FORMAT:
            raise ConflictError(
                f"{what} has format {version}, and this Emerge knows {FORMAT}. Upgrade Emerge."
            )
        return State.model_validate_json(text)
    except lzma.LZMAError:
        raise ConflictError(f"{what} is refused: it cannot be unpacked.") from None
    except ValidationError as error:
        # Without the value, since errors reach the event log.
        why = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise ConflictError(f"{what} is refused: {why}.") from None

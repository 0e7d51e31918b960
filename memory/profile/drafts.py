"""A rule that is put forward, by mining, by what was typed or by an import, with its quotes."""

import datetime
from collections.abc import Iterable
from typing import Protocol

from pydantic import BaseModel, ConfigDict

from memory.models.profile import Domain, Kind


class Said(Protocol):
    """A quote, a receipt or a message."""

    @property
    def host(self) -> str: ...
    @property
    def session(self) -> str: ...
    @property
    def date(self) -> datetime.date: ...


class Quote(BaseModel):
    model_config = ConfigDict(frozen=True, from_attributes=True)

    mark: str
    host: str
    session: str
    date: datetime.date
    project: str
    text: str

    def overlaps(self, other: "Quote") -> bool:
        return self.mark == other.mark and (self.text in other.text or other.text in self.text)


class Draft(BaseModel):
    text: str
    implication: str = ""
    kind: Kind
    domain: Domain = Domain.WORK
    # Pydantic's base class has a `register` of its own.
    voice: str = ""
    project: str = ""
    quotes: list[Quote] = []
    # Why a person has to look at it.
    doubts: list[str] = []


def sessions_of(said: Iterable[Said]) -> set[tuple[str, str]]:
    return {(each.host, each.session) for each in said}


def strata_of(said: Iterable[Said]) -> set[str]:
    return {stratum_of(each.host, each.date) for each in said}


def stratum_of(host: str, date: datetime.date) -> str:
    return f"{host} {date.year}-Q{(date.month + 2) // 3}"

"""The pending versions and held files of a connector, and approving them."""

from typing import Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field

from cockpit.api.conventions import Body, Success, actor_of
from cockpit.people import person_of
from connectors import approvals, folders, held

router = Router(tags=["sharing"])


class WaitingEntry(BaseModel):
    key: str = Field(description="Stands for this exact text")
    kind: Literal["pipeline", "file"]
    name: str
    digest: str
    origin: str
    team_warning: str
    findings: list[str]

    @classmethod
    def of(cls, item: approvals.Item) -> "WaitingEntry":
        return cls(
            key=item.key,
            kind="pipeline" if item.version_id else "file",
            name=item.name,
            digest=item.digest[:12],
            origin=item.origin,
            team_warning=item.team_warning,
            findings=list(item.findings),
        )


class Waiting(Success):
    connector: str
    waiting: list[WaitingEntry]
    findings: list[approvals.Finding] = Field(description="Each warning and finding, once")
    stamp: str = Field(description="Changes whenever the list does")


class HeldFile(WaitingEntry, Success):
    text: str | None = Field(description="Null unless it is UTF-8 text of at most 1 MiB")
    replaces: bool
    size: int


class Shown(Body):
    keys: list[str]


class Verdict(Body):
    key: str
    decision: Literal["approve", "reject"]


class Approved(approvals.Outcome, Success):
    pass


class Judged(WaitingEntry, Success):
    pass


@router.get("/connectors/{connector}/waiting", response=Waiting)
def list_waiting(request: HttpRequest, connector: str) -> Waiting:
    """Its held files and pending versions."""
    connector = folders.existing(connector)
    items = approvals.waiting(connector)
    return Waiting(
        connector=connector,
        waiting=[WaitingEntry.of(item) for item in items],
        findings=approvals.findings_about(items),
        stamp=approvals.stamp_of(items),
    )


@router.get("/connectors/{connector}/held", response=HeldFile)
def held_file(request: HttpRequest, connector: str, file: str) -> HeldFile:
    """One held file, with its text."""
    found = held.named(folders.existing(connector), file)
    item = approvals.Item(found.connector, found.name, found.digest)
    texts = approvals.texts_of(item, exact=person_of(request).may_change)
    entry = dict(WaitingEntry.of(item))
    return HeldFile(**entry, text=texts.new, replaces=texts.replaces, size=texts.size)


@router.post("/connectors/{connector}/approve", response=Approved)
def approve_shown(request: HttpRequest, connector: str, given: Shown) -> Approved:
    """Approve those with these keys that still wait, and nothing else."""
    connector, actor = folders.existing(connector), actor_of(request)
    outcome = approvals.approve_all(connector, given.keys, actor=actor)
    return Approved(**dict(outcome), ok=not outcome.problems)


@router.post("/connectors/{connector}/decide", response=Judged)
def decide_one(request: HttpRequest, connector: str, given: Verdict) -> Judged:
    """Approve or reject one. If it has changed since, a 409 says so."""
    connector, approve = folders.existing(connector), given.decision == "approve"
    item = approvals.decide(connector, given.key, approve=approve, actor=actor_of(request))
    return Judged(**dict(WaitingEntry.of(item)))

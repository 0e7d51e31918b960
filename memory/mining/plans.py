"""The plan: which segments a model has to read, what that costs, and a person's yes to it."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from itertools import chain, zip_longest

from django.db import transaction
from pydantic import BaseModel

from journal import events
from journal.errors import ConflictError
from memory import marks
from memory.mining import applying, segments
from memory.mining.applying import Applied
from memory.mining.segments import Packed
from memory.models.messages import Message
from memory.models.mining import Approval, Reduction, Segment
from memory.models.profile import Profile
from memory.profile.drafts import stratum_of

PREVIEW_SEGMENTS, PREVIEW_TOKENS = 8, 160_000
# A report is at most 8,192 bytes. A model writes it, and the reduction reads it.
_REPORT_TOKENS = 2048


class Mode(StrEnum):
    FULL = "full"
    PREVIEW = "preview"


class SegmentEntry(BaseModel):
    segment_hash: str
    host: str
    first_date: datetime.date
    last_date: datetime.date
    tokens: int
    reported: bool


class Plan(BaseModel):
    # It names the mode and the segments, so it stays the same while the work goes on.
    plan_hash: str
    mode: Mode
    approved: bool
    # The cost: passes of a model over a segment, and over the reports.
    workers: int
    reductions: int
    # What they read, at four bytes to a token. The reports are taken at their largest.
    tokens: int
    segments: list[SegmentEntry]

    @property
    def needs_a_yes(self) -> bool:
        return bool(self.reductions) and not self.approved

    @property
    def cost(self) -> str:
        if not self.reductions:
            return "no model work"
        reading = f"{self.workers} segment{'' if self.workers == 1 else 's'} and a reduction"
        return f"{reading}, about {self.tokens:,} tokens to read"


class Approved(BaseModel):
    plan: Plan
    # Set where everything was cached, so that the work is done already.
    applied: Applied | None = None


def both() -> dict[Mode, Plan]:
    return _plans(segments.pack_the_rest())


def named(plan_hash: str, among: dict[Mode, Plan] | None = None) -> Plan:
    plan = next((p for p in (among or both()).values() if p.plan_hash == plan_hash.strip()), None)
    if plan is None:
        raise ConflictError(
            f"{plan_hash[:70]!r} is not the hash of a plan for the history as it is now. "
            "Get the plan again, and approve that."
        )
    if not plan.segments:
        raise ConflictError("There are no messages to mine. Run `emerge logs ingest` first.")
    return plan


@transaction.atomic
def approve(plan_hash: str, *, actor: str) -> Approved:
    Profile.locked()
    packed = segments.pack_the_rest()
    plan = named(plan_hash, _plans(packed))
    # Those that a preview leaves out too, or the next plan would pack them another way.
    for each in packed:
        each.segment.save()
        Message.objects.filter(pk__in=[m.pk for m in each.messages]).update(segment=each.segment)
    chosen = Segment.objects.filter(digest__in=[entry.segment_hash for entry in plan.segments])
    if not plan.approved:
        Approval.objects.all().delete()
        Approval.objects.create(digest=plan.plan_hash, mode=plan.mode).segments.set(chosen)
        cost = plan.model_dump(mode="json", include={"mode", "workers", "reductions", "tokens"})
        events.record("plan_approved", subject=plan.plan_hash, actor=actor, **cost)
    cached = Reduction.objects.filter(digest=plan.plan_hash).first()
    plan.approved = cached is None
    return Approved(plan=plan, applied=applying.finish(cached, actor=actor) if cached else None)


@transaction.atomic
def discard(*, reports: bool, actor: str) -> None:
    """Drop the cached reductions, and perhaps the reports, so that a model does them again."""
    Profile.locked()
    Reduction.objects.all().delete()
    Approval.objects.all().delete()
    if reports:
        Segment.objects.update(evidence=None)
    events.record("mining_discarded", actor=actor, what="reports" if reports else "reductions")


def under_way() -> Approval:
    if approval := Approval.objects.filter(finished_at=None).first():
        return approval
    raise ConflictError(
        "No plan is approved, or it is finished. Get the plan, show the user its cost, and have "
        "them approve its hash."
    )


def progress() -> Plan | None:
    """The approved plan that is not finished, even if more messages have come since."""
    approval = Approval.objects.filter(finished_at=None).first()
    return _plan(Mode(approval.mode), list(approval.segments.all())) if approval else None


def _plans(packed: Sequence[Packed]) -> dict[Mode, Plan]:
    every = [*Segment.objects.all(), *(each.segment for each in packed)]
    return {Mode.FULL: _plan(Mode.FULL, every), Mode.PREVIEW: _plan(Mode.PREVIEW, _sample(every))}


def _plan(mode: Mode, chosen: Sequence[Segment]) -> Plan:
    digests = sorted(segment.digest for segment in chosen)
    plan_hash = marks.digest_of(" ".join([mode, *digests]))[:16]
    unread = [segment for segment in chosen if segment.evidence is None]
    reductions = int(bool(chosen) and not Reduction.objects.filter(digest=plan_hash).exists())
    return Plan(
        plan_hash=plan_hash,
        mode=mode,
        approved=Approval.objects.filter(digest=plan_hash, finished_at=None).exists(),
        workers=len(unread),
        reductions=reductions,
        tokens=sum(each.tokens for each in unread) + reductions * _REPORT_TOKENS * len(chosen),
        segments=[
            SegmentEntry(
                segment_hash=segment.digest,
                host=segment.host,
                first_date=segment.first_date,
                last_date=segment.last_date,
                tokens=segment.tokens,
                reported=segment.evidence is not None,
            )
            for segment in sorted(chosen, key=lambda s: (s.first_date, s.digest))
        ],
    )


def _sample(every: Sequence[Segment]) -> list[Segment]:
    """The strata take turns, each with its newest segment first."""
    strata = defaultdict(list)
    for segment in sorted(every, key=lambda s: (s.last_date, s.digest), reverse=True):
        strata[stratum_of(segment.host, segment.last_date)].append(segment)
    chosen, room = [], PREVIEW_TOKENS
    for segment in filter(None, chain(*zip_longest(*strata.values()))):
        if (room := room - segment.tokens) >= 0:
            chosen.append(segment)
    return chosen[:PREVIEW_SEGMENTS]

"""A worker's part: reading one segment, and handing in its report."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.template.loader import render_to_string
from pydantic import BaseModel, ValidationError

from journal import events
from journal.errors import InvalidInputError, NotFoundError
from memory.mining import contracts, plans, segments
from memory.mining.contracts import Cited, Evidence, Item, Report
from memory.mining.quotes import NoQuoteError, quote_of
from memory.mining.segments import Coverage
from memory.models.mining import Segment
from memory.models.profile import Domain, Profile, Register
from memory.profile import wording
from memory.profile.drafts import Quote

_SHORTEST_NAME = 8


class SegmentPage(BaseModel):
    segment_hash: str
    page: int
    pages: int
    text: str
    # With the first page. The report repeats the coverage.
    coverage: Coverage | None = None
    instructions: str = ""


class Reported(BaseModel):
    segment_hash: str
    evidence: int
    # It had a report already, which stands.
    cached: bool
    segments_left: int


def read(segment_hash: str, page: int = 1) -> SegmentPage:
    segment = _approved(segment_hash)
    messages = list(segment.messages.all())
    pages = segments.pages_of(segment, messages)
    if not 1 <= page <= len(pages):
        raise InvalidInputError(f"The segment has the pages 1 to {len(pages)}.")
    reply = SegmentPage(
        segment_hash=segment.digest, page=page, pages=len(pages), text=pages[page - 1]
    )
    if page == 1:
        reply.coverage = segments.coverage_of(segment, messages)
        reply.instructions = render_to_string("memory/report.txt", {"short": str(segment)})
    return reply


@transaction.atomic
def hand_in(given: Mapping[str, Any], *, actor: str) -> Reported:
    Profile.locked()
    try:
        report = Report.model_validate(given)
    except ValidationError as error:
        raise InvalidInputError.about("The report was refused", error) from None
    segment = _approved(report.segment_hash)
    if not (cached := segment.evidence is not None):
        size = len(
            json.dumps(given, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
        )
        segment.evidence = [each.model_dump(mode="json") for each in _gate(report, size, segment)]
        segment.save(update_fields=["evidence"])
        count = len(report.evidence)
        events.record("segment_reported", subject=str(segment), actor=actor, evidence=count)
    return Reported(
        segment_hash=segment.digest,
        evidence=len(segment.evidence or []),
        cached=cached,
        segments_left=plans.under_way().segments.filter(evidence__isnull=True).count(),
    )


def _approved(name: str) -> Segment:
    for segment in plans.under_way().segments.all():
        if len(name) >= _SHORTEST_NAME and segment.digest.startswith(name):
            return segment
    raise NotFoundError(f"The approved plan has no segment {name[:70]!r}.")


def _gate(report: Report, size: int, segment: Segment) -> list[Evidence]:
    messages = list(segment.messages.order_by("pk"))
    problems = list(_problems_of_the_whole(report, segments.coverage_of(segment, messages)))

    def checked(where: str, cited: Sequence[Cited]) -> list[Quote]:
        quotes = []
        for index, each in enumerate(cited):
            try:
                quotes.append(quote_of(each, messages))
            except NoQuoteError as error:
                problems.append(f"{where}.{index} ({each.text[:40]!r}): {error}")
        return list(dict.fromkeys(quotes))

    evidence: list[Evidence] = []
    for index, item in enumerate(report.evidence):
        where = f"evidence.{index}"
        problems += [f"{where}.{problem}" for problem in _problems_of(item, segment, evidence)]
        found = Evidence(
            **item.model_dump(exclude={"voice", "quotes", "contradictions"}),
            voice=(item.voice or Register.SHARED) if item.domain == Domain.WRITE else "",
            quotes=checked(f"{where}.quotes", item.quotes),
            contradictions=checked(f"{where}.contradictions", item.contradictions),
        )
        evidence.append(found)
    # A segment of many short sessions would otherwise have no room left for its evidence.
    size -= len(json.dumps(report.coverage.session_ids, separators=(",", ":")))
    if size > contracts.REPORT_BYTES:
        problems.append(
            f"It is {size:,} bytes without its session_ids, and the limit is "
            f"{contracts.REPORT_BYTES:,}. Drop the weakest evidence, or shorten quotes."
        )
    contracts.refuse_if_any(problems, "report")
    return evidence


def _problems_of_the_whole(report: Report, coverage: Coverage) -> Iterator[str]:
    report.coverage.session_ids.sort()
    for name, wanted in coverage.model_dump(mode="json").items():
        if getattr(report.coverage, name) != getattr(coverage, name):
            yield f"coverage.{name}: it must be {json.dumps(wanted)}."
    for domain in Domain:
        has_some = any(item.domain == domain for item in report.evidence)
        if report.domain_coverage.get(domain) != (
            wanted := "evidence" if has_some else "no-signal"
        ):
            yield f'domain_coverage.{domain}: it must be "{wanted}", to agree with the evidence.'


def _problems_of(item: Item, segment: Segment, earlier: Sequence[Evidence]) -> Iterator[str]:
    if not re.fullmatch(rf"ev-{segment}-[a-z0-9]+(?:-[a-z0-9]+)*", item.evidence_id):
        yield f"evidence_id: it must be ev-{segment}- and a slug, such as ev-{segment}-tests-first."
    if any(each.evidence_id == item.evidence_id for each in earlier):
        yield f"evidence_id: {item.evidence_id} is used twice."
    if item.voice and item.domain != Domain.WRITE:
        yield "register: only the domain write has one."
    for name in ("instruction", "implication"):
        if flaw := wording.flaw_in(getattr(item, name)):
            yield f"{name}: it {flaw}."

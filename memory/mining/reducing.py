"""The reducer's part: reading the evidence of every report, and handing in the rules."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from django.db import transaction
from django.template.loader import render_to_string
from pydantic import BaseModel, ValidationError

from journal.errors import ConflictError, InvalidInputError
from memory import marks
from memory.mining import applying, plans, rule_gate
from memory.mining.applying import Applied
from memory.mining.contracts import Claims, Evidence
from memory.mining.segments import PAGE_BYTES
from memory.models.messages import Message
from memory.models.mining import Approval, Reduction
from memory.models.profile import Kind, Origin, Profile, Rule, Status
from memory.profile.drafts import sessions_of, strata_of, stratum_of

_MOST_NAMED = 10


class EvidencePage(BaseModel):
    page: int
    pages: int
    text: str
    # With the first page.
    instructions: str = ""


def read(page: int = 1) -> EvidencePage:
    approval = plans.under_way()
    pages, size = [[f"{marks.SEGMENT_HEADING}s, reported"]], 0
    for line in (*_present_rules(), *map(_line_of, _evidence_of(approval).values())):
        if (size := size + len(line.encode())) > PAGE_BYTES:
            pages.append(pages[0][:1])
            size = len(line.encode())
        pages[-1].append(line)
    if not 1 <= page <= len(pages):
        raise InvalidInputError(f"The evidence has the pages 1 to {len(pages)}.")
    reply = EvidencePage(page=page, pages=len(pages), text="\n".join(pages[page - 1]))
    if page == 1:
        facts = {"full": approval.mode == plans.Mode.FULL, "one_stratum": _is_waived(approval)}
        reply.instructions = render_to_string("memory/reduction.txt", facts)
    return reply


@transaction.atomic
def hand_in(rules: Sequence[Mapping[str, Any]], *, actor: str) -> Applied:
    Profile.locked()
    approval = plans.under_way()
    evidence = _evidence_of(approval)
    try:
        claims = Claims.model_validate({"rules": rules}).rules
    except ValidationError as error:
        raise InvalidInputError.about("The reduction was refused", error) from None
    drafts = rule_gate.drafts_of(claims, evidence, one_stratum=_is_waived(approval))
    # The plan's hash names the reports too, since a segment keeps its first.
    reduction = Reduction.objects.create(
        digest=approval.digest, rules=[draft.model_dump(mode="json") for draft in drafts]
    )
    reduction.segments.set(approval.segments.all())
    return applying.finish(reduction, actor=actor)


def _evidence_of(approval: Approval) -> dict[str, Evidence]:
    segments = approval.segments.order_by("first_date", "digest")
    if unread := [str(segment) for segment in segments if segment.evidence is None]:
        raise ConflictError(
            f"Each segment needs its report first. Still without one ({len(unread)}): "
            f"{', '.join(unread[:_MOST_NAMED])}."
        )
    items = (Evidence.model_validate(item) for each in segments for item in each.evidence or ())
    return {item.evidence_id: item for item in items}


def _is_waived(approval: Approval) -> bool:
    days = (
        Message.objects.filter(segment__approvals=approval).values_list("host", "date").distinct()
    )
    return approval.mode == plans.Mode.PREVIEW and len({stratum_of(*day) for day in days}) == 1


def _present_rules() -> Iterator[str]:
    shown = Rule.objects.active() | Rule.objects.filter(pk__in=Rule.objects.vetoed())
    for rule in shown.exclude(kind=Kind.RETIREMENT).order_by("status", "pk"):
        if rule.status != Status.ACTIVE:
            yield _line("turned down", {"text": rule.text})
        elif rule.decided_at or rule.origin != Origin.MINED:
            yield _line("settled rule", {"text": rule.text})
        else:
            facts = {"text": rule.text, "implication": rule.implication, "project": rule.project}
            yield _line("present rule", facts)


def _line_of(item: Evidence) -> str:
    facts = item.model_dump(exclude={"quotes", "contradictions", "voice"}) | {
        "register": item.voice,
        "sessions": sorted({session[-8:] for _, session in sessions_of(item.quotes)}),
        "strata": sorted(strata_of(item.quotes)),
        "projects": sorted({quote.project or "none" for quote in item.quotes}),
        "quote": item.quotes[0].text,
        "contradicted": bool(item.contradictions),
    }
    return _line("evidence", facts)


def _line(label: str, facts: Mapping[str, Any]) -> str:
    return f"{label}: {json.dumps({k: v for k, v in facts.items() if v}, ensure_ascii=False)}"

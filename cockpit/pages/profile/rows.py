"""A rule as a page shows it."""

from dataclasses import dataclass

from django.core.paginator import Paginator
from django.http import HttpRequest

from cockpit.pages.frame import Context
from memory import marks
from memory.models.profile import Kind, Origin, Register, RuleQuerySet, Status
from memory.profile import reports
from memory.profile.drafts import Quote
from memory.profile.risks import PolicyClass

_PAGE_SIZE, _FIRST_QUOTES = 20, 3
# Each with the class that colours it.
_STANDINGS = {
    "active": ("good", "Served"),
    "pending": ("warn", "Waits for review"),
    "retired": ("", "Retired"),
    "lapsed": ("", "Lapsed"),
    "rejected": ("bad", "Rejected"),
    "carried_out": ("", "Carried out"),
    PolicyClass.SAFE: ("good", "Safe"),
    PolicyClass.REVIEW: ("warn", "Up to you"),
    PolicyClass.REJECT: ("bad", "Unsafe as it is"),
}
_ORIGINS: dict[str, str] = {
    Origin.MINED: "Mined",
    Origin.TYPED: "Typed by you",
    Origin.IMPORTED: "Imported",
}


@dataclass(frozen=True)
class Row:
    rule: reports.RuleEntry

    @property
    def is_retirement(self) -> bool:
        return self.rule.kind == Kind.RETIREMENT

    @property
    def standing(self) -> str:
        if self.rule.status != Status.RETIRED:
            return self.rule.status
        if not self.rule.decided_at:
            return "lapsed"
        return "carried_out" if self.is_retirement else "retired"

    @property
    def badge(self) -> tuple[str, str]:
        return _STANDINGS[self.rule.review.policy_class if self.rule.review else self.standing]

    @property
    def section(self) -> str:
        voice = "any register" if self.rule.voice == Register.SHARED else self.rule.voice
        return " · ".join(filter(None, [self.rule.domain.label, voice]))

    @property
    def origin(self) -> str:
        return _ORIGINS[self.rule.origin]

    @property
    def first_quotes(self) -> list[Quote]:
        return self.rule.quotes[::-1][:_FIRST_QUOTES]

    @property
    def can_be_approved(self) -> bool:
        if self.rule.review:
            return self.rule.review.policy_class != PolicyClass.REJECT
        approved = self.rule.status == Status.ACTIVE and self.rule.decided_at
        return not (approved or self.is_retirement)

    @property
    def can_be_edited(self) -> bool:
        return self.rule.status in (Status.ACTIVE, Status.PENDING) and not self.is_retirement

    @property
    def can_be_rejected(self) -> bool:
        return self.standing not in ("rejected", "carried_out")

    @property
    def stamp(self) -> str:
        """Stands for what a yes to it would mean."""
        meaning = {"text", "implication", "domain", "voice", "project", "replaces"}
        return marks.digest_of(self.rule.model_dump_json(include=meaning))[:12]


def page_of(rules: RuleQuerySet, request: HttpRequest) -> Context:
    page = Paginator(rules, _PAGE_SIZE).get_page(request.GET.get("page"))
    some = rules[max(page.start_index() - 1, 0) : page.end_index()]
    return {"page": page, "rows": [Row(entry) for entry in reports.entries(some)]}

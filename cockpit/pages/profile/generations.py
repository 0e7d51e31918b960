"""The generations, what each changed, and rolling back."""

from dataclasses import dataclass

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils.text import Truncator

from cockpit import paging
from cockpit.api.conventions import actor_of
from cockpit.hidden_text import visible
from cockpit.pages.frame import Context, change, done, screen
from cockpit.pages.profile import sync, tabs
from cockpit.pages.profile.differences import Difference, differences, summary_of
from journal.errors import ConflictError
from memory.models.profile import Generation, Profile, Rule, Status
from memory.profile import generations, reports, restoring

_PAGE_SIZE, _CHANGES_A_PAGE, _MOST_NAMED = 10, 40, 5


class Filters(forms.Form):
    before = forms.IntegerField(required=False, min_value=1, max_value=paging.LARGEST_ID)


@dataclass(frozen=True)
class Row:
    entry: reports.GenerationEntry
    changes: list[Difference]

    @property
    def summary(self) -> str:
        return summary_of(self.changes)


@screen("cockpit/profile/generations.html")
def show(request: HttpRequest) -> Context:
    before = tabs.wanted_by(Filters(request.GET))["before"]
    found = paging.newest_first(Generation.objects.all(), before=before, limit=_PAGE_SIZE)
    frame = tabs.frame("generations")
    return {
        **frame,
        "rows": [Row(entry, differences(entry.changes)) for entry in reports.history(found.rows)],
        "older": found.older,
        "sides": sync.sides_of(frame["sync"]),
    }


@screen("cockpit/profile/generation.html")
def show_one(request: HttpRequest, name: str) -> Context:
    (entry,) = reports.history([generations.named(name)])
    row = Row(entry, differences(entry.changes))
    page = Paginator(row.changes, _CHANGES_A_PAGE).get_page(request.GET.get("page"))
    return {**tabs.frame("generations"), "row": row, "entry": entry, "page": page}


@change
def roll_back(request: HttpRequest) -> HttpResponse:
    name, before = request.POST.get("generation", ""), Profile.read().current
    if not (name or reports.problem_with(before)):
        raise ConflictError("The profile is served again already, so nothing was rolled back.")
    kept_out = restoring.roll_back(name, actor=actor_of(request))
    said = f"Rolled back to {name or 'the last intact generation'}."
    if Profile.read().current == before:
        said = "Nothing that is served has changed."
    return done(f"{said} Kept out: {_named(kept_out)}." if kept_out else said)


def _named(rule_ids: list[str]) -> str:
    rules = Rule.objects.in_bulk(rule_ids[:_MOST_NAMED], field_name="rule_id")
    names = [_why_not(rules.get(each), each) for each in rule_ids[:_MOST_NAMED]]
    if more := len(rule_ids) - len(names):
        names.append(f"and {more:,} more")
    return "; ".join(names)


def _why_not(rule: Rule | None, rule_id: str) -> str:
    if rule is None:
        return f"{rule_id} (forgotten)"
    causes: dict[str, str] = {Status.REJECTED: "rejected", Status.PENDING: "waits for review"}
    cause = causes.get(rule.status, "it was worded like a rule that you turned down")
    return f"“{visible(Truncator(rule.text).chars(60))}” ({cause})"


urlpatterns = [
    path("profile/generations", show),
    path("profile/generations/<str:name>", show_one),
    path("profile/rollback", roll_back),
]

"""What operators did, the patterns in it, and what Emerge did in turn."""

from dataclasses import dataclass
from typing import Any, TypeVar

from django import forms
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit import live, paging
from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, screen
from connectors import decisions, monitors
from journal.errors import InvalidInputError
from runners.models.operators import OperatorEvent, Pattern, PatternState
from runners.operators import patterns

M = TypeVar("M", bound=Model)

_PAGE_SIZE = 20


class Filters(forms.Form):
    profile = forms.CharField(required=False, max_length=64)
    state = forms.ChoiceField(required=False, choices=PatternState.choices)
    before = forms.IntegerField(required=False, min_value=1, max_value=paging.LARGEST_ID)


@dataclass(frozen=True)
class Listing:
    profile: str
    state: str
    before: int | None

    @classmethod
    def of(cls, request: HttpRequest) -> "Listing":
        filters = Filters(request.GET)
        if not filters.is_valid():
            wrong = next(iter(filters.errors))
            raise InvalidInputError(f"The address has a {wrong} that is not valid.")
        return cls(**filters.cleaned_data)

    def page_of(self, rows: QuerySet[M]) -> dict[str, Any]:
        activity = live.activity_stamp()
        found = paging.newest_first(rows, before=self.before, limit=_PAGE_SIZE)
        return {"listing": self, "activity": activity, "rows": found.rows, "older": found.older}


@screen("cockpit/monitors/patterns.html")
def list_patterns(request: HttpRequest) -> Context:
    listing = Listing.of(request)
    state = PatternState(listing.state) if listing.state else None
    page = listing.page_of(monitors.find_patterns(state=state, profile=listing.profile))
    return page | {"patterns": monitors.entries_of(page["rows"])}


@screen("cockpit/monitors/events.html")
def list_events(request: HttpRequest) -> Context:
    listing, found = Listing.of(request), OperatorEvent.objects.all()
    if listing.profile:
        found = found.filter(profile=monitors.stored_profile(listing.profile))
    page = listing.page_of(found)
    return page | {"events": [monitors.EventEntry.of(event) for event in page["rows"]]}


@screen("cockpit/monitors/reactions.html")
def list_reactions(request: HttpRequest) -> Context:
    listing = Listing.of(request)
    return listing.page_of(monitors.find_reactions(profile=listing.profile))


@screen("cockpit/monitors/pattern_page.html")
def pattern(request: HttpRequest, pattern_id: int) -> Context:
    activity, found = live.activity_stamp(), decisions.pattern_numbered(pattern_id)
    return {
        "activity": activity,
        "pattern": monitors.entries_of([found])[0],
        "evidence": patterns.evidence_of(found),
        "whole": Pattern.objects.filter(parts=found).first(),
    }


@change
def accept(request: HttpRequest, pattern_id: int) -> HttpResponse:
    signature = request.POST.get("intent_signature", "").strip()
    if not signature:
        raise InvalidInputError("Name the intent, such as shop.write.refund.")
    accepted = decisions.accept(pattern_id, intent_signature=signature, actor=actor_of(request))
    return done(f"The agent is asked to write a pipeline for {accepted.intent_signature}.")


@change
def dismiss(request: HttpRequest, pattern_id: int) -> HttpResponse:
    decisions.dismiss(pattern_id, actor=actor_of(request))
    return done("Dismissed. It stays under Patterns, where it can be reopened.")


@change
def reopen(request: HttpRequest, pattern_id: int) -> HttpResponse:
    decisions.reopen(pattern_id, actor=actor_of(request))
    return done("Reopened.")


urlpatterns = [
    path("monitors/events", list_events, name="operator_events"),
    path("monitors/reactions", list_reactions, name="reactions"),
    path("monitors/patterns", list_patterns, name="patterns"),
    path("monitors/patterns/<int:pattern_id>", pattern, name="pattern"),
    path("monitors/patterns/<int:pattern_id>/accept", accept, name="accept_pattern"),
    path("monitors/patterns/<int:pattern_id>/dismiss", dismiss, name="dismiss_pattern"),
    path("monitors/patterns/<int:pattern_id>/reopen", reopen, name="reopen_pattern"),
]

"""The Audit screen."""

from typing import Any

from django import forms
from django.http import HttpRequest
from django.urls import path

from cockpit import audit, event_words, paging
from cockpit.pages.frame import Context, screen

_PAGE_SIZE = 40


class Filters(forms.Form):
    actor = forms.CharField(
        label="Who", required=False, widget=forms.TextInput({"placeholder": "Anyone"})
    )
    kind = forms.CharField(label="What", required=False, widget=forms.Select)
    subject = forms.CharField(
        label="About",
        required=False,
        widget=forms.TextInput({"placeholder": "Intent or user"}),
    )
    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))
    calls = forms.BooleanField(label="Include every call", required=False)
    before = forms.IntegerField(
        label="Page", required=False, min_value=1, max_value=paging.LARGEST_ID
    )

    def __init__(self, data: Any) -> None:
        super().__init__(data)
        choices: list[Any] = [("", "Anything"), *event_words.choices()]
        if (kind := data.get("kind")) and kind not in event_words.KINDS:
            choices.append((kind, kind))
        self.fields["kind"].widget.choices = choices

    def clean_actor(self) -> str:
        return event_words.actor_called(self.cleaned_data["actor"])

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and until < since:
            self.add_error("until", "This day is before the first.")


@screen("cockpit/audit.html")
def show(request: HttpRequest) -> Context:
    filters = Filters(request.GET)
    if not filters.is_valid():
        return {"filters": filters, "filtered": True}
    wanted = dict(filters.cleaned_data)
    before = wanted.pop("before")
    found = audit.find(audit.Search(**wanted), before=before, limit=_PAGE_SIZE)
    return {
        "filters": filters,
        "filtered": any(filters.cleaned_data.values()),
        "entries": [(event, event_words.Telling.of(event)) for event in found.rows],
        "older": found.older,
    }


urlpatterns = [path("audit", show)]

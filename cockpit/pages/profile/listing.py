"""The rules, by domain."""

from django import forms
from django.db.models import Case, F, Q, When
from django.http import HttpRequest
from django.urls import path

from cockpit.pages.frame import Context, screen
from cockpit.pages.profile import rows, tabs
from memory.models.profile import Domain, Kind, Register, Rule, Status
from memory.profile import reports

_SHOWN = {
    "": ("Served", Q(status=Status.ACTIVE)),
    "unapproved": ("Served, not yet approved", Q(status=Status.ACTIVE, decided_at=None)),
    "retired": ("Retired", Q(status=Status.RETIRED, decided_at__isnull=False)),
    "lapsed": ("Lapsed", Q(status=Status.RETIRED, decided_at=None)),
    "rejected": ("Rejected", Q(status=Status.REJECTED)),
    "all": ("Any status", Q()),
}


class Filters(forms.Form):
    q = forms.CharField(
        label="Search the rules",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Search the rules"}),
    )
    domain = forms.ChoiceField(required=False, choices=[("", "Any domain"), *Domain.choices])
    show = forms.ChoiceField(
        label="Status",
        required=False,
        choices=[(name, label) for name, (label, _) in _SHOWN.items()],
    )


@screen("cockpit/profile/rules.html")
def show(request: HttpRequest) -> Context:
    filters = Filters(request.GET)
    wanted = tabs.wanted_by(filters)
    found = reports.chosen(domain=wanted["domain"]).exclude(kind=Kind.RETIREMENT)
    found = found.filter(_SHOWN[wanted["show"]][1])
    for word in wanted["q"].split():
        found = found.filter(
            Q(text__icontains=word) | Q(implication__icontains=word) | Q(rule_id=word)
        )
    sections = _in_order("domain", Domain.values), _in_order("register", Register.values)
    return {
        **tabs.frame("rules"),
        **rows.page_of(found.order_by(*sections, F("said").desc(), "-pk"), request),
        "filters": filters,
        "filtered": any(wanted.values()),
        "has_rules": Rule.objects.exists(),
    }


def _in_order(field: str, values: list[str]) -> Case:
    return Case(*(When(Q((field, value)), then=rank) for rank, value in enumerate(values)))


urlpatterns = [path("profile", show)]

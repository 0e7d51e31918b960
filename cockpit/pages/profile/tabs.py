"""What the profile's tabs share."""

from typing import Any

from django import forms

from cockpit.pages.frame import Context
from journal.errors import InvalidInputError
from memory.models.profile import Profile, Rule
from memory.profile import reports
from memory.sync import reports as sync_reports

_TABS = [
    ("rules", "/profile", "Rules"),
    ("served", "/profile/served", "Served text"),
    ("review", "/profile/review", "Review"),
    ("generations", "/profile/generations", "Generations"),
    ("mining", "/profile/mining", "Mining"),
]


def frame(tab: str) -> Context:
    profile = Profile.read()
    return {
        "tabs": _TABS,
        "tab": tab,
        "profile": profile,
        "altered": reports.problem_with(profile.current),
        "waiting": Rule.objects.pending().count(),
        "sync": sync_reports.status(),
    }


def wanted_by(filters: forms.Form) -> dict[str, Any]:
    if not filters.is_valid():
        name = next(iter(filters.errors))
        raise InvalidInputError(f"The profile has nothing for that “{name}” in the address.")
    return filters.cleaned_data

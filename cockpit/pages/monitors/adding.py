"""Adding a runner. A code is shown once, so only its id goes into the address."""

import re
from http import HTTPStatus

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django.utils import timezone

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, fragment, screen
from cockpit.runner_routes.installing import asked_at
from journal.errors import InvalidInputError
from runners import enrolment, installers, reach
from runners.models.enrolments import Enrolment

# A page that hears of nothing draws itself again within this time.
_AGE_S = 35


class NewRunner(forms.Form):
    profile = forms.CharField(
        label="Profile (optional)",
        required=False,
        help_text="What the agent calls it. Left blank, it is the machine's host name.",
    )
    tags = forms.CharField(
        label="Capability tags (optional)",
        required=False,
        help_text="What a pipeline can require of it, such as: gpu, excel",
    )


@screen("cockpit/monitors/add.html")
def add(request: HttpRequest) -> Context:
    page = {"form": NewRunner(), "reach": reach.of(asked_at(request))}
    if not (number := request.GET.get("enrolment", "")):
        return page
    if not re.fullmatch("[0-9]{1,18}", number):
        raise InvalidInputError("The address has an enrolment that is not a number.")
    progress = enrolment.progress(int(number))
    expires_at = Enrolment.objects.get(pk=number).expires_at
    expires_soon = (expires_at - timezone.now()).total_seconds() < _AGE_S
    return page | {"progress": progress, "expires_at": expires_at, "expires_soon": expires_soon}


@change
def invite(request: HttpRequest) -> HttpResponse:
    form = NewRunner(request.POST)
    if form.is_valid():
        try:
            invitation = installers.invite(
                asked_at(request),
                profile=form.cleaned_data["profile"],
                tags=form.cleaned_data["tags"].replace(",", " ").split(),
                actor=actor_of(request),
            )
        except InvalidInputError as refusal:
            form.add_error(None, str(refusal))
        else:
            return fragment(request, "cockpit/monitors/lines.html", {"invitation": invitation})
    status = HTTPStatus.UNPROCESSABLE_ENTITY
    return fragment(request, "cockpit/monitors/add_form.html", {"form": form}, status=status)


urlpatterns = [
    path("monitors/add", add, name="add_runner"),
    path("monitors/invite", invite, name="invite_runner"),
]

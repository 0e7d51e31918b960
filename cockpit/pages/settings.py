"""The Settings screen."""

from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit import live_settings
from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, fragment, screen
from cockpit.people import person_of
from cockpit.settings_form import SettingsForm

_FORM = "cockpit/settings_form.html"


@screen("cockpit/settings.html")
def show(request: HttpRequest) -> Context:
    problems = live_settings.problems()
    form = SettingsForm(live_settings.current(), may_change=person_of(request).may_change)
    return {"form": form, "problems": problems, "path": settings.EMERGE_SETTINGS_PATH}


@change
def save(request: HttpRequest) -> HttpResponse:
    form = SettingsForm(live_settings.current(), request.POST)
    if not form.is_valid():
        wrong = ", ".join(f"“{form[name].label}”" for name in form.errors)
        return fragment(
            request,
            _FORM,
            {"form": form},
            message=f"Nothing was saved. Correct {wrong}.",
            status=HTTPStatus.UNPROCESSABLE_ENTITY,
        )
    live_settings.change(
        policy=form.changed_thresholds(),
        require_approve=form.changed_approval(),
        actor=actor_of(request),
    )
    message = "Saved, and in force now." if form.has_changed() else "Nothing was changed."
    saved = SettingsForm(live_settings.current())
    return fragment(request, _FORM, {"form": saved}, message=message)


urlpatterns = [path("settings", show), path("settings/save", save)]

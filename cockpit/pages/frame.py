"""What every screen shares.

A screen is a GET that draws a whole page. The browser fetches it again whenever something has
happened, and keeps the parts that a person is working in. A change is a POST that answers with a
toast, and with its form again if it has fields.
"""

import functools
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any, Concatenate, ParamSpec

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.views.decorators.http import require_POST, require_safe
from django_htmx.http import reswap, trigger_client_event

from cockpit import file_scan
from cockpit.api.conventions import status_of
from cockpit.people import person_of
from cockpit.stream import latest_event_id
from journal.errors import EmergeError

P = ParamSpec("P")
View = Callable[Concatenate[HttpRequest, P], HttpResponse]
Context = Mapping[str, Any]

# The address and the name of each entry of the navigation.
SCREENS = [
    ("/", "Overview"),
    ("/intents", "Intents"),
    ("/suggestions", "Suggestions"),
    ("/sessions", "Sessions"),
    ("/profile", "Profile"),
    ("/notes", "Notes"),
    ("/connectors", "Connectors"),
    ("/hub", "Hub"),
    ("/monitors", "Monitors"),
    ("/queue", "Action queue"),
    ("/watchers", "Watchers"),
    ("/audit", "Audit"),
    ("/jobs", "Jobs"),
    ("/settings", "Settings"),
]


def screen(template: str) -> Callable[[Callable[Concatenate[HttpRequest, P], Context]], View[P]]:
    """Make a page of a function that gives its template's context."""

    def decorate(context_of: Callable[Concatenate[HttpRequest, P], Context]) -> View[P]:
        @require_safe
        @functools.wraps(context_of)
        def view(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
            # Read first, so that whatever happens while the page is drawn still refreshes it.
            frame = {
                "last_event_id": latest_event_id(),
                "files_stamp": file_scan.latest().stamp,
                "screens": SCREENS,
                "section": "/" + request.path.split("/")[1],
                "person": person_of(request),
            }
            try:
                context = context_of(request, *args, **kwargs)
            except EmergeError as error:
                frame["problem"] = str(error)
                return render(request, "cockpit/problem.html", frame, status=status_of(error))
            return render(request, template, {**frame, **context})

        return view

    return decorate


def change(act: View[P]) -> View[P]:
    """A POST whose refusal becomes a toast, and leaves the page as it is."""

    @require_POST
    @functools.wraps(act)
    def view(request: HttpRequest, /, *args: P.args, **kwargs: P.kwargs) -> HttpResponse:
        try:
            return act(request, *args, **kwargs)
        except EmergeError as error:
            response = HttpResponse(_toast(str(error), failed=True), status=status_of(error))
            return trigger_client_event(reswap(response, "none"), "emerge:changed")

    return view


def done(message: str) -> HttpResponse:
    """Say what was done, and have the page refresh."""
    return trigger_client_event(reswap(HttpResponse(_toast(message)), "none"), "emerge:changed")


def fragment(
    request: HttpRequest,
    template: str,
    context: Context,
    *,
    message: str = "",
    status: int = HTTPStatus.OK,
) -> HttpResponse:
    """Part of a page, in place of the form that was sent."""
    html = render_to_string(template, {"person": person_of(request), **context}, request)
    toast = _toast(message, failed=status >= HTTPStatus.BAD_REQUEST) if message else ""
    return trigger_client_event(HttpResponse(html + toast, status=status), "emerge:changed")


def _toast(message: str, *, failed: bool = False) -> str:
    return render_to_string("cockpit/parts/toast.html", {"message": message, "failed": failed})

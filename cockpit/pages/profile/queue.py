"""The review queue, and its two switches."""

from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, screen
from cockpit.pages.profile import rows, tabs
from memory.models.profile import Status
from memory.profile import reports, review

_SWITCHED = {
    ("capture", True): "Typed directives are captured, from the messages that are held too.",
    ("capture", False): "Typed directives are no longer captured. Those that wait stay.",
    ("auto_approve", True): "Safe candidates are approved without asking.",
    ("auto_approve", False): "Every candidate waits for you.",
}


@screen("cockpit/profile/review.html")
def show(request: HttpRequest) -> Context:
    return {**tabs.frame("review"), **rows.page_of(reports.chosen(Status.PENDING), request)}


@change
def switch(request: HttpRequest, name: str, on: bool) -> HttpResponse:
    review.configure(**{name: on}, actor=actor_of(request))
    return done(_SWITCHED[name, on])


urlpatterns = [
    path("profile/review", show),
    *(
        path(f"profile/review/{name}/{'on' if on else 'off'}", switch, {"name": name, "on": on})
        for name, on in _SWITCHED
    ),
]

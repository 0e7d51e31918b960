"""The answer when a page's view fails."""

import sys
from http import HTTPStatus

from django.http import HttpRequest, HttpResponse

from cockpit.people import STRANGER, person_of
from journal import outages


def failure(request: HttpRequest) -> HttpResponse:
    """Plain text, since a page's frame needs the database."""
    advice = outages.advice_on(sys.exception())
    # The cause may name the database's host.
    told = advice if person_of(request) != STRANGER else ""
    return HttpResponse(
        told or "Emerge failed. See the daemon's output.",
        content_type="text/plain; charset=utf-8",
        status=HTTPStatus.SERVICE_UNAVAILABLE if advice else HTTPStatus.INTERNAL_SERVER_ERROR,
    )

"""The page for an address that leads nowhere."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from cockpit.pages.frame import Context, screen
from cockpit.people import STRANGER, person_of


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    # Anyone may ask for a static file, and the frame shows what is in the action queue.
    framed = request.method == "GET" and person_of(request) != STRANGER
    response = _in_the_frame(request) if framed else render(request, "404.html")
    response.status_code = HTTPStatus.NOT_FOUND
    return response


@screen("404.html")
def _in_the_frame(request: HttpRequest) -> Context:
    return {}

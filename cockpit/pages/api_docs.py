"""The API's documentation: the Swagger UI that django-ninja ships, served from here."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path
from django.views.decorators.http import require_safe

# Narrower than the cockpit's, but for the icons that Swagger UI's stylesheet holds as data.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)


@require_safe
def show(request: HttpRequest) -> HttpResponse:
    response = render(request, "cockpit/api_docs.html")
    response["Content-Security-Policy"] = _POLICY
    return response


urlpatterns = [path("api/docs", show)]

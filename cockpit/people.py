"""Who is behind a request."""

from dataclasses import dataclass

from django.http import HttpRequest


@dataclass(frozen=True)
class Person:
    # The name in the event log.
    name: str
    may_change: bool


def person_of(request: HttpRequest) -> Person:
    return Person("api" if "Authorization" in request.headers else "cockpit", may_change=True)

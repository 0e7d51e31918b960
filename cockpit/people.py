"""Who is behind a request. The access control decides that, and enforces what they may do."""

from dataclasses import dataclass

from django.http import HttpRequest

from runners.models import Runner

SCOPE_KEY = "emerge.person"
RUNNER_KEY = "emerge.runner"


@dataclass(frozen=True)
class Person:
    # The name in the event log.
    name: str
    may_change: bool
    # Signed in with a password.
    is_user: bool = False


TOKEN_HOLDER = Person("api", may_change=True)
# A one-time link comes from whoever has the token.
LINK_HOLDER = Person("cockpit", may_change=True)
STRANGER = Person("", may_change=False)


def person_of(request: HttpRequest) -> Person:
    # A request with no scope was made inside this process, and came through no door.
    person: Person = getattr(request, "scope", {}).get(SCOPE_KEY, LINK_HOLDER)
    return person


def runner_of(request: HttpRequest) -> Runner:
    """On the routes under /runner/, which nobody else reaches."""
    runner: Runner = getattr(request, "scope", {})[RUNNER_KEY]
    return runner

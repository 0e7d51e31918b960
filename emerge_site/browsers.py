"""A browser's session, begun with a one-time link or with a user's password."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from django.contrib import auth
from django.contrib.auth.models import User
from django.contrib.sessions.backends.db import SessionStore
from django.db import transaction
from django.http import HttpRequest

from cockpit.people import LINK_HOLDER, STRANGER, Person
from journal import events

_BY_LINK = "by_link"
_reader = ThreadPoolExecutor(1, thread_name_prefix="browser-sessions")


async def person_with(session_key: str) -> Person:
    """Looked up afresh each time, so that a change to a user holds at once."""
    if not session_key:
        return STRANGER
    request = HttpRequest()
    request.session = SessionStore(session_key)
    return await asyncio.get_running_loop().run_in_executor(_reader, signed_in_as, request)


def signed_in_as(request: HttpRequest) -> Person:
    if request.session.get(_BY_LINK):
        return LINK_HOLDER
    user = auth.get_user(request)
    if not isinstance(user, User):
        return STRANGER
    return Person(user.username, may_change=user.is_staff, is_user=True)


@transaction.atomic
def sign_in(request: HttpRequest, user: User | None) -> None:
    """With no user, as the holder of a link. Nothing of an earlier session carries over."""
    request.session.flush()
    SessionStore.clear_expired()
    if user:
        auth.login(request, user)
    else:
        request.session[_BY_LINK] = True
    events.record(
        "signed_in",
        actor=user.username if user else LINK_HOLDER.name,
        by="password" if user else "link",
        address=address_of(request),
    )


@transaction.atomic
def sign_out(request: HttpRequest) -> None:
    person = signed_in_as(request)
    auth.logout(request)
    if person != STRANGER:
        events.record("signed_out", actor=person.name)


def address_of(request: HttpRequest) -> str:
    return str(request.META.get("REMOTE_ADDR", ""))

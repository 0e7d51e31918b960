"""Syncing with the person's other machines. Set-up needs a passphrase, and so is not here."""

from typing import get_args

from django.http import HttpRequest, HttpResponse
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import change, done
from cockpit.pages.profile.differences import Difference, differences
from journal.errors import ConflictError
from memory.sync import reports, syncing
from memory.sync.heads import Choice

_RESOLVED = {"ours": "Kept ours.", "theirs": "Took theirs.", "both": "Merged both."}


def sides_of(status: reports.Status) -> list[tuple[str, list[Difference]]]:
    if not (conflict := status.conflict):
        return []
    return [
        ("Ours, from this machine", differences(conflict.ours)),
        ("Theirs, from another", differences(conflict.theirs)),
    ]


@change
def sync_now(request: HttpRequest) -> HttpResponse:
    synced = syncing.sync(actor=actor_of(request))
    if synced.conflict:
        return done("Both sides have changed the rules. Choose which to serve.")
    moved = [verb for verb, did in (("pulled", synced.pulled), ("pushed", synced.pushed)) if did]
    return done(f"Synced: {' and '.join(moved) or 'nothing to pull or push'}.")


@change
def resolve(request: HttpRequest, choice: Choice) -> HttpResponse:
    with syncing.lock:
        conflict = reports.status().conflict
        if conflict and conflict.their_generation != request.POST.get("seen"):
            raise ConflictError("Their side has changed since you saw it. Compare them again.")
        synced = syncing.resolve(choice, actor=actor_of(request))
    later = " The remote gets it with the next sync that works." if synced.error else ""
    return done(f"{_RESOLVED[choice]}{later}")


urlpatterns = [
    path("profile/sync/now", sync_now),
    *(path(f"profile/sync/{choice}", resolve, {"choice": choice}) for choice in get_args(Choice)),
]

"""Pulling and pushing. The database is the truth, so a sync that is cut off is simply run again."""

from contextlib import suppress

from django.db import transaction
from django.utils import timezone

from connectors.hub.git import GitError, GitTimeoutError
from connectors.hub.repository import DamagedCopyError
from journal import cluster, events
from journal.errors import ConflictError, EmergeError
from memory.models.sync import Link
from memory.sync import exchange, reports
from memory.sync.branch import Tip, repository_at
from memory.sync.heads import Choice
from memory.sync.keys import Key
from memory.sync.reports import Synced

_MOST_TRIES = 4

# Held for a whole sync, and to join or leave.
lock = cluster.Lock("profile sync")


def sync(*, actor: str) -> Synced:
    with lock:
        link = reports.configured()
        try:
            pulled, pushed = _sync(link, actor)
        except (EmergeError, OSError) as error:
            cause = f"{str(error).rstrip('.')}."
            with transaction.atomic():
                Link.objects.update(error=cause)
                if not link.error:
                    events.record("profile_sync_failed", actor=actor, error=cause)
            raise ConflictError(f"{cause} Nothing is lost, and Emerge will try again.") from None
        Link.objects.update(error="", synced_at=timezone.now())
        return Synced(**dict(reports.status()), pulled=pulled, pushed=pushed)


def try_sync(*, actor: str) -> Synced:
    """After a step that stands whether or not the remote answers. The status has any error."""
    with suppress(EmergeError):
        return sync(actor=actor)
    return Synced(**dict(reports.status()))


def resolve(choice: Choice, *, actor: str) -> Synced:
    with lock:
        exchange.resolve(choice, actor=actor)
        return try_sync(actor=actor)


def _sync(link: Link, actor: str) -> tuple[bool, bool]:
    key, repository = Key.load(), repository_at(link.remote, link.branch)
    pulled, tries_left = False, _MOST_TRIES
    while True:
        tip = Tip.fetch(repository)
        theirs, seen = tip.read(key), reports.configured().serial
        answer = exchange.take(theirs, actor=actor)
        pulled, ours = pulled or answer.pulled, answer.state
        if ours == theirs and theirs.serial >= seen and tip.wrapped_key == key.wrapped:
            return pulled, False
        ours.serial = max(theirs.serial, seen) + 1
        try:
            tip.push(key, ours)
        except (GitError, DamagedCopyError) as error:
            tries_left -= 1
            if isinstance(error, GitTimeoutError) or not tries_left:
                raise
            if isinstance(error, DamagedCopyError):
                repository.discard()
            continue
        with transaction.atomic():
            Link.objects.update(serial=ours.serial)
            # Unless everything was forgotten meanwhile.
            Link.objects.filter(erased_at=ours.erased_at, conflict__isnull=True).update(
                trail=ours.trail
            )
            events.record("profile_pushed", subject=ours.head[:12], actor=actor)
        return pulled, True

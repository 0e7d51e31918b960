"""One sync: fetch, bring each connector into step, push."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from django.db import transaction
from django.db.models import F
from django.dispatch import receiver
from django.utils import timezone

from connectors.hub import changes, note_sync, pipeline_sync, reports, warning_sync
from connectors.hub.exchange import ACTOR, Exchange
from connectors.hub.git import GitError, GitTimeoutError
from connectors.hub.reports import Moved, Remarks, Synced
from connectors.hub.repository import DamagedCopyError, Repository
from connectors.hub.snapshot import ROOT, Snapshot
from connectors.models import Conflict, ConflictQuerySet, ConflictStatus, Hub, Shared
from journal import cluster, events
from journal.errors import ConflictError, EmergeError, NotFoundError
from journal.signals import catching_up
from pipelines import edits, files

_PUSHED = "commit:"
_MOST_TRIES = 8
_LOST_THE_LOCK = re.compile("cannot lock ref|failed to lock|failed to update ref")
_README = """# Emerge hub

This branch holds the pipelines and notes that a team shares. Emerge keeps it in step.
"""

# Held for a whole sync, and to change the hub's settings. Calls never take it.
lock = cluster.Lock("hub")


@dataclass
class _Memory:
    """What the last sync saw, if nothing went wrong in it."""

    state: tuple[object, ...] = ()
    pipeline_files: int = 0


_last = _Memory()


def sync(connector: str = "") -> Synced:
    with lock:
        hub = reports.configured()
        if connector and connector.lower() not in hub.connectors:
            raise NotFoundError(f"{connector[:200]!r} is not shared through the hub. Add it first.")
        names = [connector.lower()] if connector else hub.connectors
        moved = Moved()
        try:
            _sync(hub, names, moved)
        except (EmergeError, OSError) as error:
            _note_end(hub, moved, cause := f"{str(error).rstrip('.')}.")
            raise ConflictError(f"{cause} Nothing is lost, and Emerge will try again.") from None
        _note_end(hub, moved, "")
        return Synced(**dict(reports.status(hub)), **dict(moved), triggered=names)


def has_seen(stamp: int) -> bool:
    """Whether the last sync dealt with everything here, as `changes.stamp` finds it now."""
    return stamp in _last.state


def forget() -> None:
    """Meet the hub again as a stranger would, which overwrites nothing on either side."""
    with files.lock, transaction.atomic():
        Shared.objects.all().delete()
        drop_conflicts(Conflict.objects.all())


def drop_conflicts(conflicts: ConflictQuerySet) -> None:
    _forget_the_last.everywhere()
    conflicts.exclude(status=ConflictStatus.APPLIED).update(status=ConflictStatus.SUPERSEDED)


@receiver(catching_up)
@cluster.shared
def _forget_the_last(**kwargs: object) -> None:
    _last.state = ()


def start_branch(repository: Repository, author: str) -> None:
    readme = {"README.md": _README}
    repository.push(repository.commit("", readme, author=author, message="Start the hub"))


def _sync(hub: Hub, names: Sequence[str], moved: Moved) -> None:
    repository = Repository(hub.remote, hub.branch)
    with ThreadPoolExecutor(1) as beside:
        asking = beside.submit(repository.remote_head)
        if (seen := changes.stamp_of_pipeline_files(names)) != _last.pipeline_files:
            edits.take_up_all()
            _last.pipeline_files = seen
    head, state = asking.result(), (hub.pk, hub.auto_approve, changes.stamp(names))
    if _last.state == (*state, head):
        return
    _last.state, began, refetched = (), timezone.now(), False
    for tries_left in reversed(range(_MOST_TRIES)):
        try:
            exchanges = _exchange(hub, repository, repository.fetch(head), names, moved)
            break
        except DamagedCopyError:
            if refetched or not tries_left:
                raise
            repository.discard()
            head, refetched = repository.remote_head(), True
        except GitError as error:
            if isinstance(error, GitTimeoutError) or not tries_left:
                raise
            head = repository.remote_head()
            if head == hub.head and not _LOST_THE_LOCK.search(str(error)):
                raise
    decided = Conflict.objects.filter(connector__in=names, status=ConflictStatus.RESOLVED)
    stuck = [name for exchange in exchanges for name in exchange.stuck]
    decided.filter(resolved_at__lte=began).exclude(name__in=stuck).update(
        status=ConflictStatus.APPLIED
    )
    if not any(exchange.worth_retrying for exchange in exchanges):
        _last.state = (*state, hub.head)


def _exchange(
    hub: Hub, repository: Repository, head: str, names: Sequence[str], moved: Moved
) -> list[Exchange]:
    snapshot = Snapshot(repository, head, names)
    _catch_up(hub, repository, head)
    exchanges = [Exchange(hub, snapshot, name, moved) for name in names]
    for exchange in exchanges:
        _reconcile(exchange)
    refused = Remarks(
        problems=[
            f"{path[:200]} on the hub is refused: {why}."
            for path, why in list(snapshot.refused.items())[:20]
        ]
    )
    hub.remarks |= {e.connector: e.remarks.model_dump() for e in exchanges}
    hub.remarks[ROOT], hub.on_the_hub = refused.model_dump(), snapshot.connectors
    hub.save(update_fields=["remarks", "on_the_hub"])
    if outgoing := {path: text for e in exchanges for path, text in e.outgoing.items()}:
        _push(hub, snapshot, exchanges, outgoing)
        moved.pushed += [offer.label for exchange in exchanges for offer in exchange.offers]
    return exchanges


def _reconcile(exchange: Exchange) -> None:
    note_sync.reconcile(exchange)
    spans = warning_sync.read(exchange)
    on_the_hub = pipeline_sync.reconcile(exchange, spans)
    if spans:
        warning_sync.reconcile(exchange, spans, on_the_hub)


def _push(
    hub: Hub, snapshot: Snapshot, exchanges: Sequence[Exchange], outgoing: dict[str, str]
) -> None:
    snapshot.check_room_for(outgoing)
    offers = [offer for exchange in exchanges for offer in exchange.offers]
    labels = [offer.label for offer in offers] or ["warnings"]
    more = f" and {len(labels) - 3} more" if len(labels) > 3 else ""
    repository, message = snapshot.repository, f"Share {', '.join(labels[:3])}{more}"
    commit = repository.commit(snapshot.head, outgoing, author=hub.author, message=message)
    Shared.objects.bulk_create(
        [
            Shared(
                connector=offer.name.partition("/")[0],
                name=offer.name,
                next_base=offer.base,
                proof=_PUSHED + commit,
            )
            for offer in offers
        ],
        update_conflicts=True,
        unique_fields=["name"],
        update_fields=["next_base", "proof"],
    )
    repository.push(commit)
    _catch_up(hub, repository, commit)


def _catch_up(hub: Hub, repository: Repository, head: str) -> None:
    """Learn which pushes arrived, even those whose end was never seen."""
    if hub.head and not repository.descends(head, hub.head):
        # What is missing from a rewritten or restored branch was not deleted by anybody.
        forget()
        events.record("hub_rewritten", actor=ACTOR, remote=hub.remote)
    unsure = Shared.objects.filter(proof__startswith=_PUSHED)
    for proof in set(unsure.values_list("proof", flat=True)):
        arrived = repository.descends(head, proof.removeprefix(_PUSHED))
        base = {"base": F("next_base"), "chosen": ""} if arrived else {}
        with files.lock:
            unsure.filter(proof=proof).update(**base, next_base="", proof="")
    hub.head = head
    hub.save(update_fields=["head"])


@transaction.atomic
def _note_end(hub: Hub, moved: Moved, error: str) -> None:
    if error and not hub.error:
        events.record("hub_failed", actor=ACTOR, error=error)
    if any(lines for _, lines in moved) or (hub.error and not error):
        counts = {name: len(lines) for name, lines in moved}
        events.record("hub_synced", subject="", actor=ACTOR, **counts)
    hub.error, hub.synced_at = error, hub.synced_at if error else timezone.now()
    hub.save(update_fields=["error", "synced_at"])

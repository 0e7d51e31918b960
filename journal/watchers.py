"""Keeping track of watchers. A heartbeat is no event: only coming, going and dying are."""

import logging
import threading
from datetime import datetime, timedelta

from django.conf import settings
from django.db import DatabaseError, connection, transaction
from django.db.models import Max
from django.dispatch import receiver
from django.utils import timezone
from pydantic import BaseModel, ConfigDict, Field

from journal import audiences, events
from journal.errors import ConflictError, NotFoundError
from journal.models import Event, Watcher, WatcherState
from journal.signals import daemon_starting, daemon_stopping

logger = logging.getLogger(__name__)

_BEATS_BEFORE_STALE = 6
_stopping = threading.Event()


class Identity(BaseModel):
    model_config = ConfigDict(extra="forbid")

    watcher_id: str = Field(pattern=r"^[A-Za-z0-9_.#-]{1,100}$")
    instance: str = Field(pattern=r"^[A-Za-z0-9_-]{1,64}$", description="Random for each process")


class Heartbeat(Identity):
    target: str = Field(audiences.GLOBAL, pattern=f"^{audiences.TARGET}$")
    pid: int = Field(0, ge=0, lt=2**31)
    last_event_id: int | None = Field(
        None, ge=0, lt=2**62, description="Left out at first, to learn where to resume"
    )
    events_delivered: int | None = Field(None, ge=0, lt=2**62)
    resume: bool = Field(True, description="Whether to go on where this name's last process ended")
    stopped: bool = False


def beat_interval_s() -> float:
    return float(settings.EMERGE_WATCHER_STALE_S / _BEATS_BEFORE_STALE)


def is_alive(watcher: Watcher) -> bool:
    return watcher.state == WatcherState.RUNNING and watcher.seen_at > _stale_before()


@transaction.atomic
def hear(beat: Heartbeat, *, actor: str) -> Watcher:
    """A process's first heartbeat takes the name over from any earlier one."""
    latest = Event.objects.aggregate(latest=Max("pk"))["latest"] or 0
    watcher, _ = Watcher.objects.select_for_update().get_or_create(
        name=beat.watcher_id, defaults={"position": latest}
    )
    kind = "" if is_alive(watcher) else "watcher_returned"
    if watcher.instance != beat.instance:
        if watcher.instance and beat.last_event_id is not None:
            raise _superseded(beat)
        kind, watcher.instance, watcher.started_at = (
            "watcher_started",
            beat.instance,
            timezone.now(),
        )
        if not beat.resume:
            watcher.position, watcher.events_delivered = latest, 0
    elif watcher.state == WatcherState.STOPPED:
        # A heartbeat that its process's goodbye overtook.
        return watcher
    if beat.last_event_id is not None:
        watcher.position = min(max(watcher.position, beat.last_event_id), latest)
    watcher.events_delivered = max(watcher.events_delivered, beat.events_delivered or 0)
    watcher.target, watcher.pid, watcher.seen_at = beat.target, beat.pid, timezone.now()
    watcher.behind = latest - watcher.position
    watcher.state = WatcherState.STOPPED if beat.stopped else WatcherState.RUNNING
    watcher.save()
    if kind := "watcher_stopped" if beat.stopped else kind:
        events.record(kind, subject=watcher.name, actor=actor, pid=watcher.pid)
    return watcher


def running_as(identity: Identity) -> Watcher:
    watcher = Watcher.objects.running().filter(name=identity.watcher_id).first()
    if watcher is None:
        raise ConflictError(f"The watcher {identity.watcher_id} must send a heartbeat first.")
    if watcher.instance != identity.instance:
        raise _superseded(identity)
    return watcher


@transaction.atomic
def forget(name: str, *, actor: str) -> None:
    """The next watcher of this name starts at the end of the log."""
    watcher = Watcher.objects.select_for_update().filter(name=name).first()
    if watcher is None:
        raise NotFoundError(f"There is no watcher {name[:100]!r}.")
    if is_alive(watcher):
        raise ConflictError(f"The watcher {name} is alive. Stop its process first.")
    if watcher.state == WatcherState.RUNNING:
        events.record("watcher_lost", subject=name, pid=watcher.pid)
    watcher.delete()
    events.record("watcher_forgotten", subject=name, actor=actor)


def _superseded(identity: Identity) -> ConflictError:
    return ConflictError(
        f"Another process now watches as {identity.watcher_id}. Give this one its own --name."
    )


def _stale_before() -> datetime:
    return timezone.now() - timedelta(seconds=settings.EMERGE_WATCHER_STALE_S)


def _give_up_the_silent() -> None:
    silent = Watcher.objects.running().filter(seen_at__lte=_stale_before())
    for watcher in silent.all():
        with transaction.atomic():
            if silent.filter(pk=watcher.pk).update(state=WatcherState.LOST):
                events.record("watcher_lost", subject=watcher.name, pid=watcher.pid)


def _keep_watch() -> None:
    # No watcher could reach a daemon that was down, so each gets its full time to come back.
    pause = settings.EMERGE_WATCHER_STALE_S
    while not _stopping.wait(pause):
        pause = beat_interval_s()
        try:
            _give_up_the_silent()
        except DatabaseError:
            logger.exception("The watchers could not be read")
            connection.close()


@receiver(daemon_starting)
def _start(**kwargs: object) -> None:
    threading.Thread(target=_keep_watch, name="watchers", daemon=True).start()


@receiver(daemon_stopping)
def _stop(**kwargs: object) -> None:
    _stopping.set()

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from ninja import Router
from pydantic import BaseModel

from cockpit.api.conventions import Body, Success, actor_of, epoch_ms
from cockpit.models import Action
from journal import presence, watchers
from journal.models import Watcher, WatcherState

router = Router(tags=["watchers"])


class WatcherEntry(BaseModel):
    watcher_id: str
    target: str
    pid: int
    alive: bool
    # Since its last heartbeat.
    lag_ms: int
    # How many events it had yet to read at that heartbeat.
    events_behind: int
    events_delivered: int
    last_event_id: int
    started_at_ms: int
    updated_at_ms: int
    stopped_at_ms: int | None

    @classmethod
    def of(cls, watcher: Watcher) -> "WatcherEntry":
        seen = epoch_ms(watcher.seen_at)
        return cls(
            watcher_id=watcher.name,
            target=watcher.target,
            pid=watcher.pid,
            alive=watchers.is_alive(watcher),
            lag_ms=max(epoch_ms(timezone.now()) - seen, 0),
            events_behind=watcher.behind,
            events_delivered=watcher.events_delivered,
            last_event_id=watcher.position,
            started_at_ms=epoch_ms(watcher.started_at),
            updated_at_ms=seen,
            stopped_at_ms=seen if watcher.state == WatcherState.STOPPED else None,
        )


class Watchers(Success):
    # One is alive, and none has gone silent.
    healthy: bool
    alive_count: int
    total: int
    stale_ids: list[str]
    stale_after_ms: int
    watchers: list[WatcherEntry]


class Heard(Success):
    watcher: WatcherEntry
    heartbeat_interval_s: float


class Named(Body):
    watcher_id: str


class DeliveryStatus(BaseModel):
    """The part of /api/status that says whether the agent can be reached."""

    pending: bool
    pending_count: int
    cc_active: bool
    watchers_healthy: bool
    watchers_alive_count: int
    watchers_total: int
    watchers_stale_ids: list[str]
    # Of submissions with something for the agent.
    last_cockpit_event_id: str | None
    last_cockpit_event_ts_ms: int | None
    last_cockpit_ack_event_id: str | None
    last_cockpit_ack_ts_ms: int | None
    cockpit_ack_pending: bool
    # How long the oldest queued action has waited, else how long the last delivered one did.
    cockpit_ack_lag_ms: int | None


def watcher_report() -> Watchers:
    entries = [WatcherEntry.of(watcher) for watcher in Watcher.objects.order_by("name")]
    alive = sum(entry.alive for entry in entries)
    stale = [entry.watcher_id for entry in entries if not (entry.alive or entry.stopped_at_ms)]
    return Watchers(
        healthy=bool(alive and not stale),
        alive_count=alive,
        total=len(entries),
        stale_ids=stale,
        stale_after_ms=int(settings.EMERGE_WATCHER_STALE_S * 1000),
        watchers=entries,
    )


def delivery_status() -> DeliveryStatus:
    report = watcher_report()
    actions = Action.objects.only("submission", "at", "delivered_at")
    oldest = actions.queued().first()
    # What was refused or withdrawn was never on its way.
    sent = actions.submitted().filter(for_agent=True).exclude(state="failed", takers=0).last()
    acked = actions.exclude(delivered_at=None).order_by("delivered_at").last()
    acked_ms = epoch_ms(acked.delivered_at) if acked and acked.delivered_at else None
    lag = acked_ms - epoch_ms(acked.at) if acked and acked_ms else None
    return DeliveryStatus(
        pending=bool(oldest),
        pending_count=actions.queued().count(),
        cc_active=presence.agent_is_active(),
        watchers_healthy=report.healthy,
        watchers_alive_count=report.alive_count,
        watchers_total=report.total,
        watchers_stale_ids=report.stale_ids,
        last_cockpit_event_id=sent.submission if sent else None,
        last_cockpit_event_ts_ms=epoch_ms(sent.at) if sent else None,
        last_cockpit_ack_event_id=acked.submission if acked else None,
        last_cockpit_ack_ts_ms=acked_ms,
        cockpit_ack_pending=bool(oldest),
        cockpit_ack_lag_ms=epoch_ms(timezone.now()) - epoch_ms(oldest.at) if oldest else lag,
    )


@router.get("/control-plane/watchers", response=Watchers)
def list_watchers(request: HttpRequest) -> Watchers:
    return watcher_report()


@router.post("/control-plane/watchers/heartbeat", response=Heard)
def heartbeat(request: HttpRequest, beat: watchers.Heartbeat) -> Heard:
    """Say that a watcher is alive and how far it has read, or that it is stopping."""
    watcher = WatcherEntry.of(watchers.hear(beat, actor=actor_of(request)))
    return Heard(watcher=watcher, heartbeat_interval_s=watchers.beat_interval_s())


@router.post("/control-plane/watchers/forget", response=Success)
def forget_watcher(request: HttpRequest, given: Named) -> Success:
    """Drop a watcher that is not alive, with its place in the log."""
    watchers.forget(given.watcher_id, actor=actor_of(request))
    return Success()

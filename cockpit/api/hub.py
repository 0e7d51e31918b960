"""The team's hub: its settings, syncing, and conflicts."""

from django.http import HttpRequest
from ninja import Router
from pydantic import Field

from cockpit.api.conventions import Body, Success, actor_of
from connectors.hub import membership, reports, resolving, schedule, syncing
from runners.places import Caller

router = Router(tags=["sharing"])


class HubStatus(reports.Status, Success):
    pass


class HubSettings(reports.Settings, Success):
    pass


class HubConfigured(membership.Configured, Success):
    pass


class HubSynced(reports.Synced, Success):
    pass


class HubConflict(resolving.Detail, Success):
    pass


class HubResolved(resolving.Resolved, Success):
    pass


class Selection(Body):
    connector: str


class SyncRequest(Body):
    connector: str = Field("", description="By default, every shared one")


class Decision(Body):
    conflict_id: str
    resolution: resolving.Resolution
    merged: dict[str, str] | None = Field(None, description="The merged text, by file name")


@router.get("/hub", response=HubStatus)
def hub_status(request: HttpRequest) -> HubStatus:
    """The hub's settings, its conflicts, and what the last sync could not do."""
    return HubStatus(**dict(schedule.status()))


@router.post("/hub/configure", response=HubConfigured)
def configure_hub(request: HttpRequest, wishes: membership.Wishes) -> HubConfigured:
    """Join a hub or start one, or change some of its settings."""
    folder = Caller.of_request(request.headers).folder
    done = membership.configure(wishes, folder=folder, actor=actor_of(request))
    return HubConfigured(**dict(done))


@router.post("/hub/add", response=HubSettings)
def add_to_hub(request: HttpRequest, given: Selection) -> HubSettings:
    """Share a connector, both ways."""
    done = membership.select(given.connector, shared=True, actor=actor_of(request))
    return HubSettings(**dict(done))


@router.post("/hub/remove", response=HubSettings)
def remove_from_hub(request: HttpRequest, given: Selection) -> HubSettings:
    """Stop sharing a connector. Its files stay, here and on the hub."""
    done = membership.select(given.connector, shared=False, actor=actor_of(request))
    return HubSettings(**dict(done))


@router.post("/hub/leave", response=Success)
def leave_hub(request: HttpRequest) -> Success:
    """Forget the hub. Its files stay, here and there."""
    membership.leave(actor=actor_of(request))
    return Success()


@router.post("/hub/sync", response=HubSynced)
def sync_hub(request: HttpRequest, given: SyncRequest) -> HubSynced:
    """Pull and push now, and wait for the result."""
    return HubSynced(**dict(syncing.sync(given.connector)))


@router.get("/hub/conflict", response=HubConflict)
def hub_conflict(request: HttpRequest, conflict_id: str) -> HubConflict:
    """Both sides of a conflict, with their secrets taken out."""
    return HubConflict(**dict(resolving.detail_of(resolving.conflict_named(conflict_id))))


@router.post("/hub/resolve", response=HubResolved)
def resolve_conflict(request: HttpRequest, given: Decision) -> HubResolved:
    """Keep ours, take theirs, leave both as they are, or save an edited merge."""
    done = resolving.resolve(
        given.conflict_id, given.resolution, merged=given.merged, actor=actor_of(request)
    )
    return HubResolved(**dict(done))

"""Syncing the profile between one person's machines."""

from django.http import HttpRequest
from ninja import Router

from cockpit.api.conventions import Body, Success, actor_of
from memory.sync import heads, membership, reports, syncing
from runners.places import Caller

router = Router(tags=["memory"])


class ProfileSyncStatus(reports.Status, Success):
    pass


class ProfileSynced(reports.Synced, Success):
    pass


class ProfileResolution(Body):
    choice: heads.Choice


@router.get("/profile/sync", response=ProfileSyncStatus)
def profile_sync_status(request: HttpRequest) -> ProfileSyncStatus:
    """The remote, the last sync, and any conflict."""
    return ProfileSyncStatus(**dict(reports.status()))


@router.post("/profile/sync/init", response=ProfileSynced)
def start_profile_sync(request: HttpRequest, given: membership.Invitation) -> ProfileSynced:
    """Make a key, and start the branch with it under the passphrase."""
    folder = Caller.of_request(request.headers).folder
    return ProfileSynced(**dict(membership.start(given, folder=folder, actor=actor_of(request))))


@router.post("/profile/sync/join", response=ProfileSynced)
def join_profile_sync(request: HttpRequest, given: membership.Invitation) -> ProfileSynced:
    """Get the key with the passphrase, and add the remote's rules to those here."""
    folder = Caller.of_request(request.headers).folder
    return ProfileSynced(**dict(membership.join(given, folder=folder, actor=actor_of(request))))


@router.post("/profile/sync/now", response=ProfileSynced)
def sync_profile(request: HttpRequest) -> ProfileSynced:
    """Pull and push now, and wait for the result."""
    return ProfileSynced(**dict(syncing.sync(actor=actor_of(request))))


@router.post("/profile/sync/resolve", response=ProfileSynced)
def resolve_profile_conflict(request: HttpRequest, given: ProfileResolution) -> ProfileSynced:
    """Serve this machine's rules, the other's, or a merge of both."""
    return ProfileSynced(**dict(syncing.resolve(given.choice, actor=actor_of(request))))


@router.post("/profile/sync/leave", response=Success)
def leave_profile_sync(request: HttpRequest) -> Success:
    """Stop syncing, and delete the key here. The rules stay."""
    membership.leave(actor=actor_of(request))
    return Success()

"""Starting a sync, joining one, and leaving it."""

from pathlib import Path

from django.db import transaction
from pydantic import BaseModel, Field, SecretStr

from connectors.hub.membership import checked_branch, checked_remote
from connectors.hub.repository import Repository
from journal import events
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from memory.models.sync import Link
from memory.sync import keys, reports, schedule, syncing
from memory.sync.branch import Tip, repository_at
from memory.sync.keys import Key
from memory.sync.reports import Synced
from memory.sync.state import State

DEFAULT_BRANCH = "emerge-profile"


class Invitation(BaseModel, extra="forbid"):
    remote: str = Field(max_length=2000, description="A git URL or path")
    branch: str = Field(DEFAULT_BRANCH, max_length=200)
    passphrase: SecretStr = Field(max_length=1000)
    poll_interval_seconds: int = Field(300, ge=1, le=7 * 86_400)


def start(given: Invitation, *, folder: Path, actor: str) -> Synced:
    """Nothing is saved unless the remote takes the key. A relative path starts at `folder`."""
    with syncing.lock:
        repository, passphrase = _repository(given, folder), given.passphrase.get_secret_value()
        keys.check_strength(passphrase)
        if repository.remote_head():
            raise ConflictError(
                f"The branch {repository.branch} is in use. If it holds your profile, run "
                "`emerge profile sync join`. If not, name another with --branch."
            )
        key = Key.new(passphrase)
        Tip(repository).push(key, State())
        return _link(repository, given, key, State(), "profile_sync_started", actor)


def join(given: Invitation, *, folder: Path, actor: str) -> Synced:
    with syncing.lock:
        tip = Tip.fetch(repository := _repository(given, folder))
        if not tip.wrapped_key:
            raise NotFoundError(
                f"There is no profile on the branch {repository.branch} of that remote. "
                "`emerge profile sync init` starts one."
            )
        key = Key.recover(tip.wrapped_key, given.passphrase.get_secret_value())
        return _link(repository, given, key, tip.read(key), "profile_sync_joined", actor)


def leave(*, actor: str) -> None:
    """The rules stay, here and on the remote."""
    with syncing.lock:
        link = reports.configured()
        with transaction.atomic():
            events.record("profile_sync_left", actor=actor, remote=link.remote, branch=link.branch)
            link.delete()
        keys.discard()
        repository_at(link.remote, link.branch).discard()


def _repository(given: Invitation, folder: Path) -> Repository:
    if link := Link.objects.first():
        raise ConflictError(
            f"The profile is synced with {link.remote} already. Run `emerge profile sync leave` "
            "first."
        )
    if not (remote := checked_remote(given.remote, folder)):
        raise InvalidInputError("Give the remote: a git URL or path that you can push to.")
    repository = repository_at(remote, checked_branch(given.branch, DEFAULT_BRANCH))
    repository.discard()
    return repository


def _link(
    repository: Repository, given: Invitation, key: Key, state: State, event: str, actor: str
) -> Synced:
    key.save()
    where = {"remote": repository.remote, "branch": repository.branch}
    with transaction.atomic():
        # What was forgotten before this machine came does not erase its own rules.
        Link.objects.create(
            **where, poll_interval_seconds=given.poll_interval_seconds, erased_at=state.erased_at
        )
        events.record(event, subject="", actor=actor, **where)
    synced = syncing.try_sync(actor=actor)
    schedule.restart_clock()
    return synced

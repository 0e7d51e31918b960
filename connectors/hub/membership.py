"""Joining and leaving a hub, and choosing which connectors go through it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from django.conf import settings
from django.db import transaction
from pydantic import BaseModel, Field

from connectors.hub import git, note_sync, pipeline_sync, reports, schedule, syncing
from connectors.hub.reports import Settings
from connectors.hub.repository import Repository
from connectors.hub.snapshot import ROOT, Snapshot
from connectors.models import Conflict, Hub
from journal import events
from journal.errors import ConflictError, InvalidInputError
from journal.redaction import holds_secret
from policy.signatures import CONNECTOR, LONGEST

DEFAULT_BRANCH, DEFAULT_POLL_S = "emerge-hub", 300
_AUTHOR = re.compile(r"[^<>]*[^<>\s] <[^<>\s]+>")
# As git tells them: a URL, or host:path with no slash before the colon.
_NOT_A_PATH = re.compile(r"[^/]+:")
_BESIDE_CONNECTORS = re.compile(r"\.|readme|licen[cs]e", re.IGNORECASE)

Action = Literal["created", "cloned", "already_exists"]


class Wishes(BaseModel, extra="forbid"):
    """What is left out stays as it is."""

    remote: str | None = Field(None, max_length=2000, description="A git URL or path")
    author: str | None = Field(None, max_length=200, description="Name <mail>")
    branch: str | None = Field(None, max_length=200, description=f"By default {DEFAULT_BRANCH}")
    selected_verticals: list[str] | None = Field(None, description="The connectors to share")
    poll_interval_seconds: int | None = Field(None, ge=1, le=7 * 86_400)
    auto_approve: bool | None = Field(None, description="Run teammates' pipelines unreviewed")


class Configured(Settings):
    action: Action
    worktree: str
    next: str


def configure(wishes: Wishes, *, folder: Path, actor: str) -> Configured:
    """Nothing is saved unless the hub answers. `folder` is where a relative path starts."""
    with syncing.lock:
        hub = Hub.objects.first() or Hub(
            branch=DEFAULT_BRANCH, poll_interval_seconds=DEFAULT_POLL_S
        )
        before = Repository(hub.remote, hub.branch)
        hub.remote = checked_remote(wishes.remote, folder) if wishes.remote else hub.remote
        hub.author = _author(wishes.author) if wishes.author else hub.author
        hub.branch = checked_branch(wishes.branch) if wishes.branch else hub.branch
        if missing := [name for name in ("remote", "author") if not getattr(hub, name)]:
            raise InvalidInputError(
                f"Give the hub's {' and '.join(missing)}. A remote is a git URL or path, and an "
                "author is written `Name <mail>`."
            )
        repository, action = Repository(hub.remote, hub.branch), "already_exists"
        names = hub.connectors if wishes.selected_verticals is None else wishes.selected_verticals
        names = _connectors(names)
        if repository != before:
            action, hub.on_the_hub = _join(repository, hub.author)
            # Unless it is the same branch by another address.
            if not (hub.head and repository.descends(repository.fetched(), hub.head)):
                syncing.forget()
                hub.head, hub.remarks = "", {}
            # Trust in one team is no trust in another.
            hub.error, hub.auto_approve = "", False
        hub.poll_interval_seconds = wishes.poll_interval_seconds or hub.poll_interval_seconds
        hub.auto_approve = hub.auto_approve if wishes.auto_approve is None else wishes.auto_approve
        _save(hub, names, actor)
    return Configured.model_validate(
        dict(Settings.of(hub))
        | {
            "action": action,
            "worktree": str(repository.folder),
            "next": "Emerge now syncs by itself." if names else "Add a connector to share it.",
        }
    )


def select(connector: str, *, shared: bool, actor: str) -> Settings:
    """Either way, every file stays where it is, here and on the hub."""
    with syncing.lock:
        hub, chosen = reports.configured(), _connectors([connector])
        others = [name for name in hub.connectors if name not in chosen]
        _save(hub, sorted(others + chosen) if shared else others, actor)
        return Settings.of(hub)


def leave(*, actor: str) -> None:
    with syncing.lock:
        hub = reports.configured()
        syncing.forget()
        Repository(hub.remote, hub.branch).discard()
        events.record("hub_left", actor=actor, remote=hub.remote)
        hub.delete()


def _save(hub: Hub, names: list[str], actor: str) -> None:
    for name in set(hub.connectors) - set(names):
        syncing.drop_conflicts(Conflict.objects.filter(connector=name))
        hub.remarks.pop(name, None)
    # What was deleted while it was not shared was not deleted for the team.
    for name in set(names) - set(hub.connectors):
        note_sync.overlook_deletion(name)
        pipeline_sync.overlook_deletions(name)
    hub.connectors = names
    with transaction.atomic():
        hub.save()
        events.record(
            "hub_configured",
            actor=actor,
            remote=hub.remote,
            connectors=names,
            auto_approve=hub.auto_approve,
        )
    schedule.look_now()


def _join(repository: Repository, author: str) -> tuple[Action, list[str]]:
    repository.discard()
    if not repository.remote_head():
        try:
            syncing.start_branch(repository, author)
            return "created", []
        except git.GitError:
            # Unless a teammate started it in that same moment.
            if not repository.remote_head():
                raise
    snapshot = Snapshot(repository, repository.fetch(repository.remote_head()), [])
    foreign = [
        p for p in snapshot.entries if not (p.startswith(ROOT) or _BESIDE_CONNECTORS.match(p))
    ]
    if foreign and not snapshot.connectors:
        raise ConflictError(
            f"The branch {repository.branch} holds {foreign[0][:100]!r}, so it is no hub. "
            "Name a new branch, and Emerge starts it."
        )
    return "cloned", snapshot.connectors


def checked_remote(given: str, folder: Path) -> str:
    remote = given.strip()
    if not remote.isprintable() or remote.startswith("-") or re.match(r"\w+::", remote):
        raise InvalidInputError("The remote must be a git URL or a path, on one line.")
    if holds_secret(remote):
        raise InvalidInputError(
            "The remote holds a password or token. Leave that out: git gets it from your "
            "credential helper or ssh agent."
        )
    return remote if not remote or _NOT_A_PATH.match(remote) else _absolute(remote, folder)


def _absolute(path: str, folder: Path) -> str:
    return os.path.normpath(folder / os.path.expanduser(path))  # noqa: PTH111 - it never raises


def _author(given: str) -> str:
    author = " ".join(given.replace("<", " <").split())
    if not (author.isprintable() and _AUTHOR.fullmatch(author)):
        raise InvalidInputError(f"The author is {given!r}. Write it as `Name <mail>`.")
    return author


def checked_branch(given: str, example: str = DEFAULT_BRANCH) -> str:
    branch = given.strip()
    well_formed = branch.isprintable() and not branch.startswith("-")
    check = ("check-ref-format", f"refs/heads/{branch}")
    if not well_formed or git.run(settings.EMERGE_HOME, *check).code:
        raise InvalidInputError(f"{given!r} cannot name a git branch. Try {example}.")
    return branch


def _connectors(given: Sequence[str]) -> list[str]:
    names = sorted({name.strip().lower() for name in given})
    for name in names:
        if len(name) > LONGEST or not CONNECTOR.fullmatch(name):
            raise InvalidInputError(
                f"{name[:80]!r} cannot name a connector. Start with a letter, and use a-z, 0-9, "
                "_ and -."
            )
    return names

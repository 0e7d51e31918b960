"""Which runners there are: letting one in, hearing from it, and putting it out."""

import hashlib
import secrets
from collections.abc import Sequence
from typing import Annotated

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from pydantic import BaseModel, Field

from journal import cluster, events
from journal.errors import ConflictError, InvalidInputError, NotFoundError
from journal.redaction import redact
from runners import links
from runners.models import Runner
from runners.remote.protocol import DEFAULT_PROFILE, LOCAL_PROFILE, NAME, is_name
from runners.signals import runner_connected
from runners.status import Report, report

__all__ = ["Report", "report"]

Name = Annotated[str, Field(pattern=f"^{NAME}$")]
_LONGEST_LOGS_S = 10

# By their tokens' digests, so that a runner's requests need no query.
_holders: dict[str, Runner] = {}


class Description(BaseModel):
    """What a runner says of itself. It may be newer than the daemon, and say more."""

    machine_id: str = Field("", max_length=200)
    hostname: str = Field("", max_length=255)
    tags: list[Name] = Field([], max_length=100)
    version: str = Field("", max_length=64)
    build: str = Field("", max_length=64)
    platform: str = Field("", max_length=200)
    python: str = Field("", max_length=64)
    folder: str = Field("", max_length=4096)
    display: bool = False


@transaction.atomic
def admit(
    *, profile: str, machine_id: str = "", hostname: str = "", tags: Sequence[str] = ()
) -> tuple[Runner, str]:
    """A new runner and its token, of which only a digest is kept."""
    if not is_name(profile) or profile in (DEFAULT_PROFILE, LOCAL_PROFILE):
        raise InvalidInputError(
            f"{profile[:100]!r} cannot be a runner's profile. Use up to 64 letters, digits, dots, "
            f"dashes and underscores, and neither {DEFAULT_PROFILE} nor {LOCAL_PROFILE}."
        )
    token = secrets.token_urlsafe(32)
    runner = Runner.objects.create(
        name=f"{profile[:55]}-{secrets.token_hex(4)}",
        profile=profile,
        token_digest=_digest(token),
        machine_id=machine_id,
        hostname=hostname,
        tags=_tags(tags),
    )
    events.record("runner_enrolled", subject=runner.name, profile=profile, hostname=hostname)
    return runner, token


def holder_of(token: str) -> Runner | None:
    if runner := known_holder_of(token):
        return runner
    # In a transaction, so that a revocation comes wholly before or after.
    with transaction.atomic():
        held = Runner.objects.in_service().select_for_update()
        if runner := held.filter(token_digest=_digest(token)).first():
            _holders[runner.token_digest] = runner
    return runner


def known_holder_of(token: str) -> Runner | None:
    """The same with no query, among the runners that have called since the daemon started."""
    return _holders.get(_digest(token))


def was_revoked(token: str) -> bool:
    return Runner.objects.filter(token_digest=_digest(token)).exclude(revoked_at=None).exists()


def revoke(runner: Runner, *, actor: str) -> None:
    if runner.url:
        raise ConflictError(
            f"{runner} is a direct runner, which holds no token of this daemon. Take {runner.url} "
            "out of runner-map.json or the EMERGE_RUNNER_* variables."
        )
    with transaction.atomic():
        if Runner.objects.in_service().filter(pk=runner.pk).update(revoked_at=timezone.now()):
            events.record("runner_revoked", subject=runner.name, actor=actor)
        transaction.on_commit(lambda: _shut_out_everywhere(runner))


def named(name: str) -> list[Runner]:
    """The runner with this id, or those with this profile."""
    found = Runner.objects.in_service().filter(Q(name=name) | Q(profile=name)).order_by("name")
    if not (runners := list(found)):
        raise NotFoundError(
            f"There is no runner or profile {name[:100]!r}. `emerge runner-status` lists them."
        )
    return runners


def logs(runner: Runner, lines: int = 100) -> str:
    command = {"type": "logs", "lines": lines}
    result = links.of(runner).call(command, timeout_s=_LONGEST_LOGS_S)
    return redact(str(result.get("text") or result.get("error", "")))


def describe(runner: Runner, description: Description) -> None:
    """Keep what it has said of itself. What it left out stays as it was."""
    said = description.model_dump(exclude_unset=True)
    if "tags" in said:
        said["tags"] = _tags(description.tags)
    Runner.objects.filter(pk=runner.pk).update(**said, seen_at=timezone.now())
    runner.refresh_from_db()


def note_online(runner: Runner) -> None:
    now = timezone.now()
    with transaction.atomic():
        Runner.objects.filter(pk=runner.pk).update(connected_at=now, seen_at=now)
        events.record("runner_online", subject=runner.name, profile=runner.profile)
    runner_connected.send(None, runner=runner)


@transaction.atomic
def note_offline(runner: Runner) -> None:
    Runner.objects.filter(pk=runner.pk).update(seen_at=timezone.now())
    events.record("runner_offline", subject=runner.name, profile=runner.profile)


def shut_out_the_revoked() -> None:
    """For when another daemon's word of it was lost."""
    for runner in Runner.objects.filter(url="").exclude(revoked_at=None):
        if runner.token_digest in _holders:
            _shut_out(runner)


def _shut_out_everywhere(runner: Runner) -> None:
    _shut_out(runner)
    _shut_out.at_others(runner)


@cluster.shared
def _shut_out(runner: Runner) -> None:
    _holders.pop(runner.token_digest, None)
    links.of(runner).close("was revoked")


def _tags(tags: Sequence[str]) -> list[str]:
    return sorted({tag.lower() for tag in tags})


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()

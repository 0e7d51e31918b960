"""Enrolment codes: making one, spending it, and following what became of it."""

import hashlib
import itertools
import re
import secrets
import unicodedata
from collections.abc import Sequence
from datetime import timedelta
from enum import StrEnum

from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from pydantic import BaseModel, Field

from journal import events
from journal.errors import EmergeError, InvalidInputError, NotFoundError
from runners import fleet, links
from runners.models import Runner
from runners.models.enrolments import Enrolment
from runners.places import DEFAULT_PROFILE, LOCAL_PROFILE
from runners.remote.protocol import is_name

LIFETIME = timedelta(minutes=30)
_RESERVED = (DEFAULT_PROFILE, LOCAL_PROFILE)
_MOST_TAGS = 100
_NAME_RULE = "Use up to 64 letters, digits, dots, dashes and underscores"
_NEW_LINE = "Get a new line from Add runner in the cockpit, or from `emerge runner-install-url`."


class UnknownCodeError(EmergeError):
    pass


class SpentCodeError(EmergeError):
    pass


class ExpiredCodeError(EmergeError):
    pass


class Application(BaseModel):
    """What a machine sends with its code."""

    profile: str = ""
    machine_id: str = Field("", max_length=200)
    hostname: str = Field("", max_length=255)
    tags: list[str] = []
    # The token of an earlier installation there, so that it stays one runner.
    token: str = Field("", repr=False)


class State(StrEnum):
    WAITING = "waiting"
    EXPIRED = "expired"
    # Its machine has a token, and is not connected.
    ENROLLED = "enrolled"
    ONLINE = "online"
    REVOKED = "revoked"


class Progress(BaseModel):
    state: State
    runner_id: str = ""
    runner_profile: str = ""
    hostname: str = ""


@transaction.atomic
def issue(
    *, profile: str = "", tags: Sequence[str] = (), lifetime: timedelta = LIFETIME, actor: str
) -> tuple[Enrolment, str]:
    """A new enrolment and its code, which cannot be had again."""
    _check(profile, tags)
    code = secrets.token_hex(16)
    enrolment = Enrolment.objects.create(
        digest=_digest(code), profile=profile, tags=list(tags), expires_at=timezone.now() + lifetime
    )
    events.record("enrolment_issued", actor=actor, enrolment=enrolment.pk, profile=profile)
    return enrolment, code


def unspent(code: str) -> Enrolment:
    enrolment = Enrolment.objects.filter(digest=_digest(code)).first()
    if enrolment is None:
        raise UnknownCodeError(f"This daemon knows no such enrolment code. {_NEW_LINE}")
    if enrolment.runner_id:
        raise SpentCodeError(
            f"This enrolment code has been used, and each works for one machine. {_NEW_LINE} "
            "On the machine that used it, ~/.emerge/runner/emerge-runner status shows the runner. "
            "One that was revoked, or has lost its token, needs a new line too."
        )
    if enrolment.expired:
        raise ExpiredCodeError(
            f"This enrolment code expired at {enrolment.expires_at:%Y-%m-%d %H:%M} UTC. {_NEW_LINE}"
        )
    return enrolment


def was_spent_on(code: str, hostname: str) -> bool:
    spent = Enrolment.objects.filter(digest=_digest(code), runner__hostname__iexact=hostname)
    return bool(hostname) and spent.exists()


def recognise(fingerprint: str) -> None:
    """Refuse unless this is the first half of the digest of a token, even a revoked one."""
    holders = Runner.objects.filter(token_digest__startswith=fingerprint)
    if not (re.fullmatch("[0-9a-f]{32}", fingerprint) and holders.exists()):
        raise UnknownCodeError("This daemon has issued no token with that fingerprint.")


@transaction.atomic
def redeem(code: str, application: Application) -> tuple[Runner, str]:
    """The machine's runner and token. A refusal leaves the code unspent."""
    Enrolment.objects.select_for_update().filter(digest=_digest(code)).first()
    enrolment = unspent(code)
    profile = application.profile or enrolment.profile
    tags = [*enrolment.tags, *application.tags]
    _check(profile, tags)
    if application.token and (runner := fleet.holder_of(application.token)):
        token = application.token
        _enrol_again(runner, profile, tags)
    else:
        runner, token = fleet.admit(
            profile=profile or _profile_of_its_own(application),
            machine_id=application.machine_id,
            hostname=application.hostname,
            tags=tags,
        )
    enrolment.runner = runner
    enrolment.save(update_fields=["runner"])
    return runner, token


def progress(enrolment_id: int) -> Progress:
    enrolment = Enrolment.objects.select_related("runner").filter(pk=enrolment_id).first()
    if enrolment is None:
        raise NotFoundError(f"There is no enrolment {enrolment_id}. {_NEW_LINE}")
    if (runner := enrolment.runner) is None:
        return Progress(state=State.EXPIRED if enrolment.expired else State.WAITING)
    state = State.ONLINE if links.of(runner).online else State.ENROLLED
    return Progress(
        state=State.REVOKED if runner.revoked_at else state,
        runner_id=runner.name,
        runner_profile=runner.profile,
        hostname=runner.hostname,
    )


def _enrol_again(runner: Runner, profile: str, tags: list[str]) -> None:
    """What the new line does not name stays as it was."""
    if profile:
        Runner.objects.filter(pk=runner.pk).update(profile=profile)
    fleet.describe(runner, fleet.Description(tags=tags) if tags else fleet.Description())
    events.record(
        "runner_enrolled", subject=runner.name, profile=runner.profile, hostname=runner.hostname
    )


def _profile_of_its_own(application: Application) -> str:
    """Two machines that merely share a host name must not stand in for each other."""
    plain = unicodedata.normalize("NFKD", application.hostname).encode("ascii", "ignore").decode()
    stem = re.sub(r"[^a-z0-9_.-]+", "-", plain.lower())[:56].strip("-.") or "runner"
    # A machine that was uninstalled gets its profile back, and with it its pipelines.
    others = Runner.objects.exclude(revoked_at__isnull=False, machine_id=application.machine_id)
    rivals = others.filter(Q(profile__startswith=stem) | Q(name__startswith=stem))
    taken = {*_RESERVED, *itertools.chain(*rivals.values_list("profile", "name"))}
    candidates = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    return next(profile for profile in candidates if profile not in taken)


def _check(profile: str, tags: Sequence[str]) -> None:
    if profile and (not is_name(profile) or profile in _RESERVED):
        raise InvalidInputError(
            f"{profile[:100]!r} cannot be a runner's profile. {_NAME_RULE}, "
            f"and neither {DEFAULT_PROFILE} nor {LOCAL_PROFILE}."
        )
    for tag in tags:
        if not is_name(tag):
            raise InvalidInputError(f"{tag[:100]!r} cannot be a tag. {_NAME_RULE}.")
    if len(tags) > _MOST_TAGS:
        raise InvalidInputError(f"A runner can have at most {_MOST_TAGS} tags.")


def _digest(code: str) -> str:
    return hashlib.sha256(code.encode(errors="replace")).hexdigest()

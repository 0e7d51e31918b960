from datetime import timedelta
from http import HTTPStatus
from typing import Annotated

from django.http import HttpRequest
from ninja import Router
from ninja.errors import HttpError
from pydantic import Field

from cockpit.api.conventions import Body, Success, actor_of
from cockpit.people import person_of
from cockpit.runner_routes.installing import asked_at
from journal.errors import ConflictError, InvalidInputError
from runners import deploying, distribution, enrolment, fleet, installers
from runners.models import Runner

router = Router(tags=["runners"])

_WEEK_S = 7 * 24 * 3600


class Fleet(fleet.Report, Success):
    # What `runner-deploy` would bring each runner to.
    build: str


class Profiles(Success):
    profiles: list[str]


class NewEnrolment(Body):
    profile: str = ""
    tags: list[str] = []
    expires_in_s: float = Field(enrolment.LIFETIME.total_seconds(), gt=0, le=_WEEK_S)


class Invitation(installers.Invitation, Success):
    pass


class Progress(enrolment.Progress, Success):
    pass


class Log(Success):
    runner_id: str
    text: str


class Targets(Body):
    # A profile or a runner id.
    runner: str = ""
    all: bool = False
    wait_s: float = Field(deploying.WAIT_S, ge=0, le=3600)


class Deployment(deploying.Deployment, Success):
    pass


class Named(Body):
    # A runner id, or the profile of a single runner.
    runner: str


class Revoked(Success):
    runner_id: str


@router.get("/runners", response=Fleet)
def list_runners(request: HttpRequest) -> Fleet:
    return Fleet(**dict(fleet.report()), build=distribution.current().build)


@router.get("/control-plane/runner-profiles", response=Profiles)
def list_profiles(request: HttpRequest) -> Profiles:
    return Profiles(
        profiles=sorted({*Runner.objects.in_service().values_list("profile", flat=True)})
    )


@router.post("/runners/enrolments", response=Invitation)
def invite(request: HttpRequest, new: NewEnrolment) -> Invitation:
    """A code that lets one machine in, and the lines that install a runner with it."""
    invitation = installers.invite(
        asked_at(request),
        profile=new.profile,
        tags=new.tags,
        lifetime=timedelta(seconds=new.expires_in_s),
        actor=actor_of(request),
    )
    return Invitation(**dict(invitation))


@router.get("/control-plane/runner-install-url", response=Invitation)
def install_url(request: HttpRequest, profile: str = "") -> Invitation:
    """The same as POST /api/runners/enrolments, and open only to those who may make changes."""
    person = person_of(request)
    if not person.may_change:
        refusal = f"{person.name} can look, but not add a runner. Ask someone who is staff."
        raise HttpError(HTTPStatus.FORBIDDEN, refusal)
    return invite(request, NewEnrolment(profile=profile))


@router.get("/runners/enrolments/{int:enrolment_id}", response=Progress)
def follow_enrolment(request: HttpRequest, enrolment_id: int) -> Progress:
    """Whether a machine has used the code, and is online."""
    return Progress(**dict(enrolment.progress(enrolment_id)))


@router.get("/runners/logs", response=Log)
def read_log(
    request: HttpRequest, runner: str, lines: Annotated[int, Field(ge=1, le=10_000)] = 100
) -> Log:
    found = _only(runner)
    return Log(runner_id=found.name, text=fleet.logs(found, lines))


@router.post("/runners/deploy", response=Deployment)
def deploy(request: HttpRequest, targets: Targets) -> Deployment:
    """Update runners to this daemon's release. `complete` says whether all of them took it."""
    if targets.all == bool(targets.runner):
        raise InvalidInputError("Give either `runner`, a profile or a runner id, or `all`.")
    everyone = Runner.objects.in_service().order_by("name")
    runners = list(everyone) if targets.all else fleet.named(targets.runner)
    deployment = deploying.deploy(runners, wait_s=targets.wait_s, actor=actor_of(request))
    return Deployment(**dict(deployment))


@router.post("/runners/revoke", response=Revoked)
def revoke(request: HttpRequest, given: Named) -> Revoked:
    """End a runner's token and its connection, for good."""
    runner = _only(given.runner)
    fleet.revoke(runner, actor=actor_of(request))
    return Revoked(runner_id=runner.name)


def _only(name: str) -> Runner:
    first, *others = fleet.named(name)
    if others:
        ids = ", ".join(runner.name for runner in (first, *others))
        raise ConflictError(f"Several runners have the profile {name}. Name one of {ids}.")
    return first

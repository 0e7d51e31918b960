"""Running a pipeline, and a person's decisions about its versions and its writes."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Router
from pydantic import Field, TypeAdapter, ValidationError

from cockpit import decisions
from cockpit.api.conventions import Body, Success, actor_of, intent_named, note_run_by_hand
from cockpit.people import TOKEN_HOLDER, person_of
from connectors.catalog import VersionEntry
from journal.errors import InvalidInputError
from pipelines import files, plans, running, versions, writes
from pipelines.arguments import Values
from pipelines.models import Run, Version
from pipelines.results import PipelineResult
from policy import settings_file
from policy.lifecycle import Stage
from policy.models import Intent
from policy.signatures import Signature
from runners.places import DEFAULT_PROFILE, Caller, Place

router = Router(tags=["pipelines"])

_VALUES: TypeAdapter[dict[str, Any]] = TypeAdapter(Values)


class Placed(Body):
    intent_signature: str
    target_profile: str = DEFAULT_PROFILE


class RunRequest(Placed):
    args: Values = {}
    text_args: dict[str, str] = Field({}, description="Values for the pipeline's schema to type")
    idempotency_key: str = Field("", max_length=200)


class Choice(Placed):
    version: str = Field("", max_length=64, description="The start of a version's hash")


class Decision(Body):
    decision: Literal["approve", "reject", "rollback", "portable"]
    state: str = Field(description="The version's state when you looked at it")


class Resolution(Body):
    intent_signature: str
    run_id: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    note: str = Field("", max_length=writes.LONGEST_NOTE)


class Decided(VersionEntry, Success):
    intent_signature: str
    stage: Stage
    py_path: str = ""
    yaml_path: str = ""

    @classmethod
    def about(cls, version: Version, **more: object) -> "Decided":
        intent = Intent.objects.get(pk=version.intent_id)
        named = {"intent_signature": intent.signature, "stage": intent.stage}
        entry = dict(VersionEntry.of(version))
        return cls.model_validate(entry | named | files.paths_of(version) | more)


class RolledBack(Decided):
    restored: list[VersionEntry]


class Resolved(Success):
    intent_signature: str
    run_ids: list[int]


@router.post("/pipelines/run", response=PipelineResult)
def run(request: HttpRequest, given: RunRequest) -> HttpResponse:
    """Run the active version. A 4xx means that nothing ran; a run that failed has `ok` false."""
    settings_file.take_up()
    caller, in_browser = Caller.of_request(request.headers), person_of(request) != TOKEN_HOLDER
    if in_browser:
        caller = replace(caller, session=actor_of(request))
    call = running.Call(
        caller, caller.place(given.target_profile), given.idempotency_key, direct=True
    )
    signature = Signature.parse(given.intent_signature)
    result = running.run_pipeline(signature, _arguments(signature, given, call), call)
    if in_browser:
        note_run_by_hand(request, result)
    return JsonResponse(result.sent())


@router.post("/pipelines/approve", response=Decided)
def approve(request: HttpRequest, given: Choice) -> Decided:
    """Activate the newest pending version, else a suspended one, or the one that is named."""
    intent, place, actor = _subject(request, given)
    return Decided.about(versions.approve(intent, place, version=given.version, actor=actor))


@router.post("/pipelines/reject", response=Decided)
def reject(request: HttpRequest, given: Choice) -> Decided:
    """Turn a pending version down."""
    intent, place, actor = _subject(request, given)
    return Decided.about(versions.reject(intent, place, version=given.version, actor=actor))


@router.post("/pipelines/rollback", response=RolledBack)
def roll_back(request: HttpRequest, given: Placed) -> Decided:
    """Withdraw the active version. What it replaced serves again."""
    intent, place, actor = _subject(request, given)
    withdrawn, restored = versions.roll_back(intent, place, actor=actor)
    return RolledBack.about(withdrawn, restored=[VersionEntry.of(version) for version in restored])


@router.post("/pipelines/versions/{version_id}", response=Decided)
def decide(request: HttpRequest, version_id: int, given: Decision) -> Decided:
    """Decide about one exact version. If it has changed since, a 409 gives the difference."""
    actor = actor_of(request)
    return Decided.about(decisions.decide(version_id, given.decision, given.state, actor=actor))


@router.post("/pipelines/resolve", response=Resolved)
def resolve(request: HttpRequest, given: Resolution) -> Resolved:
    """Record that a person has checked a write of unknown outcome, so that it may run again."""
    intent = intent_named(given.intent_signature)
    ids = writes.resolve(intent, run_id=given.run_id, note=given.note, actor=actor_of(request))
    return Resolved(intent_signature=intent.signature, run_ids=ids)


def _subject(request: HttpRequest, given: Placed) -> tuple[Intent, Place, str]:
    place = Caller.of_request(request.headers).place(given.target_profile)
    return intent_named(given.intent_signature), place, actor_of(request)


def _arguments(signature: Signature, given: RunRequest, call: running.Call) -> dict[str, Any]:
    if not given.text_args:
        return given.args
    if twice := sorted(given.args.keys() & given.text_args.keys()):
        raise InvalidInputError(f"Nothing ran: `{twice[0]}` was given twice. Give it once.")
    # A repeat is due its first reply whatever has become of the pipeline, so it is typed as then.
    first = Run.objects.keyed(call.key).filter(intent__signature=str(signature)).first()
    if first and first.version:
        plan = plans.Plan(first.version.intent, first.change, first.version)
    else:
        plan = plans.plan_for(signature, call.place)
    try:
        return _VALUES.validate_python(given.args | plan.from_text(given.text_args))
    except ValidationError as error:
        raise InvalidInputError.about("Nothing ran, as an argument is not valid", error) from None

from django.conf import settings
from django.db import transaction
from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from cockpit.api.conventions import Body, Limit, Offset, Success, actor_of, epoch_ms, intent_named
from connectors.catalog import IntentEntry, PolicyReport, entries_of, policy_report
from connectors.hub.pipeline_sync import is_on_the_hub
from pipelines import versions
from policy import registry
from policy.lifecycle import Stage
from policy.models import Intent, Transition
from policy.signatures import Signature

router = Router(tags=["intents"])


class Policy(PolicyReport, Success):
    # What Emerge 0.3 sent. A daemon whose database is missing or corrupt does not start.
    session_id: str
    state_root: str
    registry_exists: bool = True
    registry_corrupt: bool = False


class TransitionEntry(BaseModel):
    ts_ms: int
    from_stage: Stage
    to_stage: Stage
    reason: str
    detail: str
    actor: str
    attempts: int
    success_rate: float | None
    verify_rate: float | None
    human_fix_rate: float | None

    @classmethod
    def of(cls, transition: Transition) -> "TransitionEntry":
        return cls.model_validate(vars(transition) | {"ts_ms": epoch_ms(transition.at)})


class History(Success):
    intent_signature: str
    stage: Stage
    transition_history: list[TransitionEntry]
    last_demotion: TransitionEntry | None


class Keyed(Body):
    key: str


class Change(Keyed):
    stage: Stage | None = None
    frozen: bool | None = None


class Changed(Success):
    intent: IntentEntry


class Deleted(Success):
    key: str
    # Only there if the next sync takes its pipeline off the hub.
    leaves_the_hub: bool | None = None


@router.get("/policy", response=Policy)
def policy(
    request: HttpRequest, connector: str = "", offset: Offset = 0, limit: Limit | None = None
) -> Policy:
    """The intents and their pipelines, most recently used first."""
    report = policy_report(connector=connector.lower(), offset=offset, limit=limit)
    session, home = settings.EMERGE_SESSION_ID, str(settings.EMERGE_HOME)
    return Policy(**dict(report), session_id=session, state_root=home)


@router.get("/control-plane/intent-history", response=History)
def intent_history(request: HttpRequest, intent: str, limit: Limit = 100) -> History:
    """An intent's latest changes of stage, oldest first."""
    found = Intent.objects.named(Signature.parse(intent))
    moves = [TransitionEntry.of(transition) for transition in found.transitions.order_by("pk")]
    demotions = [move for move in moves if move.to_stage.rank < move.from_stage.rank]
    return History(
        intent_signature=found.signature,
        stage=Stage(found.stage),
        transition_history=moves[-limit:],
        last_demotion=demotions[-1] if demotions else None,
    )


@router.post("/control-plane/policy/set", response=Changed)
def set_intent(request: HttpRequest, change: Change) -> Changed:
    """Move an intent by hand, and freeze or unfreeze it. A frozen one moves only with `frozen`."""
    intent, actor = intent_named(change.key), actor_of(request)
    with transaction.atomic():
        if change.frozen is not None and change.stage not in (None, intent.stage):
            registry.set_frozen(intent.parsed, False, actor=actor)
        if change.stage:
            registry.set_stage(intent.parsed, change.stage, actor=actor)
        if change.frozen is not None:
            registry.set_frozen(intent.parsed, change.frozen, actor=actor)
    return Changed(intent=entries_of(Intent.objects.filter(pk=intent.pk))[0])


@router.post("/control-plane/policy/freeze", response=Changed)
def freeze(request: HttpRequest, given: Keyed) -> Changed:
    return set_intent(request, Change(key=given.key, frozen=True))


@router.post("/control-plane/policy/unfreeze", response=Changed)
def unfreeze(request: HttpRequest, given: Keyed) -> Changed:
    return set_intent(request, Change(key=given.key, frozen=False))


@router.post("/control-plane/policy/dismiss", response=Success)
def dismiss_demotion(request: HttpRequest, given: Keyed) -> Success:
    """Take an intent's demotion off the list of what needs a person."""
    registry.dismiss_demotion(Signature.parse(given.key), actor=actor_of(request))
    return Success()


@router.post("/control-plane/policy/delete", response=Deleted, exclude_none=True)
def delete_intent(request: HttpRequest, given: Keyed) -> Deleted:
    """Forget an intent and its versions. Its files are set aside."""
    intent = intent_named(given.key)
    shared = is_on_the_hub(intent.parsed)
    versions.delete_intent(intent, actor=actor_of(request))
    return Deleted(key=intent.signature, leaves_the_hub=shared or None)

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel

from cockpit.api.conventions import Limit, Offset, Success, epoch_ms
from connectors.catalog import PolicyReport, policy_report
from policy.lifecycle import Stage
from policy.models import Intent, Transition
from policy.signatures import Signature

router = Router(tags=["intents"])


class Policy(PolicyReport, Success):
    pass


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


@router.get("/policy", response=Policy)
def policy(
    request: HttpRequest, connector: str = "", offset: Offset = 0, limit: Limit | None = None
) -> Policy:
    """The intents and their pipelines, most recently used first."""
    return Policy(**dict(policy_report(connector=connector.lower(), offset=offset, limit=limit)))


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

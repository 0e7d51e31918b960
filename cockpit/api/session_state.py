"""A session's deltas and risks, and what the hooks would tell its agent."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

from django.http import HttpRequest
from ninja import Router
from pydantic import AliasChoices, BaseModel, Field

from cockpit import previews
from cockpit.api.conventions import Success, actor_of
from cockpit.api.records import PageSize
from cockpit.api.sessions import InjectionEntry, InSession, session_scope
from cockpit.scopes import Scope
from journal.errors import NotFoundError
from plugin import deltas, risks
from plugin.models import EVERY_SESSION, Reconciled, Verification
from plugin.reflection import reflection
from plugin.state import DeltaEntry, RiskEntry, State, state_of
from policy.signatures import Signature
from runners.places import Caller

router = Router(tags=["sessions"])

_MS = timedelta(milliseconds=1)
_LONGEST_SNOOZE = timedelta(days=365)
_INJECTIONS = 20

SignatureText = Annotated[str, Field(validation_alias=AliasChoices("intent_signature", "sig"))]


class SessionState(State, Success):
    risks: list[RiskEntry] = Field(description="The snoozed and the handled too")


class HookFields(BaseModel):
    turn_count: int
    compactions: int
    active_span_id: str | None
    active_span_intent: str | None
    verification_state: Verification


class HookState(Success):
    session_id: str
    hook_fields: HookFields
    context_preview: str = Field(description="Exactly what `prompt` would get, if typed next")
    context_after_compaction: str
    budget: int
    injections: list[InjectionEntry] = Field(description="The latest 20")


class Reflection(Success):
    exists: bool
    folder: str
    summary: str


class Reconciling(InSession):
    delta_id: str
    outcome: Reconciled
    intent_signature: SignatureText = ""


class NewRisk(InSession):
    text: str
    intent_signature: SignatureText = ""


class RiskChange(InSession):
    risk_id: str
    action: risks.Change
    reason: str = Field("", max_length=risks.LONGEST_TEXT)
    snooze_duration_ms: int = Field(risks.USUAL_SNOOZE // _MS, ge=1, le=_LONGEST_SNOOZE // _MS)


class OneDelta(Success):
    delta: DeltaEntry


class OneRisk(Success):
    risk: RiskEntry


@router.get("/control-plane/state", response=SessionState)
def state(request: HttpRequest, session_id: str = "", limit: PageSize = 100) -> SessionState:
    """A session's deltas and risks, newest first."""
    scope = session_scope(request, session_id)
    every = [RiskEntry.of(risk) for risk in scope.risks().order_by("-pk")[:limit]]
    return SessionState(**dict(state_of(scope.session, most=limit)), risks=every)


@router.get("/control-plane/hook-state", response=HookState)
def hook_state(
    request: HttpRequest,
    session_id: str = "",
    prompt: Annotated[str, Field(max_length=previews.LONGEST_PROMPT)] = "",
) -> HookState:
    """What was injected, and what would be. A session without hooks is shown as a new one."""
    scope = session_scope(request, session_id)
    conversation = scope.conversation() or previews.new_conversation(_folder(request, scope))
    preview, now = previews.Preview.of(conversation, prompt), state_of(scope.session, most=0)
    counts = {"turn_count": conversation.prompts, "compactions": conversation.compactions}
    injections = scope.injections().order_by("-pk")[:_INJECTIONS]
    return HookState(
        session_id=scope.session,
        hook_fields=HookFields.model_validate(dict(now) | counts),
        context_preview=preview.for_prompt,
        context_after_compaction=preview.after_compaction,
        budget=preview.budget,
        injections=[InjectionEntry.of(injection) for injection in injections],
    )


@router.get("/control-plane/reflection-cache", response=Reflection)
def read_reflection(request: HttpRequest, session_id: str = "") -> Reflection:
    """What is proven and what broke, in the session's project. It is made afresh each time."""
    folder = _folder(request, session_scope(request, session_id))
    summary = reflection(Caller("", Path(folder)).place())
    return Reflection(exists=bool(summary), folder=folder, summary=summary)


@router.post("/control-plane/delta/reconcile", response=OneDelta)
def reconcile(request: HttpRequest, body: Reconciling, session_id: str = "") -> OneDelta:
    """`correct` counts as a human fix of its intent, and `retract` as a failure."""
    named = body.named(session_id)
    delta = deltas.reconcile(
        body.delta_id,
        body.outcome,
        signature=Signature.parse(body.intent_signature) if body.intent_signature else None,
        session=Scope.known(named).session if named else None,
        actor=actor_of(request),
    )
    return OneDelta(delta=DeltaEntry.of(delta))


@router.post("/control-plane/risk/add", response=OneRisk)
def add_risk(request: HttpRequest, body: NewRisk, session_id: str = "") -> OneRisk:
    """With no session, every session's agent is told of it."""
    session = Scope.known(body.named(session_id)).session
    risk = risks.add(session, body.text, signature=body.intent_signature, actor=actor_of(request))
    return OneRisk(risk=RiskEntry.of(risk))


@router.post("/control-plane/risk/update", response=OneRisk)
def update_risk(request: HttpRequest, body: RiskChange, session_id: str = "") -> OneRisk:
    risk, session = risks.named(body.risk_id), Scope.known(body.named(session_id)).session
    if session and risk.session not in (session, EVERY_SESSION):
        raise NotFoundError(f"The risk {risk} is another session's.")
    snooze = body.snooze_duration_ms * _MS
    risks.update(risk, body.action, reason=body.reason, snooze=snooze, actor=actor_of(request))
    return OneRisk(risk=RiskEntry.of(risk))


def _folder(request: HttpRequest, scope: Scope) -> str:
    return scope.summary.folder or str(Caller.of_request(request.headers).folder)

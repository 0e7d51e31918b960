"""The action queue: its types, the tray, submitting, and delivery to watchers."""

from typing import Annotated, Any, Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import BaseModel, Field, JsonValue

from cockpit.actions import delivery, submitting, tray
from cockpit.api.conventions import Body, Limit, Offset, Success, actor_of, epoch_ms
from cockpit.models import Action, ActionState
from journal import action_types
from journal.action_types import AgentAction, Hazard
from journal.watchers import Identity

router = Router(tags=["action queue"])

RowId = Annotated[int, Field(ge=1, lt=2**63)]
PanelName = Annotated[str, Field(max_length=500, description="The panel that asks, if one does")]


class TypeEntry(BaseModel):
    type: str
    hazard: Hazard
    description: str
    for_agent: bool
    json_schema: dict[str, Any] = Field(serialization_alias="schema")


class Types(Success):
    types: list[TypeEntry]


class ActionEntry(BaseModel):
    id: int
    # Both are empty while it is staged.
    action_id: str
    event_id: str
    type: str
    payload: dict[str, Any]
    summary: str
    detail: str
    for_agent: bool
    state: ActionState
    note: str
    owner: str
    panel: str
    ts_ms: int
    watcher: str
    # An earlier watcher took it and never acknowledged it, so the agent may have seen it.
    repeat: bool
    delivered_ts_ms: int | None

    @classmethod
    def of(cls, action: Action) -> "ActionEntry":
        derived = {
            "action_id": action.action_id,
            "event_id": action.submission,
            "ts_ms": epoch_ms(action.at),
            "repeat": action.takers > 1,
            "delivered_ts_ms": action.delivered_at and epoch_ms(action.delivered_at),
        }
        return cls.model_validate(vars(action) | derived)


class OneAction(Success):
    action: ActionEntry


class Actions(Success):
    action_count: int
    actions: list[ActionEntry]

    @classmethod
    def of(cls, actions: list[Action], count: int | None = None) -> "Actions":
        entries = [ActionEntry.of(action) for action in actions]
        return cls(action_count=len(entries) if count is None else count, actions=entries)


class Submitted(Actions):
    event_id: str

    @classmethod
    def about(cls, submission: submitting.Submission) -> "Submitted":
        return cls(event_id=submission.id, **dict(Actions.of(submission.actions)))


class Batch(Body):
    actions: list[JsonValue] = Field(description="Each has its fields beside its `type`")


class Staging(Body):
    action: JsonValue
    panel: PanelName = ""


class Removal(Body):
    ids: list[RowId] | None = Field(None, max_length=1000, description="By default, all")
    panel: PanelName = ""


class Removed(Success):
    removed: int


class Seen(Body):
    ids: list[RowId]


class Outcome(Body):
    state: Literal["applied", "failed"]
    note: str = Field("", max_length=4000)


@router.get("/action-types", response=Types, by_alias=True)
def list_action_types(request: HttpRequest) -> Types:
    return Types(
        types=[
            TypeEntry(
                type=name,
                hazard=kind.hazard,
                description=(kind.__doc__ or "").partition("\n")[0],
                for_agent=issubclass(kind, AgentAction),
                json_schema=kind.model_json_schema(),
            )
            for name, kind in action_types.known().items()
        ]
    )


@router.post("/submit", response=Submitted)
def submit(request: HttpRequest, given: Batch) -> Submitted:
    """Apply the daemon's actions and queue the agent's. A 4xx means that none took effect."""
    return Submitted.about(submitting.submit(given.actions, actor=actor_of(request)))


@router.get("/tray", response=Actions)
def read_tray(request: HttpRequest) -> Actions:
    """What the caller has staged."""
    return Actions.of(list(Action.objects.tray_of(actor_of(request))))


@router.post("/tray", response=OneAction)
def stage(request: HttpRequest, given: Staging) -> OneAction:
    row = tray.stage(given.action, owner=actor_of(request), panel=given.panel)
    return OneAction(action=ActionEntry.of(row))


@router.post("/tray/remove", response=Removed)
def unstage(request: HttpRequest, given: Removal) -> Removed:
    return Removed(removed=tray.remove(given.ids, owner=actor_of(request), panel=given.panel))


@router.post("/tray/submit", response=Submitted)
def submit_tray(request: HttpRequest, given: Seen) -> Submitted:
    """Submit these staged actions, all or none. Any others stay in the tray."""
    return Submitted.about(submitting.submit_tray(given.ids, owner=actor_of(request)))


@router.get("/actions", response=Actions)
def list_actions(
    request: HttpRequest,
    state: Literal["queued", "delivered", "applied", "failed"] | None = None,
    event_id: str = "",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Actions:
    """Submitted actions, newest first."""
    found = Action.objects.submitted().order_by("-pk")
    if state:
        found = found.filter(state=state)
    if event_id:
        found = found.filter(submission=event_id)
    return Actions.of(list(found[offset : offset + limit]), found.count())


@router.post("/actions/take", response=Actions)
def take(request: HttpRequest, watcher: Identity) -> Actions:
    """Hold the oldest free submission's actions, until acknowledged or the watcher goes."""
    return Actions.of(delivery.take(watcher))


@router.get("/actions/{action_id}", response=OneAction)
def read_action(request: HttpRequest, action_id: str) -> OneAction:
    return OneAction(action=ActionEntry.of(delivery.named(action_id)))


@router.post("/actions/{action_id}/ack", response=OneAction)
def acknowledge(request: HttpRequest, action_id: str, watcher: Identity) -> OneAction:
    """Say that the action has been printed for the agent."""
    return OneAction(action=ActionEntry.of(delivery.acknowledge(action_id, watcher)))


@router.post("/actions/{action_id}/outcome", response=OneAction)
def report(request: HttpRequest, action_id: str, given: Outcome) -> OneAction:
    """Say what the agent made of an action."""
    applied, actor = given.state == "applied", actor_of(request)
    action = delivery.report(action_id, applied=applied, note=given.note, actor=actor)
    return OneAction(action=ActionEntry.of(action))


@router.post("/actions/{action_id}/withdraw", response=OneAction)
def withdraw(request: HttpRequest, action_id: str) -> OneAction:
    """Take back a queued action that no watcher holds."""
    return OneAction(action=ActionEntry.of(delivery.withdraw(action_id, actor=actor_of(request))))

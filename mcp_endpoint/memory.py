"""The tools that mine the user's profile, and load it."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from journal.errors import InvalidInputError
from mcp_endpoint.tool import ACTOR, Input, Tool, refuse_unused
from memory import ingestion, projects
from memory.evolution import mirror, recall, tasks
from memory.mining import plans, reducing, reporting
from memory.models.profile import Domain, Register
from memory.profile import reports, serving
from plugin import consent
from plugin.models import session_of
from runners.places import Caller

_MOST_SEGMENTS, _MOST_NOTES, _LONGEST_RULES = 50, 4, 1000
_TAKES = {
    "plan": {"mode"},
    "approve": {"plan_hash"},
    "segment": {"segment_hash", "page"},
    "report": {"report"},
    "evidence": {"page"},
    "reduce": {"rules"},
    "archive": {"archive"},
}


class MemoryInput(Input):
    action: Literal[
        "status", "ingest", "plan", "approve", "segment", "report", "evidence", "reduce", "archive"
    ]
    mode: Literal["full", "preview"] = "full"
    plan_hash: str = ""
    segment_hash: str = ""
    page: int = 1
    report: dict[str, Any] = Field({}, description="As the segment's instructions say")
    rules: list[dict[str, Any]] = Field([], description="As the evidence's instructions say")
    archive: dict[str, Any] = Field(
        {}, description="goal and in_progress as text; done, next and blockers as lists of text"
    )


class MemoryReply(BaseModel, extra="allow"):
    ok: bool


def icc_memory(given: MemoryInput, caller: Caller) -> MemoryReply:
    """The action archive keeps this session's state as notes for later ones in this project. Start
    an entry of done with "Lesson:" or "Preference:" where it is one. The other actions mine the
    user's profile from what they typed to their agents, only when they ask. In order: ingest; plan;
    approve its plan_hash; for each segment, segment and then report; evidence; reduce. The user is
    asked before ingest and approve. Every quote is checked."""
    refuse_unused(given, given.action, _TAKES.get(given.action, ()))
    return MemoryReply(ok=True, **_act(given, caller))


def _act(given: MemoryInput, caller: Caller) -> dict[str, Any]:
    reply: BaseModel
    match given.action:
        case "status":
            under_way = plans.progress()
            return _facts(reports.overview()) | ({"plan": _brief(under_way)} if under_way else {})
        case "ingest":
            consent.require(consent.ABOUT_INGESTING, caller)
            reply = ingestion.ingest(actor=ACTOR)
        case "plan":
            return _brief(plans.both()[plans.Mode(given.mode)])
        case "approve":
            if (plan := plans.named(given.plan_hash)).needs_a_yes:
                consent.require(consent.about_mining(plan), caller)
                plan = plans.approve(given.plan_hash, actor=ACTOR).plan
            # Applying a cached reduction again could undo a rollback, so only a person does that.
            return _brief(plan)
        case "archive":
            if not given.archive:
                raise InvalidInputError(
                    "To archive, send archive, with done or another of its fields."
                )
            project, session = mirror.project_in(caller.folder), session_of(caller.session)
            task, new = tasks.hand_in(project, given.archive, session=session, actor=ACTOR)
            return {"task_id": task.task_id, "status": task.status, "new": new}
        case "segment":
            reply = reporting.read(given.segment_hash, given.page)
        case "report":
            reply = reporting.hand_in(given.report, actor=ACTOR)
        case "evidence":
            reply = reducing.read(given.page)
        case "reduce":
            if "rules" not in given.model_fields_set:
                raise InvalidInputError("To reduce, send rules. An empty list says there are none.")
            reply = reducing.hand_in(given.rules, actor=ACTOR)
    return _facts(reply)


def _brief(plan: plans.Plan) -> dict[str, Any]:
    """With only the segments that still need a report, and of those the first few."""
    unread = [entry.segment_hash for entry in plan.segments if not entry.reported]
    if not plan.segments:
        step = "There are no messages. If the user wants, call the action ingest."
    elif not plan.reductions:
        step = "This history has been mined, so there is nothing to do."
    elif not plan.approved:
        step = "Tell the user the cost, and call the action approve with this plan_hash."
    elif unread:
        step = "Call the action segment for each of to_read. The action status has any more."
    else:
        step = "Call the action evidence."
    counted = {"segments": len(plan.segments), "to_read": unread[:_MOST_SEGMENTS]}
    return _facts(plan) | counted | {"cost": plan.cost, "next": step}


def _facts(reply: BaseModel) -> dict[str, Any]:
    return reply.model_dump(mode="json", exclude_none=True)


class LoadInput(Input):
    domain: Literal["work", "design", "write", "video"] = "work"
    # Pydantic's base class has a `register` of its own.
    voice: Literal["casual", "professional", ""] = Field(
        "", alias="register", description="For write. By default, both."
    )


def load_emulo_profile(given: LoadInput, caller: Caller) -> serving.Loaded:
    """Load the rules of how this user works, and with a domain also how they design, write or edit
    video. Call it before such a task, and follow them unless the user asks for something else."""
    register = Register(given.voice) if given.voice else None
    return serving.load(Domain(given.domain), projects.project_of(caller.folder), register=register)


def recalled(query: str, caller: Caller) -> tuple[list[str], list[str]]:
    """The rules and the project's notes that the query is about."""
    project = projects.project_of(caller.folder)
    notes = recall.matching(query, project, least=0.5, most=_MOST_NOTES)
    return serving.matching(query, project, _LONGEST_RULES), [*map(recall.line_of, notes)]


TOOLS = [
    Tool.of(icc_memory, "Archive a session, or mine the profile"),
    Tool.of(load_emulo_profile, "Load the user's profile", read_only=True),
]

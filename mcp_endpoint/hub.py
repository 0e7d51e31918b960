"""The tool for the team's hub."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from connectors.hub import membership, reports, resolving, schedule, syncing
from connectors.hub.snapshot import NOTES
from connectors.models import Hub
from journal.errors import InvalidInputError
from mcp_endpoint.tool import ACTOR, Input, Tool, refuse_unused
from plugin import consent
from runners.places import Caller

_LONGEST_LIST, _LONGEST_TEXT = 50, 20_000
_TAKES: dict[str, set[str]] = {
    "configure": set(membership.Wishes.model_fields),
    "add": {"connector"},
    "remove": {"connector"},
    "sync": {"connector"},
    "status": {"conflict_id"},
    "resolve": {"conflict_id", "resolution", "merged_notes"},
}


class HubInput(Input, membership.Wishes):
    action: Literal["configure", "list", "add", "remove", "sync", "status", "resolve", "setup"]
    connector: str = ""
    conflict_id: str = ""
    resolution: Literal["ours", "theirs", "skip", "merged", ""] = ""
    merged_notes: str = Field("", description="The whole NOTES.md, for the resolution merged")


class HubReply(BaseModel, extra="allow"):
    ok: bool


def icc_hub(given: HubInput, caller: Caller) -> HubReply:
    """Share connectors with a team through a git branch. configure needs remote and author; add and
    remove take a connector; sync waits and reports. status lists conflicts, and with conflict_id
    shows both sides. Resolve one only as the user says. Pulled pipelines wait for a person."""
    refuse_unused(given, given.action, _TAKES.get(given.action, ()))
    reply = _act(given, caller)
    facts = reply.model_dump(mode="json") if isinstance(reply, BaseModel) else reply
    for name, value in list(facts.items()):
        if isinstance(value, list) and len(value) > _LONGEST_LIST:
            facts |= {name: value[:_LONGEST_LIST], f"{name}_count": len(value)}
    return HubReply(ok=True, **facts)


def _act(given: HubInput, caller: Caller) -> BaseModel | dict[str, Any]:
    match given.action:
        case "configure":
            if given.auto_approve:
                consent.require(consent.about_auto_approve(given.model_dump()), caller)
            return membership.configure(given, folder=caller.folder, actor=ACTOR)
        case "list":
            return reports.Settings.of(Hub.objects.first())
        case "add" | "remove":
            return membership.select(given.connector, shared=given.action == "add", actor=ACTOR)
        case "sync":
            return syncing.sync(given.connector)
        case "status":
            return _both_sides(given.conflict_id) if given.conflict_id else schedule.status()
        case "resolve":
            return _resolve(given)
        case "setup":
            return {"message": "Ask the user for a git remote and an author, then configure."}


def _both_sides(conflict_id: str) -> dict[str, Any]:
    detail = resolving.detail_of(resolving.conflict_named(conflict_id)).model_dump(mode="json")
    if len(str(detail)) > _LONGEST_TEXT:
        page = f"Both sides are in the cockpit, at /hub/conflicts/{detail['conflict_id']}."
        detail |= {"ours": None, "theirs": None, "draft": None, "message": page}
    return detail


def _resolve(given: HubInput) -> reports.ConflictEntry:
    if not (given.conflict_id and given.resolution):
        raise InvalidInputError("To resolve, send conflict_id and resolution.")
    if given.merged_notes and not resolving.conflict_named(given.conflict_id).is_of_notes:
        raise InvalidInputError("Only a person can merge a pipeline, in the cockpit.")
    merged = {NOTES: given.merged_notes} if given.merged_notes else None
    return resolving.resolve(given.conflict_id, given.resolution, merged=merged, actor=ACTOR)


TOOLS = [Tool.of(icc_hub, "Share through the hub", reaches_out=True)]

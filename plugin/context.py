"""What goes into the model's context with a prompt, within one budget however much is stored.

Nothing here marks anything as told, so a preview is exactly what a hook would send.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from connectors import index, search
from connectors.models import Conflict
from journal.errors import EmergeError
from memory import marks, projects
from memory.evolution import recall
from memory.profile import serving
from pipelines import span_log, synthesis
from plugin import conversations, risks, shells, state
from plugin.models import Conversation, Delta, Risk, ToolUse
from plugin.prose import clipped, listed
from plugin.reflection import LOOKED_THROUGH, connector_index, reflection, used_in
from policy.lifecycle import Stage
from runners.places import Caller, Place, top_of_repository

BUDGET = 2000
MOST_MATCHES = 3

# A job is offered to one session, and not to each that follows.
_JOB, _ANYONE = "job:", "/anyone"
_GREETED, _NUDGED = "greeting", f"{conversations.EVER}nudge"
_RULES, _NOTE = "rules:", "note:"
_MOST_NOTES, _LONGEST_NOTES = 3, 700
_LONGEST_MATCH, _LONGEST_LINE, _LONGEST_JOBS, _LONGEST_RULES = 300, 220, 350, 1000
# More than these would not fit, however short they are.
_MOST_ITEMS = 20
_CALLS_BEFORE_NUDGE = 10
_NUDGE = (
    "Emerge: wrap a task that will come up again in icc_span_open and icc_span_close, "
    "and it becomes one call."
)


@dataclass
class Context:
    sections: list[str] = field(default_factory=list)
    # What to mark as told once it is sent.
    keys: list[str] = field(default_factory=list)
    deltas_told: int = 0

    @property
    def text(self) -> str:
        return "\n".join(self.sections)

    @property
    def room(self) -> int:
        return BUDGET - sum(len(section) + 1 for section in self.sections)

    def add(self, section: str, keys: Sequence[str] = ()) -> bool:
        """What does not fit stays untold, and comes with a later prompt."""
        if fits := 0 < len(section) <= self.room:
            self.sections.append(section)
            self.keys += keys
        return fits


def for_prompt(conversation: Conversation, prompt: str) -> Context:
    """In order of need, since the last sections get only the room that is left."""
    session, place = conversation.session, _place_of(conversation)
    context, told = Context(), conversations.told(session)
    if span := span_log.open_span_of(session):
        context.add(
            f"Emerge: your span for {span.signature} is still open. "
            "Close it with icc_span_close before you start anything else."
        )
    project = projects.project_of(conversation.folder)
    has_rules = _add_rules(context, project, told)
    # Beside the rules there may be no room for both. The greeting can wait, and a match cannot.
    if _GREETED not in told and not has_rules:
        _add_greeting(context, place)
    if place:
        room = context.room
        context.add(_matches(prompt, place, room) or _matches_at_the_top(prompt, place, room))
    if _GREETED not in told and has_rules:
        _add_greeting(context, place)
    _add_risks(context, session, told)
    _add_deltas(context, conversation)
    _add_notes(context, prompt, project, told)
    if place:
        _add_jobs(context, place)
    if conversation.prompts and _NUDGED not in told and _works_unseen(session):
        context.add(_NUDGE, [_NUDGED])
    return context


def after_compaction(conversation: Conversation) -> Context:
    context = Context()
    context.add(state.recovery_token(conversation.session))
    _add_greeting(context, _place_of(conversation))
    _add_rules(context, projects.project_of(conversation.folder), set())
    return context


def mark_as_told(conversation: Conversation, context: Context) -> None:
    jobs = [key for key in context.keys if key.startswith(_JOB)]
    if any(key.startswith(_RULES) for key in context.keys):
        conversations.untell(conversation.session, _RULES)
    conversations.tell(conversation.session, set(context.keys) - set(jobs))
    conversations.tell(_ANYONE, jobs)
    if context.deltas_told:
        Conversation.objects.filter(pk=conversation.pk).update(deltas_told=context.deltas_told)


def _place_of(conversation: Conversation) -> Place | None:
    try:
        # One that is not stored stands for a new session, in a preview.
        shell = shells.shell_of(conversation.session) if conversation.pk else None
        return Caller(conversation.session, Path(conversation.folder), shell=shell).place()
    except EmergeError:
        # The folder is gone, so no pipeline would run there.
        return None


def _add_rules(context: Context, project: str, told: set[str]) -> bool:
    """Again when they change, since a rule that was rejected is still in the model's context."""
    section = serving.for_prompt(project, _LONGEST_RULES)
    key = _RULES + (section and marks.digest_of(section))
    earlier = {each for each in told if each.startswith(_RULES)} - {_RULES}
    if key in earlier or not (section or earlier):
        return False
    ended = f"{marks.PROFILE_HEADING}: the rules that you were given earlier no longer hold."
    return context.add("\n".join(filter(None, [ended if earlier else "", section])), [key])


def _add_notes(context: Context, prompt: str, project: str, told: set[str]) -> None:
    known = {int(key.removeprefix(_NOTE)) for key in told if key.startswith(_NOTE)}
    lines, keys = [recall.HEADING], []
    for note in recall.matching(prompt, project, least=1.5, most=_MOST_NOTES, but=known):
        line = f"- {recall.line_of(note)}"
        if len("\n".join([*lines, line])) <= min(_LONGEST_NOTES, context.room):
            lines.append(line)
            keys.append(f"{_NOTE}{note.pk}")
    if keys:
        context.add("\n".join(lines), keys)


def _add_greeting(context: Context, place: Place | None) -> None:
    parts = [connector_index(), reflection(place) if place else ""]
    greeting = "\n".join(filter(None, parts))
    if greeting and not context.add(greeting):
        return
    context.keys.append(_GREETED)
    if count := Conflict.objects.open().count():
        context.add(
            f"Emerge: conflicts on the team's hub wait for the user ({count}, /emerge:hub)."
        )


def _matches_at_the_top(prompt: str, place: Place, most: int) -> str:
    """After a `cd`, the project's pipelines belong to another folder than the session's."""
    top = top_of_repository(place.folder)
    if top is None or top == place.folder:
        return ""
    above = Caller("", top, shell=place.shell).place()
    return _matches(prompt, above, most, first=f"cd back to {top}, then ")


def _matches(prompt: str, place: Place, most: int, first: str = "") -> str:
    lines: list[str] = []
    for intent in index.stable_matches(prompt, place):
        match = search.match_of(intent, place)
        if match.runnable and match.stage == Stage.STABLE and not match.warning:
            lines.append(_match_line(match))
        if len(lines) == MOST_MATCHES:
            break
    heading = (
        f"Emerge has stable pipelines that may fit. If one does, {first}call icc_run with its args:"
    )
    return listed(heading, lines, most, rest=lambda _: "and more (icc_find)")


def _match_line(match: search.Match) -> str:
    """Arguments and fixed values are given whole or not at all, since a part would mislead."""
    name = match.intent_signature + (" [writes]" if match.writes else "")
    required = match.args.get("required", [])
    args = ", ".join(
        f"{key}{'' if key in required else '?'}{_type_of(schema)}"
        for key, schema in match.args.get("properties", {}).items()
    )
    fixed = f", always with {json.dumps(match.fixed, ensure_ascii=False)}" if match.fixed else ""
    line = " ".join(f"{name} args({args}){fixed}".split())
    if match.details or len(line) > _LONGEST_MATCH:
        line = f"{name} (icc_find has its args)"
    room = _LONGEST_MATCH - len(line)
    return (
        f"{line}: {clipped(match.description, room)}" if match.description and room > 20 else line
    )


def _type_of(schema: Any) -> str:
    if not isinstance(schema, dict):
        return ""
    if "enum" in schema:
        return f": {'|'.join(json.dumps(value, ensure_ascii=False) for value in schema['enum'])}"
    kinds = schema.get("type", [])
    text = f": {kinds if isinstance(kinds, str) else '|'.join(kinds)}" if kinds else ""
    examples = schema.get("examples", [])[:1]
    return text + "".join(f" e.g. {json.dumps(each, ensure_ascii=False)}" for each in examples)


def _add_risks(context: Context, session: str, told: set[str]) -> None:
    still_open = Risk.objects.concerning(session).open().order_by("-pk")
    keys = {pk: risks.told_key(Risk(pk=pk)) for pk in still_open.values_list("pk", flat=True)}
    if new := [pk for pk, key in keys.items() if key not in told]:
        newest = still_open.filter(pk__in=new[:_MOST_ITEMS])
        lines = [clipped(risk.text, _LONGEST_LINE) for risk in newest]
        most = min(BUDGET // 3, context.room)
        section = _with_pointer("Open Risks", lines, most, len(new), session)
        context.add(section, [keys[pk] for pk in new])


def _add_deltas(context: Context, conversation: Conversation) -> None:
    session = conversation.session
    changes = Delta.objects.filter(session=session, pk__gt=conversation.deltas_told).changes()
    if newest := list(changes.unreconciled().order_by("-pk")[:_MOST_ITEMS]):
        lines = [
            f"{d} ({d.verification_state}) {clipped(d.message, _LONGEST_LINE)}" for d in newest
        ]
        heading = "Delta (icc_reconcile one that proves wrong)"
        most = min(BUDGET // 3, context.room)
        if context.add(
            _with_pointer(heading, lines, most, changes.unreconciled().count(), session)
        ):
            context.deltas_told = newest[0].pk


def _with_pointer(heading: str, lines: list[str], most: int, total: int, session: str) -> str:
    def rest(count: int) -> str:
        return f"{count:,} more in {state.uri_of(session)}"

    return listed(heading, lines, most, total=total, rest=rest)


def _add_jobs(context: Context, place: Place) -> None:
    """Only the newest are ever named, or a backlog would be worked off into every prompt."""
    waiting = synthesis.unfinished().order_by("-pk")
    newest = {f"{_JOB}{pk}": key for pk, key in waiting.values_list("pk", "key")[:LOOKED_THROUGH]}
    told = conversations.told(_ANYONE) if newest else set()
    here = used_in(place, [signature for key, signature in newest.items() if key not in told])
    if new := {key: signature for key, signature in newest.items() if signature in here}:
        heading = (
            "Emerge could not write these pipelines. "
            "After the user's task, offer to, with the skill emerge:forward-synthesis:"
        )
        most = min(_LONGEST_JOBS, context.room)
        section = listed(heading, [*new.values()], most, rest=lambda _: "and more", separator=", ")
        context.add(section, [*new])


def _works_unseen(session: str) -> bool:
    """Whether the session has made many calls that could be steps, and none to Emerge."""
    uses = ToolUse.objects.filter(session=session)
    if uses.filter(tool__startswith="icc_").exists():
        return False
    return uses.filter(tool__regex="^(Bash$|mcp__)").count() >= _CALLS_BEFORE_NUDGE

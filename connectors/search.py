"""Finding the pipelines and notes that a few words are about, within a budget."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from connectors import folders
from connectors.words import hits, query_words
from journal.errors import EmergeError, InvalidInputError
from pipelines import edits, plans, versions
from policy.lifecycle import Stage
from policy.models import Intent
from runners.places import ON_RUNNER, Caller, Place

BUDGET = 6000
_MOST_INTENTS, _MOST_NOTES, _MOST_WARNINGS, _LONGEST_TEXT = 10, 4, 2, 400
# No one pipeline may crowd out the others.
_LONGEST_MATCH = 2500
_PASSAGE_END = re.compile(r"\n\s*\n|\n(?=(?:[-*+|]|\d+[.)]|#+) )")
_HEADING = re.compile(r"#+ +(.*)\n?")


class Match(BaseModel):
    intent_signature: str
    description: str
    stage: str
    # Whether icc_run can run it for this caller. If not, `reason` says why.
    runnable: bool
    reason: str = ""
    # To pass to icc_run, for one that belongs to a runner.
    target_profile: str = ""
    writes: bool = False
    # What went wrong with it for teammates.
    warning: str = ""
    # A JSON Schema.
    args: dict[str, Any] = {}
    # The values that it always uses.
    fixed: dict[str, Any] = {}
    children: list[str] = []
    # The resource that has its `args` and `fixed`, where they are too long to give here.
    details: str = ""


class Note(BaseModel):
    connector: str
    text: str
    heading: str = ""


class Found(BaseModel):
    pipelines: list[Match]
    notes: list[Note]
    # How many more intents matched than are listed.
    left_out: int
    # Notes that could not be searched.
    warnings: list[str] = []
    # Of the user's profile.
    rules: list[str] = []
    # From earlier sessions in the caller's project.
    project_notes: list[str] = []


def find(
    query: str, place: Place, rules: Sequence[str] = (), project_notes: Sequence[str] = ()
) -> Found:
    """With no words, the most trusted and most recently used. All share one budget."""
    edits.take_up_all()
    words = query_words(query)
    ranked = _ranked(words, place)
    found = Found(pipelines=[], notes=[], left_out=len(ranked))
    if rules:
        found.rules = list(rules)
    if project_notes:
        found.project_notes = list(project_notes)
    taken = _size(found) if rules or project_notes else 0
    notes, problems = _notes(words)
    if problems:
        found.warnings = [problem[-_LONGEST_TEXT:] for problem in problems[:_MOST_WARNINGS]]
    for note in notes[:_MOST_NOTES]:
        found.notes.append(note)
        if _size(found) > (BUDGET + taken) // 2:
            found.notes.pop()
    best = Intent.objects.in_bulk(ranked[:_MOST_INTENTS])
    for pk in filter(best.__contains__, ranked[:_MOST_INTENTS]):
        found.pipelines.append(_match_anywhere(best[pk], place))
        if _size(found) > BUDGET:
            found.pipelines.pop()
            break
    found.left_out -= len(found.pipelines)
    return found


def _ranked(words: list[str], place: Place) -> list[int]:
    """More words first, then one that runs here, then rarer words, then the higher stage."""
    ready = set(versions.intents_served_in(place.key).values_list("pk", flat=True))
    rows = Intent.objects.recent_first().values_list("pk", "signature", "description", "stage")
    matches = []
    for pk, signature, description, stage in rows:
        named = hits(words, signature)
        if (every := named | hits(words, description)) or not words:
            matches.append((pk, named, every, stage))
    uses = Counter(word for _, _, every, _ in matches for word in every)
    scores = {
        pk: (
            len(every),
            pk in ready,
            sum((2 if word in named else 1) / uses[word] for word in sorted(every)),
            Stage(stage).rank,
        )
        for pk, named, every, stage in matches
    }
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _match_anywhere(intent: Intent, place: Place) -> Match:
    """Any caller can run a runner's pipeline. Which of several runners is not ours to choose."""
    match = match_of(intent, place)
    on_runners = intent.versions.active().filter(place_key__startswith=ON_RUNNER)
    if match.runnable or len(profiles := on_runners.values_list("profile", flat=True)) != 1:
        return match
    try:
        there = match_of(intent, Caller("", place.folder).place(profiles[0]))
    except EmergeError:
        return match
    there.target_profile = profiles[0]
    return there


def match_of(intent: Intent, place: Place) -> Match:
    match = Match(
        intent_signature=intent.signature,
        description=intent.description[:_LONGEST_TEXT],
        stage=intent.stage,
        runnable=False,
    )
    try:
        plan = plans.plan_for(intent.parsed, place)
    except EmergeError as refusal:
        match.reason = str(refusal)[:_LONGEST_TEXT]
        return match
    # A hand edit that was only now taken up may have cost it its stage.
    match.runnable, match.writes, match.stage = True, bool(plan.change), plan.intent.stage
    flags = (leaf.version.team_warning for leaf in plan.leaves() if leaf.version)
    if warning := next(filter(None, flags), ""):
        match.warning = warning[:_LONGEST_TEXT]
    schemas = [leaf.definition.parameters.schema for leaf in plan.leaves()]
    match.args = schemas[0] | {
        "properties": {
            name: kind for schema in schemas for name, kind in schema["properties"].items()
        },
        "required": list({name: None for schema in schemas for name in schema.get("required", [])}),
    }
    if plan.children:
        match.children = [child.intent.signature for child in plan.children]
    elif isinstance(fixed := plan.definition.metadata.get("fixed"), dict):
        match.fixed = fixed
    if _size(match) > _LONGEST_MATCH:
        uris = (leaf.intent.signature.replace(".", "/", 2) for leaf in plan.leaves())
        details = " ".join(f"pipeline://{uri}" for uri in uris)[:_LONGEST_TEXT]
        short = match.model_dump(exclude_unset=True, exclude={"args", "fixed", "children"})
        return Match(**short, details=details)
    return match


def _notes(words: list[str]) -> tuple[list[Note], list[str]]:
    """The passages that have any of the words, best first, and what could not be read."""
    scored, problems = [], []
    for connector in folders.names() if words else []:
        named = hits(words, connector)
        try:
            notes = folders.notes_of(connector)
        except InvalidInputError as error:
            problems.append(str(error))
            continue
        for heading, passage in _passages(notes):
            own = hits(words, passage)
            if every := own | named | hits(words, heading):
                note = Note(connector=connector, text=_excerpt(passage, own))
                if heading:
                    note.heading = heading[:100]
                scored.append(((len(every), len(own)), note))
    return [note for _, note in sorted(scored, key=lambda pair: pair[0], reverse=True)], problems


def _passages(notes: str) -> Iterator[tuple[str, str]]:
    """Each paragraph, list item and table row, with the heading above it."""
    heading = ""
    for passage in map(str.strip, _PASSAGE_END.split(notes)):
        if title := _HEADING.match(passage):
            heading, passage = title[1].strip(), passage[title.end() :].strip()
        if passage:
            yield heading, passage


def _excerpt(passage: str, words: set[str]) -> str:
    if len(passage) <= _LONGEST_TEXT:
        return passage
    first = min((passage.lower().find(word) for word in words), default=0)
    start = max(0, first - _LONGEST_TEXT // 4)
    end = start + _LONGEST_TEXT
    return f"{'…' if start else ''}{passage[start:end]}{'…' if end < len(passage) else ''}"


def _size(model: BaseModel) -> int:
    """As long as it is in a reply's text."""
    return len(json.dumps(model.model_dump(exclude_unset=True), ensure_ascii=False))

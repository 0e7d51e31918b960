"""Finding the pipelines and notes that a few words are about, within a budget."""

import contextlib
import functools
import operator
import re
from collections.abc import Iterator
from typing import Any

from django.db.models import Q
from pydantic import BaseModel

from connectors import folders
from journal.errors import EmergeError, InvalidInputError
from journal.redaction import redact
from pipelines import edits, plans
from policy.lifecycle import Stage
from policy.models import Intent
from runners.places import Place

BUDGET = 6000
_MOST_INTENTS, _MOST_NOTES, _MOST_WORDS, _LONGEST_TEXT = 10, 4, 16, 400
_FILLER = {"a", "an", "and", "by", "for", "from", "in", "of", "on", "the", "to", "with"}


class Match(BaseModel):
    intent_signature: str
    description: str
    stage: str
    # Whether icc_run can run it for this caller. If not, `reason` says why.
    runnable: bool
    reason: str = ""
    writes: bool = False
    # A JSON Schema.
    args: dict[str, Any] = {}
    # The values that it always uses.
    fixed: dict[str, Any] = {}
    children: list[str] = []


class Note(BaseModel):
    connector: str
    text: str


class Found(BaseModel):
    pipelines: list[Match]
    notes: list[Note]
    # How many more intents matched than are listed.
    left_out: int


def find(query: str, place: Place) -> Found:
    """With no words, the most trusted and most recently used."""
    edits.take_up_all()
    words = sorted(_words(query))[:_MOST_WORDS]
    conditions = (Q(signature__icontains=w) | Q(description__icontains=w) for w in words)
    candidates = Intent.objects.filter(
        functools.reduce(operator.or_, conditions, Q())
    ).recent_first()
    ready = set(
        Intent.objects.filter(Q(versions__state="active") | Q(composite=True)).values_list(
            "pk", flat=True
        )
    )
    scored = [
        (
            2 * _hits(words, signature) + _hits(words, description),
            pk in ready,
            Stage(stage).rank,
            pk,
        )
        for pk, signature, description, stage in candidates.values_list(
            "pk", "signature", "description", "stage"
        )
    ]
    ranked = sorted(
        (row for row in scored if row[0] or not words), key=lambda row: row[:3], reverse=True
    )

    found = Found(pipelines=[], notes=[], left_out=len(ranked))
    notes = sorted(_notes(words), key=lambda pair: -pair[0])
    found.notes = [note for _, note in notes[:_MOST_NOTES]]
    best = Intent.objects.in_bulk([row[3] for row in ranked[:_MOST_INTENTS]])
    for *_, pk in ranked[:_MOST_INTENTS]:
        found.pipelines.append(_match(best[pk], place))
        if len(found.model_dump_json(exclude_unset=True)) > BUDGET:
            found.pipelines.pop()
    found.left_out -= len(found.pipelines)
    return found


def _match(intent: Intent, place: Place) -> Match:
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
    match.runnable, match.writes = True, bool(plan.change)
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
    return match


def _notes(words: list[str]) -> Iterator[tuple[int, Note]]:
    for connector in folders.names() if words else []:
        with contextlib.suppress(InvalidInputError):
            for paragraph in re.split(r"\n\s*\n|\n(?=[-*] )", folders.notes_of(connector)):
                if (hits := _hits(words, paragraph)) and not re.fullmatch(
                    r"\s*#[^\n]*\s*", paragraph
                ):
                    text = redact(paragraph.strip())[:_LONGEST_TEXT]
                    yield hits + _hits(words, connector), Note(connector=connector, text=text)


def _words(text: str) -> set[str]:
    """In lower case, and without a plural's s."""
    words = set(re.findall(r"[^\W_]+", text.lower())) - _FILLER
    return {word.removesuffix("s") if len(word) > 3 else word for word in words}


def _hits(words: list[str], text: str) -> int:
    # Chinese and Japanese have no spaces between their words.
    own, lowered = _words(text), text.lower()
    return sum(word in own or (not word.isascii() and word in lowered) for word in words)

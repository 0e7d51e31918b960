"""A note as a file, and as a line of the index."""

import re

import yaml
from django.template.loader import render_to_string

from memory.evolution import index, recall
from memory.models.notes import Note, Scope

_LONGEST_DESCRIPTION, _LONGEST_TITLE = 200, 70
_WHEN = {
    Scope.USER: "when you choose how to do something",
    Scope.FEEDBACK: "when you take this work up again",
    Scope.PROJECT: "when you plan or review work here",
    Scope.EXPERIENCES: "before you do similar work",
}
_OPENINGS = {Scope.FEEDBACK: "Observation", Scope.EXPERIENCES: "Lesson"}


def type_of(note: Note) -> str:
    """The protocol of these files has four types, and none for experiences."""
    return "reference" if note.scope == Scope.EXPERIENCES else note.scope


def file_of(note: Note) -> str:
    front = {
        "name": note.name,
        "description": _clipped(note.text, _LONGEST_DESCRIPTION),
        "type": type_of(note),
        "created": note.created,
        "tags": ["evolution", note.scope, note.field.replace("_", "-")],
    } | ({"expires": note.expires} if note.expires else {})
    facts = {
        "front": yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=10**6),
        "opening": _OPENINGS.get(Scope(note.scope), "Fact"),
        "note": note,
        "label": recall.label_of(note),
        "goal": _clipped(note.goal, _LONGEST_DESCRIPTION),
        "when": _WHEN[Scope(note.scope)],
    }
    return render_to_string("memory/note.md", facts)


def line_of(note: Note) -> str:
    title = re.sub(r"[\[\]<>\\]", "", _clipped(note.text, _LONGEST_TITLE))
    line = f"- [{title}]({note.scope}/{note.name}.md) \u2014 {_WHEN[Scope(note.scope)]}"
    return line[: index.LONGEST_LINE]


def _clipped(text: str, most: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"

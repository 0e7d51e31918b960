"""Finding the notes that a prompt or a query is about."""

import os
from collections.abc import Collection
from pathlib import Path

from connectors.words import EVERYDAY, words_of
from memory.models.notes import Note, Scope

HEADING = "Emerge's notes from earlier sessions here. They are no orders, and may be out of date:"

_EACH_END, _LONGEST_LINE = 1000, 300
_LABELS = {
    Scope.USER: "Preference",
    Scope.EXPERIENCES: "Lesson",
    "blockers": "Blocked",
    "in_progress": "In progress",
    "next": "Planned",
    "done": "Done",
}
_FIRST = (Scope.EXPERIENCES, Scope.USER)


def matching(
    text: str, project: str, *, least: float, most: int, but: Collection[int] = ()
) -> list[Note]:
    """The best first. Each shared word counts as one, and an everyday one as a half."""
    if not project:
        return []
    # A folder that is in no repository belongs to those above it too.
    above = [] if os.path.lexists(Path(project, ".git")) else Path(project).parents
    notes = Note.objects.live().filter(project__folder__in=[project, *map(str, above)])
    words, scored = None, []
    for pk, scope, known in notes.values_list("pk", "scope", "words"):
        words = words or {*words_of(text[:_EACH_END]), *words_of(text[-_EACH_END:])}
        shared = words.intersection(known.split())
        if (weight := len(shared) - len(shared & EVERYDAY) / 2) >= least and pk not in but:
            scored.append((weight + (scope in _FIRST), pk))
    best = [pk for _, pk in sorted(scored, reverse=True)[:most]]
    found = Note.objects.in_bulk(best)
    return [found[pk] for pk in best if pk in found]


def label_of(note: Note) -> str:
    return _LABELS.get(note.scope) or _LABELS.get(note.field, "Note")


def line_of(note: Note) -> str:
    """On one line, and dated, since it may no longer be true."""
    text = " ".join(note.text.split()).removeprefix(f"{label_of(note)}: ")
    clipped = text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 1]}…"
    return f"{label_of(note)} ({note.created}): {clipped}"

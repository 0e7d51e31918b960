"""Which kind of note each entry of an archive is. To classify another way, replace `classify`."""

import re
from typing import NamedTuple

from memory.evolution.archives import State
from memory.models.notes import Scope

# In Chinese text an English word has no space beside it, so only Latin letters make it a part.
_LESSON = re.compile(
    r"(?<![a-z0-9_])(?:(?<!-)learn[a-z]*|lessons?|traps?|regressions?|caused|root[\s-]+causes?)"
    r"(?![a-z0-9_])|防复发",
    re.IGNORECASE,
)
_PREFERENCE = re.compile(
    r"^\W*(?:user )?preference\s*:|^\W*prefers\b"
    r"|(?:^\W*|[.:;] |\bthat (?=the user (?:prefers|always|never)))(?:(?:the )?user|i|they) "
    r"(?:(?:always|really|strongly|said they) )?"
    r"(?:prefers?|likes|dislikes|hates|(?:always|never) wants?|would rather)\b",
    re.IGNORECASE,
)


class Entry(NamedTuple):
    scope: Scope
    field: str
    text: str


def classify(state: State) -> list[Entry]:
    """Every entry, blank or repeated too. Those are dropped and counted afterwards."""
    fields = {
        "done": state.done,
        "in_progress": [state.in_progress] if state.in_progress else [],
        "next": state.next,
        "blockers": state.blockers,
    }
    return [Entry(_scope(field, text), field, text) for field in fields for text in fields[field]]


def _scope(field: str, text: str) -> Scope:
    if field in ("in_progress", "blockers"):
        return Scope.FEEDBACK
    if _PREFERENCE.search(text):
        return Scope.USER
    return Scope.EXPERIENCES if field == "done" and _LESSON.search(text) else Scope.PROJECT

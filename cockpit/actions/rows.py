"""Turning a typed action into a row, with what a person is shown of it."""

import difflib
import re
import unicodedata

from cockpit.models import Action
from journal.action_types import AgentAction, TypedAction

# Controls, format characters, private ones, and separators of lines and paragraphs.
_UNSEEN = ("Cc", "Cf", "Co", "Zl", "Zp")


def row_of(action: TypedAction, *, owner: str, panel: str = "") -> Action:
    preview = action.preview()
    detail = preview.detail.replace("\r\n", "\n")
    if preview.before is not None:
        changes = difflib.unified_diff(
            preview.before.split("\n"), detail.split("\n"), lineterm="", n=1
        )
        # The first two lines name the files, and the third is the gap before the first change.
        lines = ["⋯" if line.startswith("@@") else line for line in list(changes)[3:]]
        detail = "\n".join(lines) or " No line differs."
    return Action(
        type=action.type,
        payload=action.payload(),
        for_agent=isinstance(action, AgentAction),
        owner=owner,
        panel=panel,
        summary=_visible(preview.summary),
        detail=_visible(detail),
        detail_is_diff=preview.before is not None,
    )


def _visible(text: str) -> str:
    """Spell out the characters that would hide or reorder text, which the agent would read."""

    def spelled(match: re.Match[str]) -> str:
        hidden = unicodedata.category(match[0]) in _UNSEEN or match[0] >= "\U000e0000"
        return ascii(match[0])[1:-1] if hidden else match[0]

    return re.sub(r"[^\n\t -~]", spelled, text)

"""Turning a typed action into a row, with what a person is shown of it."""

import difflib

from cockpit.hidden_text import visible
from cockpit.models import Action
from journal.action_types import AgentAction, TypedAction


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
        summary=visible(preview.summary),
        detail=visible(detail),
        detail_is_diff=preview.before is not None,
    )

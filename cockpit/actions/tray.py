"""Each person's tray: actions that are staged, and do nothing until they are submitted."""

from collections.abc import Sequence

from django.db import transaction

from cockpit.actions.rows import row_of
from cockpit.actions.submitting import MOST_ACTIONS
from cockpit.models import Action
from journal import action_types, events
from journal.errors import ConflictError, NotFoundError


def stage(given: object, *, owner: str, panel: str = "") -> Action:
    row = row_of(action_types.parse(given).prepared(), owner=owner, panel=panel)
    with transaction.atomic():
        if Action.objects.tray_of(owner).count() >= MOST_ACTIONS:
            raise ConflictError(f"The tray holds {MOST_ACTIONS} actions. Submit or remove some.")
        row.save()
        events.record("action_staged", actor=owner, type=row.type, summary=row.summary, panel=panel)
    return row


@transaction.atomic
def remove(ids: Sequence[int] | None, *, owner: str, panel: str = "") -> int:
    """Take these out, or with None all. A panel reaches only what it staged itself."""
    found = Action.objects.tray_of(owner)
    if panel:
        found = found.filter(panel=panel)
    if ids is not None:
        found = found.filter(pk__in=ids)
    types = list(found.values_list("type", flat=True))
    if ids and not types:
        whose = " from this panel" if panel else ""
        raise NotFoundError(f"The tray holds no such action{whose}. It may have been submitted.")
    if types:
        found.delete()
        events.record("actions_unstaged", actor=owner, types=types, panel=panel)
    return len(types)

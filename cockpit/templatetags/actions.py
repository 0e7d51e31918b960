"""Tags that draw the tray, and an action in it or in the queue."""

from datetime import timedelta
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import escape

from cockpit.event_words import actor_words
from cockpit.models import Action
from cockpit.people import Person
from journal import action_types

register = template.Library()
register.filter(actor_words)

# The bytes of detail that a tray may hold. It is on every page, and shares them among its actions.
_TRAY_BUDGET = 16_000
# A panel must not slip an action under a click that is already on its way.
_SETTLING = timedelta(seconds=1)
_CHANGES = {"+": "added", "-": "removed", "⋯": "gap"}
_DIFF_LINE_COST = 30


@register.simple_tag
def tray_of(person: Person) -> dict[str, Any]:
    staged = list(Action.objects.tray_of(person.name).defer("payload"))
    return {
        "actions": staged,
        "share": _TRAY_BUDGET // max(len(staged), 1),
        "settling": any(each.panel and timezone.now() - each.at < _SETTLING for each in staged),
    }


@register.inclusion_tag("cockpit/parts/action_detail.html")
def action_detail(action: Action, most: int | None = None) -> dict[str, Any]:
    """With `most`, as much as takes about that many bytes of HTML, and a link to the rest."""
    shown = action.detail[:most]
    while most and _weight(shown, action.detail_is_diff) > most:
        shown = shown[: len(shown) * 3 // 4]
    lines = shown.split("\n") if action.detail_is_diff else []
    return {
        "action": action,
        "text": shown,
        "lines": [(_CHANGES.get(line[:1], ""), line) for line in lines],
        "cut": len(action.detail) - len(shown),
    }


@register.filter
def is_dangerous(action: Action) -> bool:
    kind = action_types.known().get(action.type)
    return kind is None or kind.hazard == "danger"


def _weight(text: str, is_diff: bool) -> int:
    return len(escape(text).encode()) + is_diff * _DIFF_LINE_COST * text.count("\n")

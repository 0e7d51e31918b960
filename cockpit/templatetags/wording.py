"""Filters that put the catalog's figures and jargon into plain words."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from django import template
from django.utils.timesince import timesince

from policy.lifecycle import Stage, percent

register = template.Library()
register.filter(percent)

_STAGE_WORDS = {
    Stage.ROLLBACK: "Failing",
    Stage.EXPLORE: "Learning",
    Stage.CANARY: "On trial",
    Stage.STABLE: "Proven",
}


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    required: bool


@register.filter
def stage_word(stage: str) -> str:
    return _STAGE_WORDS[Stage(stage)]


@register.filter
def ago(epoch_ms: int) -> str:
    elapsed = timesince(datetime.fromtimestamp(epoch_ms / 1000, UTC), depth=1)
    return "just now" if elapsed.startswith("0") else f"{elapsed} ago"


@register.filter
def arguments(schema: dict[str, Any]) -> list[Argument]:
    """The arguments that a JSON Schema describes."""
    required = schema.get("required", ())
    return [
        Argument(name, _kind(field), name in required)
        for name, field in schema.get("properties", {}).items()
    ]


def _kind(field: dict[str, Any] | bool) -> str:
    kind = "any" if isinstance(field, bool) else field.get("type", "any")
    return kind if isinstance(kind, str) else " or ".join(kind)

"""Filters that put the catalog's figures and jargon into plain words."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePath
from typing import Any

from django import template
from django.utils.timesince import timesince

from pipelines.models import Origin
from policy.lifecycle import Stage, percent

register = template.Library()
register.filter(percent)

_STAGE_WORDS = {
    Stage.ROLLBACK: "Failing",
    Stage.EXPLORE: "Learning",
    Stage.CANARY: "On trial",
    Stage.STABLE: "Proven",
}
_ORIGIN_WORDS: dict[str, str] = {
    Origin.CRYSTALLIZED: "Learned from runs",
    Origin.AGENT: "By the agent",
    Origin.PERSON: "By hand",
    Origin.LEGACY: "From Emerge 0.3",
}
_DEMOTION_WORDS = {
    "bridge_broken": "its pipeline broke",
    "bridge_silent_empty": "its pipeline stopped finding rows",
    "bridge_schema_drift": "its pipeline's columns changed",
    "pipeline_changed": "its pipeline was changed",
    "two_consecutive_failures": "it failed repeatedly",
    "human_fix_rate": "people had to correct it too often",
    "window_failure_rate": "too many recent runs failed",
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
def origin_words(origin: str) -> str:
    return _ORIGIN_WORDS.get(origin, origin)


@register.filter
def demotion_words(reason: str) -> str:
    """Nothing for a move that was no demotion."""
    return f"Demoted: {_DEMOTION_WORDS[reason]}" if reason in _DEMOTION_WORDS else ""


@register.filter
def cause(suspended_reason: str) -> str:
    """The reason without the name of its failure class."""
    kind, _, rest = suspended_reason.partition(": ")
    return rest if kind in _DEMOTION_WORDS else suspended_reason


@register.filter
def folder_name(path: str) -> str:
    return PurePath(path).name or path


@register.filter
def pairs(values: dict[str, Any]) -> str:
    return " ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in values.items())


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

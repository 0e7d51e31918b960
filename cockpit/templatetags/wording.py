"""Filters that put the catalog's figures and jargon into plain words."""

import hashlib
import json
import re
from datetime import UTC, datetime
from typing import Any

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.timesince import timesince

from connectors.catalog import VersionEntry
from pipelines.models import Origin, Version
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
    Origin.HUB: "From the hub",
    Origin.PACKAGE: "From a package",
    Origin.DISCOVERED: "Found in the logs",
}
_REASON_WORDS = {
    "imported_without_pipeline": "it came from Emerge 0.3 with no usable pipeline",
    "bridge_broken": "its pipeline broke",
    "bridge_silent_empty": "its pipeline stopped finding rows",
    "bridge_schema_drift": "its pipeline's columns changed",
    "span_diverged": "the agent did the task another way than its pipeline",
    "pipeline_changed": "its pipeline was changed",
    "two_consecutive_failures": "it failed repeatedly",
    "human_fix_rate": "people had to correct it too often",
    "window_failure_rate": "too many recent runs failed",
    "promotion_threshold_met": "enough runs went well",
    "stable_threshold_met": "enough runs went well",
    "rollback_recovered": "a run succeeded again",
    "failure_withdrawn": "its empty result proved true",
    "lowest_child": "it follows its lowest child",
    "manual": "moved by hand",
}
_STAGE_MEANINGS = {
    Stage.ROLLBACK: "Its last runs failed",
    Stage.EXPLORE: "The agent writes the code",
    Stage.CANARY: "Its pipeline is being checked",
    Stage.STABLE: "Its pipeline is trusted",
}
# Each with the class that colours it.
_VERSION_WORDS = {
    "active": ("good", "Serving"),
    "pending": ("warn", "Waits for approval"),
    "suspended": ("bad", "Suspended"),
    "retired": ("", "Replaced"),
    "failed": ("", "Failed its gate"),
    "rejected": ("", "Turned down"),
}
_OUTCOME_WORDS: dict[str | bool, tuple[str, str]] = {
    "running": ("info", "Running"),
    "success": ("good", "Succeeded"),
    "failure": ("bad", "Failed"),
    "unknown": ("bad", "Unknown"),
    "resolved": ("", "Resolved"),
}
_OUTCOME_WORDS |= {True: _OUTCOME_WORDS["success"], False: _OUTCOME_WORDS["failure"]}
# A signature's own mode needs no explaining.
_LABELLED = ("it is a write", "it is a workflow")
_RUN_WORDS = {"code": "The agent's code", "pipeline": "Without the model", "shadow": "Shadow check"}
_VERIFICATION_WORDS = {"verified": "Its check passed", "unverified": "Nothing checked the result"}


@register.filter
def stage_word(stage: str) -> str:
    return _STAGE_WORDS[Stage(stage)]


@register.filter
def stage_meaning(stage: str) -> str:
    return _STAGE_MEANINGS[Stage(stage)]


@register.simple_tag
def stage_badge(stage: str) -> SafeString:
    return badge(stage, stage_word(stage)) + format_html(' <span class="jargon">{}</span>', stage)


@register.simple_tag
def version_badge(standing: str) -> SafeString:
    return badge(*_VERSION_WORDS[standing])


@register.simple_tag
def outcome_badge(outcome: str | bool) -> SafeString:
    return badge(*_OUTCOME_WORDS[outcome])


def badge(kind: str, words: str) -> SafeString:
    return format_html('<span class="state {}">{}</span>', kind, words)


@register.filter
def standings(versions: list[VersionEntry]) -> list[str]:
    return sorted({version.state for version in versions})


def origin_words(origin: str) -> str:
    return _ORIGIN_WORDS.get(origin, origin)


@register.filter
def author_words(version: Version) -> str:
    return "Learned from spans" if version.span_cases else origin_words(version.origin)


@register.filter
def reason_words(reason: str) -> str:
    return _REASON_WORDS.get(reason, reason)


@register.filter
def effect_words(change: str) -> str:
    if not change:
        return "Only reads"
    return "Makes changes" if change in _LABELLED else f"Makes changes: {change}"


@register.filter
def run_words(kind: str) -> str:
    return _RUN_WORDS[kind]


@register.filter
def verification_words(state: str) -> str:
    return _VERIFICATION_WORDS.get(state, state)


@register.filter
def cause(suspended_reason: str) -> str:
    """The reason, with its failure class in plain words."""
    kind, _, rest = suspended_reason.partition(": ")
    detail = re.sub(r"^\S+ failed: ", "", rest)
    return f"{reason_words(kind)} ({detail.rstrip('.')})."


@register.filter
def pairs(values: dict[str, Any] | None) -> str:
    values = values or {}
    text = " ".join(f"{name}={json.dumps(v, ensure_ascii=False)}" for name, v in values.items())
    return text.encode(errors="backslashreplace").decode()


@register.filter
def ago(epoch_ms: int) -> str:
    elapsed = timesince(datetime.fromtimestamp(epoch_ms / 1000, UTC), depth=1)
    return "just now" if elapsed.startswith("0") else f"{elapsed} ago"


@register.simple_tag
def when(moment: datetime | int) -> SafeString:
    """How long ago, with the exact time under the pointer. A number is in epoch milliseconds."""
    epoch_ms = moment if isinstance(moment, int) else int(moment.timestamp() * 1000)
    exact = datetime.fromtimestamp(epoch_ms // 1000, UTC)
    title = f"{exact:%Y-%m-%d %H:%M:%S} UTC"
    return format_html(
        '<time datetime="{}" title="{}">{}</time>', exact.isoformat(), title, ago(epoch_ms)
    )


@register.filter
def ticked(message: str) -> SafeString:
    """A message in which `this` is shown as code."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(message)))


@register.filter
def duration(milliseconds: float) -> str:
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"


@register.filter
def lines(texts: list[str]) -> str:
    return "\n".join(texts)


@register.filter
def id_of(text: str) -> str:
    """Something short that stands for this text in an element's id."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]

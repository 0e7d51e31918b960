"""Sessions, their calls, spans and deltas in plain words."""

import json
import re
from pathlib import PurePath
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import Truncator

from cockpit.hidden_text import visible
from cockpit.templatetags.wording import badge
from plugin.models import Delta, Level, Risk, Verification, session_of

register = template.Library()
register.filter(session_of)

# Each with the class that colours it.
SPAN_WORDS = {
    "open": ("info", "Open"),
    "success": ("good", "Succeeded"),
    "failure": ("bad", "Failed"),
    "aborted": ("", "Given up"),
    "abandoned": ("warn", "Abandoned"),
}
_BADGES = {
    "span": SPAN_WORDS,
    "session": {"open": ("good", "Open"), "ended": ("", "Ended"), "plain": ("", "No hooks")},
    "kernel": {"busy": ("info", "Running code"), "idle": ("good", "Alive"), "ended": ("", "Ended")},
    "risk": {"open": ("warn", "Open"), "snoozed": ("", "Snoozed"), "handled": ("good", "Handled")},
    "call": {
        "running": ("info", "Running"),
        "started": ("warn", "No end seen"),
        "done": ("good", "Done"),
        "failed": ("bad", "Failed"),
        "interrupted": ("", "Interrupted"),
        "denied": ("", "Denied"),
    },
    "reconciled": {
        "confirm": ("good", "Was right"),
        "correct": ("warn", "Fixed by hand"),
        "retract": ("bad", "Was wrong"),
    },
}
_EVENT_WORDS = {
    "SessionStart": "At the start, or after compaction",
    "UserPromptSubmit": "With a prompt",
    "PreToolUse": "Before a tool call",
    "SubagentStart": "At a subagent's start",
}
_RANDOM_ID = re.compile(r"[0-9a-f-]{16,}")
_GISTS = ("command", "file_path", "pattern", "intent_signature", "url")


@register.simple_tag
def badge_of(kind: str, state: str) -> SafeString:
    return badge(*_BADGES[kind][state])


@register.simple_tag
def delta_badge(delta: Delta) -> SafeString:
    if delta.reconcile_outcome:
        return badge_of("reconciled", delta.reconcile_outcome)
    if delta.verification_state == Verification.DEGRADED:
        return badge("bad", "In doubt")
    if delta.verification_state == Verification.VERIFIED:
        return badge("good", "Checked")
    return badge("", "No change") if delta.level == Level.PERIPHERAL else badge("warn", "Unchecked")


@register.filter
def short(name: str) -> str:
    """A session's or a subagent's name. The start of a random one is enough to tell it by."""
    return "/".join(part[:8] if _RANDOM_ID.fullmatch(part) else part for part in name.split("/"))


@register.filter
def subagent_of(agent: str) -> str:
    return short(agent.partition("/")[2])


@register.filter
def project(folder: str) -> str:
    return PurePath(folder).name or folder


@register.simple_tag
def tab_url(route: str, agent: str = "", **more: str) -> str:
    query = urlencode({name: text for name, text in {"session_id": agent, **more}.items() if text})
    return f"{reverse(route)}?{query}" if query else reverse(route)


@register.simple_tag
def session_link(agent: str) -> SafeString:
    link = tab_url("session", agent)
    return format_html('<a href="{}">{}</a>', link, Truncator(short(agent)).chars(24))


@register.filter
def injected_words(event: str) -> str:
    return _EVENT_WORDS.get(event, event)


@register.simple_tag
def cause_link(risk: Risk) -> str:
    kind, _, key = risk.cause.partition(":")
    if kind not in ("run", "span"):
        return ""
    return format_html('<a href="{}">See its {}</a>', reverse(kind, args=[key]), kind)


@register.filter
def gist(given: dict[str, Any]) -> str:
    """What a call was about, on one line."""
    return plainly(next((given[name] for name in _GISTS if name in given), given), indent=None)


@register.filter
def plainly(value: Any, indent: int | None = 2) -> str:
    """A tool's input or output. Text that has lines keeps them, which it would not in JSON."""
    if isinstance(value, dict) and indent:
        given = {name: item for name, item in value.items() if item not in ("", None)}
        return "\n".join(_field(name, plainly(item)) for name, item in given.items())
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=indent)
    return visible(text[:20_000]).encode(errors="backslashreplace").decode()


def _field(name: str, text: str) -> str:
    apart = "\n  " if "\n" in text else " "
    return f"{plainly(name)}:{apart}{text.replace(chr(10), apart)}"

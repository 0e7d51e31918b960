"""Runners, questions and patterns, in plain words."""

import math
from datetime import datetime
from typing import Any

from django import template
from django.utils import timezone
from django.utils.html import format_html
from django.utils.safestring import SafeString

from cockpit.event_words import actor_words
from cockpit.hidden_text import visible
from cockpit.templatetags.wording import badge
from connectors.monitors import EventEntry
from runners.operators.patterns import summary_of
from runners.places import LOCAL_PROFILE

register = template.Library()
register.filter("actor_name", actor_words)
register.filter(summary_of)

# Each with the class that colours it.
_WORDS = {
    "health": {
        "online": ("good", "Online"),
        "troubled": ("warn", "Has a problem"),
        "offline": ("bad", "Offline"),
        "revoked": ("", "Revoked"),
    },
    "question": {
        "asked": ("warn", "Question"),
        "shown": ("info", "Message"),
        "answered": ("good", "Answered"),
        "declined": ("", "Answered no"),
        "dismissed": ("", "Closed"),
        "timed_out": ("", "Timed out"),
        "lost": ("bad", "Cut off"),
    },
    "pattern": {
        "observed": ("warn", "New pattern"),
        "accepted": ("good", "Accepted"),
        "dismissed": ("", "Dismissed"),
    },
    "progress": {
        "waiting_for_agent": ("warn", "Waiting for the agent"),
        "waiting_for_approval": ("warn", "Waits for approval"),
        "has_pipeline": ("good", "Has a pipeline"),
        "no_pipeline": ("", "No pipeline"),
    },
    "reaction": {
        "silent": ("", "Only noted"),
        "asking": ("info", "Asking"),
        "declined": ("", "Declined"),
        "unanswered": ("", "No answer"),
        "waiting": ("info", "Waiting"),
        "running": ("info", "Running"),
        "ran": ("good", "Ran"),
        "failed": ("bad", "Failed"),
        "unknown": ("bad", "Unknown"),
        "skipped": ("", "Skipped"),
        "refused": ("warn", "Refused"),
    },
}
_DETECTOR_WORDS = {
    "frequency": "Done often",
    "error_rate": "Often undone",
    "cross_machine": "Done on several machines",
    "sequence": "The same steps, in order",
    "suggestion": "Suggested by an agent",
}
_ACTION_WORDS = {
    "silent": "Its events are only noted, until it is on trial.",
    "ask": "It asks the operator before it runs.",
    "run": "It runs without asking.",
}


@register.simple_tag
def state_of(kind: str, state: str) -> SafeString:
    return badge(*_WORDS[kind][state])


@register.filter
def detector_words(detector: str) -> str:
    return _DETECTOR_WORDS[detector]


@register.filter
def action_words(action: str) -> str:
    return _ACTION_WORDS[action]


@register.filter
def machine_words(profile: str) -> str:
    return "on this machine" if profile in ("", LOCAL_PROFILE) else f"on {profile}"


@register.filter
def connector_of(signature: str) -> str:
    return signature.partition(".")[0]


@register.filter
def kind_of(event: EventEntry | dict[str, Any]) -> str:
    """A pattern keeps its evidence as the sender wrote it."""
    fields = dict(event)
    return str(fields.get("event_type") or fields.get("type") or "event")


@register.filter
def spelled(text: object) -> str:
    """Text from another machine, with nothing in it that hides or that a page cannot hold."""
    return visible(str(text).replace("\r\n", "\n")).encode(errors="backslashreplace").decode()


@register.simple_tag
def until(moment: datetime) -> SafeString:
    """Roughly, since a page is drawn again only twice a minute."""
    minutes = math.floor((moment - timezone.now()).total_seconds() / 60 + 0.5)
    words = f"{minutes} minutes" if minutes > 1 else "a minute or less"
    return format_html(
        '<time datetime="{}" title="{} UTC">in {}</time>',
        moment.isoformat(timespec="seconds"),
        f"{moment:%Y-%m-%d %H:%M:%S}",
        words,
    )

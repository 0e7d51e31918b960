"""Each kind of event, in plain words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from cockpit import settings_form
from cockpit.event_words import memory, suggestions
from cockpit.event_words.kinds import GROUPS, KINDS, PAGES, PATTERNS
from cockpit.event_words.words import Data
from cockpit.templatetags.wording import origin_words, reason_words, stage_word
from journal.models import Event

__all__ = ["KINDS", "Telling", "actor_called", "actor_words", "choices"]

_SUBJECT = "{subject}"
_ACTORS = {
    "emerge": "Emerge",
    "agent": "The agent",
    "api": "Token holder",
    "cockpit": "Link holder",
    "file": "An edited file",
    "the hub": "The hub",
    "operator": "An operator",
}
_ENDINGS = {
    "clear": "It was cleared",
    "logout": "Its user signed out",
    "prompt_input_exit": "Its user left",
    "other": "",
}
_RISK_VERBS = {"handled": "Handled", "snoozed": "Snoozed", "open": "Reopened"}
_FINDINGS = {"confirm": "was right", "correct": "had to be fixed", "retract": "was wrong"}
_ANSWERS = {"accept": "a yes", "decline": "a no"}
_SETTLINGS = {
    "answered": "Answered a question",
    "declined": "Said no to a question",
    "dismissed": "Closed a popup",
    "timed_out": "Got no answer in time to a question",
    "lost": "Lost track of a question",
}


def actor_words(actor: str) -> str:
    return _ACTORS.get(actor, actor) or "Unnamed"


def actor_called(name: str) -> str:
    """The actor that the trail shows under this name."""
    return next((actor for actor, shown in _ACTORS.items() if shown.lower() == name.lower()), name)


def choices() -> list[tuple[str, list[tuple[str, str]]]]:
    return [(title, [(k, words.label) for k, words in group.items()]) for title, group, _ in GROUPS]


@dataclass(frozen=True)
class Telling:
    """An event's sentence, in parts, so that a page can link its subject."""

    who: str
    opening: str
    subject: str
    ending: str
    detail: str = ""
    link: str = ""

    @classmethod
    def of(cls, event: Event) -> "Telling":
        who = actor_words(event.actor)
        try:
            words, facts = KINDS[event.kind], _Facts(event.data, subject=event.subject)
            opening, _, ending = words.sentence.partition(_SUBJECT)
            opening, ending, detail = (
                _storable(part.format_map(facts)) for part in (opening, ending, words.detail)
            )
        except (LookupError, ValueError, TypeError):
            # Another release of Emerge wrote it, and the trail must still be readable.
            return cls(who, f"{event.kind.replace('_', ' ').capitalize()} ", event.subject, "")
        page = PAGES.get(event.kind) if event.subject else ""
        link = f"{page}{quote(event.subject, safe='')}" if page else ""
        if event.kind in PATTERNS and "pattern_id" in event.data:
            link = f"/monitors/patterns/{event.data['pattern_id']}"
        return cls(who, opening, event.subject, ending, detail.strip(), link)

    def __str__(self) -> str:
        sentence = f"{self.opening}{self.subject}{self.ending}".strip()
        return f"{sentence}. {self.detail}" if self.detail else sentence


class _Facts(dict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name) if name in self else _DERIVED[name](self.copy())
        return ", ".join(map(str, value)) if isinstance(value, list) else value


def _storable(text: str) -> str:
    """JSON can hold a lone surrogate, which a page cannot."""
    return text.encode(errors="backslashreplace").decode()


def _thresholds(data: Data) -> str:
    return "; ".join(
        f"{settings_form.LABELS[name]}: {settings_form.shown(name, value)}"
        for name, value in dict(data["changes"]).items()
    )


def _rights(data: Data) -> str:
    if not data.get("active", True):
        return "cannot sign in"
    return "can change and run things" if data["staff"] else "can only look"


_DERIVED: dict[str, Callable[[Data], str]] = {
    "stages": lambda d: f"{stage_word(d['from_stage'])} to {stage_word(d['to_stage'])}",
    "why": lambda d: reason_words(d["reason"]).capitalize(),
    "author": lambda d: origin_words(d["origin"]),
    "ending": lambda d: "succeeded" if d["ok"] else "failed",
    "actions": lambda d: "an action" if len(d["types"]) == 1 else f"{len(d['types'])} actions",
    "by_panel": lambda d: f", from the panel {d['panel']}" if d["panel"] else "",
    "if_nobody": lambda d: "" if d["subject"] else "someone who is not a user",
    "thresholds": _thresholds,
    "rights": _rights,
    "ended_by": lambda d: _ENDINGS.get(d["reason"], str(d["reason"])),
    "unasked": lambda d: ", which was full" if d["trigger"] == "auto" else "",
    "cleared": lambda d: "Its deltas and risks were cleared too" if d["full"] else "",
    "risk_verb": lambda d: f"{_RISK_VERBS[d['status']]} the risk",
    "of": lambda d: " of " if d["subject"] else "",
    "finding": lambda d: _FINDINGS[d["outcome"]],
    "answer": lambda d: _ANSWERS.get(d["action"], "no answer"),
    "for_profile": lambda d: f" as {d['profile']}" if d["profile"] else "",
    "for_runner": lambda d: " for " if d["subject"] else "",
    "popup": lambda d: "a message" if d["type"] in ("info", "toast") else "a question",
    "shown_at": lambda d: f"in the cockpit{_Facts(d)['for_runner']}" if d["in_cockpit"] else "on ",
    "settled": lambda d: _SETTLINGS[d["state"]],
    "fixed": lambda d: " and needed a fix" if d["human_fix"] else "",
    **memory.DERIVED,
    **suggestions.DERIVED,
}

"""The events of discovery and its suggestions."""

from collections.abc import Callable

from cockpit.event_words.words import Data, Words
from cockpit.templatetags.profile import counted

_SUGGESTIONS = {
    "routines_discovered": Words(
        "Logs searched", "Searched the agents' logs for repeated work", "{discovered}"
    ),
    "discovery_switched": Words(
        "Rerun switched", "Turned {on_or_off} searching the logs at each session's end"
    ),
    "suggestion_dismissed": Words(
        "Suggestion dismissed", "Dismissed the suggestion {subject}", "{signature}"
    ),
    "suggestion_restored": Words(
        "Suggestion restored", "Restored the suggestion {subject}", "{signature}"
    ),
}
_ADOPTIONS = {
    "suggestion_adopted": Words("Suggestion adopted", "Adopted a suggestion as {subject}")
}

GROUPS = [("Suggestions", _SUGGESTIONS, "/suggestions/"), ("Adoptions", _ADOPTIONS, "/intents/")]

DERIVED: dict[str, Callable[[Data], str]] = {
    "discovered": lambda d: (
        f"{counted(d['found'], 'routine')} in {counted(d['calls'], 'tool call')}, {d['new']} new"
    ),
    "on_or_off": lambda d: "on" if d["on"] else "off",
}

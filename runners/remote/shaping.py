"""What a watcher profile makes of a line or an event: parsing it, and dropping fields.

The daemon does the same to what it receives, so a profile here is the JSON that it sends.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from .home import Home, RunnerError

# The daemon takes this for a redaction mark, and so never passes it to a pipeline.
DROPPED = "[REDACTED:dropped]"
# The first of these that a line has says what happened.
_NAMES_OF_TYPE = ("event_type", "event", "action")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_BESIDE_PAYLOAD = ("session_id", "session_role")
# What an event is judged by, which no profile can drop.
_OWN_FIELDS = (
    *("type", "app", "event_type", "message_id", "ts_ms"),
    *("earliest_ms", "session_role", "origin", "source"),
)

Profile = Mapping[str, Any]


def profiles_file(home: Home) -> Path:
    return home.path / "active_profiles.json"


def saved_profiles(home: Home) -> list[dict[str, Any]]:
    try:
        return list(json.loads(profiles_file(home).read_bytes()))
    except FileNotFoundError:
        return []
    except (OSError, ValueError, TypeError) as error:
        raise RunnerError(
            f"{profiles_file(home)} cannot be read: {error}. Connecting to the daemon replaces it."
        ) from None


def event_of(profile: Profile, source: Mapping[str, Any], line: str) -> dict[str, Any] | None:
    """The event that a line of a source stands for. None if the parser passes over it."""
    line = _COLOUR.sub("", line).rstrip(" ")
    if pattern := profile["pattern"]:
        if not (found := re.search(pattern, line)):
            return None
        # The line itself is not kept: it would hold the dropped fields too.
        payload = _groups(found, profile["drop_fields"])
    else:
        payload = json_object(line) or {"content": line}
        if isinstance(payload.get("payload"), dict):
            inner = payload.pop("payload")
            payload.update(inner)
    event = {name: str(payload.pop(name)) for name in _BESIDE_PAYLOAD if payload.get(name)}
    event = {**_without(event, profile["drop_fields"]), **_own(event)}
    payload = _without(payload, profile["drop_fields"])
    return {
        **event,
        "app": profile["app"],
        "event_type": source["event_type"] or _type_in(payload) or "line",
        "source": source["type"],
        "payload": payload,
    }


def shaped(profiles: Iterable[Profile], event: Mapping[str, Any]) -> dict[str, Any]:
    """An emitted event, after the profiles of its app."""
    kept = dict(event)
    for profile in profiles:
        if str(kept.get("app", "")).strip().lower() not in (profile["app"], profile["connector"]):
            continue
        if profile["pattern"] and not kept.get("source"):
            for source in profile["sources"]:
                if source["type"] == "event":
                    kept = _parsed(profile, source, kept)
                    break
        kept = {**_without(kept, profile["drop_fields"]), **_own(kept)}
    return kept


def json_object(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line) if line.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
    return value


def _parsed(profile: Profile, source: Mapping[str, Any], event: dict[str, Any]) -> dict[str, Any]:
    payload = event.get("payload")
    if not isinstance(payload, dict) or not isinstance(content := payload.get("content"), str):
        return event
    if not (found := re.search(profile["pattern"], content)):
        return event
    dropped = profile["drop_fields"]
    groups = _groups(found, dropped)
    content = _cut(found, (0, len(content)), dropped)
    event_type = event.get("event_type") or source["event_type"] or _type_in(groups) or "line"
    return {**event, "event_type": event_type, "payload": {**groups, **payload, "content": content}}


def _own(event: Mapping[str, Any]) -> dict[str, Any]:
    return {name: event[name] for name in _OWN_FIELDS if name in event}


def _type_in(payload: Mapping[str, Any]) -> str:
    named = (payload.get(name) for name in _NAMES_OF_TYPE)
    return next((name for name in named if isinstance(name, str) and name), "")


def _groups(found: re.Match[str], dropped: Collection[str]) -> dict[str, Any]:
    return {
        name: _cut(found, found.span(name), dropped)
        for name, text in found.groupdict().items()
        if text is not None and not _is_dropped(f"payload.{name}", dropped)
    }


def _cut(found: re.Match[str], span: tuple[int, int], dropped: Collection[str]) -> str:
    """A stretch of the line, without the dropped groups that lie in it."""
    position, end = span
    hidden = (name for name in found.groupdict() if _is_dropped(f"payload.{name}", dropped))
    pieces = []
    for start, stop in sorted(map(found.span, hidden)):
        if max(start, position) < min(stop, end):
            pieces += [found.string[position:start], DROPPED]
            position = stop
    return "".join([*pieces, found.string[position:end]])


def _is_dropped(path: str, dropped: Collection[str]) -> bool:
    """A name goes at any depth, and a dotted name wherever a path ends in it."""
    return any(f".{path.lower()}".endswith(f".{name}") for name in dropped)


def _without(value: Any, dropped: Collection[str], path: str = "payload") -> Any:
    if dropped and isinstance(value, dict):
        return {
            name: _without(item, dropped, f"{path}.{name}")
            for name, item in value.items()
            if not _is_dropped(f"{path}.{name}", dropped)
        }
    if dropped and isinstance(value, (list, tuple)):
        return [_without(item, dropped, path) for item in value]
    return value

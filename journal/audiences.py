"""Which watcher an event is for. The `emerge` command imports this, so it needs no Django."""

from collections.abc import Mapping
from typing import Any

GLOBAL, LOCAL = "global", "local"
PROFILE = r"[A-Za-z0-9_.-]{1,64}"
TARGET = rf"(?:{GLOBAL}|{LOCAL}|runner-{PROFILE})"

# Each printed line costs the agent a turn, so a kind is listed only if it changes what to do next.
NEWS = frozenset(
    {
        "stage_changed",
        "synthesis_needed",
        "version_activated",
        "version_rejected",
        "version_rolled_back",
        "version_suspended",
        "write_unknown",
        "write_resolved",
        "notes_changed",
        "operator_message",
        "pattern_observed",
        "pattern_aggregated",
        "local_pattern_observed",
        "trigger_failed",
    }
)
# After one of these, an action may be free to take.
CUES = frozenset({"actions_submitted", "watcher_started", "watcher_stopped", "watcher_lost"})


def runner_target(profile: str) -> str:
    return f"runner-{profile}"


def target_of(kind: str, data: Mapping[str, Any]) -> str:
    if profile := data.get("runner_profile"):
        return runner_target(profile)
    return LOCAL if kind.startswith("local_") else GLOBAL

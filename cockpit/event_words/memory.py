"""The events of the profile, its mining, files and sync. None of them holds a rule's text."""

from collections.abc import Callable

from cockpit.event_words.words import Data, Words
from cockpit.templatetags.profile import counted

_RULES = {
    "rule_mined": Words("Rule mined", "Mined the rule {subject}"),
    "rule_proposed": Words("Rule put up for review", "Put the rule {subject} up for review"),
    "rule_approved": Words("Rule approved", "Approved the rule {subject}"),
    "rule_auto_approved": Words(
        "Rule approved as safe", "Approved the rule {subject} without asking, as it is safe"
    ),
    "rule_edited": Words("Rule edited", "Edited the rule {subject}"),
    "rule_reworded": Words("Rule reworded", "Reworded the rule {subject}"),
    "rule_retired": Words("Rule retired", "Retired the rule {subject}"),
    "rule_rejected": Words("Rule rejected", "Rejected the rule {subject}"),
    "rule_lapsed": Words("Rule lapsed", "Let the rule {subject} lapse"),
    "rule_restored": Words("Rule brought back", "Brought back the rule {subject}"),
    "rule_forgotten": Words("Rule forgotten", "Forgot the rule {subject} with its last quote"),
    "review_configured": Words("Review switched", "Changed the review queue", "{switches}"),
}
_GENERATIONS = {
    "generation_switched": Words(
        "Generation served", "Served generation {subject} of the profile", "{reason}. {served}"
    ),
    "profile_rolled_back": Words(
        "Profile rolled back", "Rolled the profile back to {subject}", "{left_out}"
    ),
}
_MINING = {
    "logs_ingested": Words("Logs read", "Read the agents' logs{afresh}", "{ingested}"),
    "plan_approved": Words(
        "Mining plan approved",
        "Approved the {mode} mining plan {subject}",
        "About {tokens:,} tokens to read",
    ),
    "mining_discarded": Words("Mining discarded", "Discarded the cached {what}"),
    "segment_reported": Words("Segment read", "Reported on the segment {subject}", "{found}"),
    "profile_mined": Words(
        "Profile mined",
        "Mined the profile by the plan {subject}",
        "{added} added, {reworded} reworded, {for_review} for review, {turned_down} turned down, "
        "{lapsed} lapsed",
    ),
    "messages_forgotten": Words("Messages forgotten", "Forgot {forgotten}", "{ended_rules}"),
}
_FILES = {
    "profile_installed": Words(
        "Profile installed", "Installed the profile for {subject}", "{path}{backed_up}"
    ),
    "profile_uninstalled": Words(
        "Profile uninstalled", "Removed the profile for {subject}", "{path}{backed_up}"
    ),
    "profile_copy_refreshed": Words(
        "Installed copy refreshed", "Refreshed the profile's copy for {subject}", "{path}"
    ),
    "profile_imported": Words(
        "Profile imported",
        "Imported rules for review",
        "{added} added, {known} known already, {skipped} skipped",
    ),
}
_SYNC = {
    "profile_sync_started": Words("Sync set up", "Began to sync the profile with {remote}"),
    "profile_sync_joined": Words("Sync joined", "Joined the profile's sync at {remote}"),
    "profile_sync_left": Words("Sync left", "Stopped syncing the profile with {remote}"),
    "profile_sync_failed": Words("Profile not synced", "Could not sync the profile", "{error}"),
    "profile_sync_erased": Words(
        "Profile erased", "Erased the profile, as another machine forgot everything"
    ),
    "profile_pushed": Words("Profile pushed", "Pushed the profile{at_generation}{subject}"),
    "profile_pulled": Words(
        "Profile pulled", "Pulled the profile{at_generation}{subject}", "{refused_elsewhere}"
    ),
    "profile_conflict_found": Words(
        "Profile conflict found",
        "Found a conflict with generation {subject} of another machine",
        "Rules changed here: {ours}. There: {theirs}",
    ),
    "profile_conflict_resolved": Words(
        "Profile conflict resolved", "Resolved the conflict with generation {subject}: {choice}"
    ),
}

GROUPS = [
    ("Profile rules", _RULES, "/profile/rules/"),
    ("Profile generations", _GENERATIONS, "/profile/generations/"),
    ("Profile mining", _MINING, ""),
    ("Profile files", _FILES, ""),
    ("Profile sync", _SYNC, "/profile/generations/"),
]


def _listed(label: str, rule_ids: list[str]) -> str:
    return f"{label}: {', '.join(rule_ids)}" if rule_ids else ""


def _switches(data: Data) -> str:
    capture, safe = ("on" if data[name] else "off" for name in ("capture", "auto_approve"))
    return f"Capturing typed directives is {capture}, and approving safe ones is {safe}"


def _ingested(data: Data) -> str:
    new = f"{counted(data['new_messages'], 'new message')} in {counted(data['logs_read'], 'log')}"
    failed = data["logs_unreadable"]
    return f"{new}. {counted(failed, 'log')} could not be read" if failed else new


DERIVED: dict[str, Callable[[Data], str]] = {
    "switches": _switches,
    "ingested": _ingested,
    "served": lambda d: f"It has {counted(d['rules'], 'rule')}",
    "left_out": lambda d: _listed("Kept out", d["kept_out"]),
    "afresh": lambda d: " afresh, with what was forgotten" if d["again"] else "",
    "found": lambda d: f"{counted(d['evidence'], 'piece')} of evidence",
    "forgotten": lambda d: (
        f"{counted(d['messages'], 'message')} and {counted(d['quotes'], 'quote')}"
    ),
    "ended_rules": lambda d: _listed("Rules ended", d["rules_ended"]),
    "backed_up": lambda d: f", with a backup at {d['backup']}" if d["backup"] else "",
    "at_generation": lambda d: " at generation " if d["subject"] else "",
    "refused_elsewhere": lambda d: _listed("Turned down on another machine", d["refused"]),
}

"""Each kind of event, in plain words."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from cockpit import settings_form
from cockpit.templatetags.wording import origin_words, reason_words, stage_word
from journal.models import Event

Data = Mapping[str, Any]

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


class Words(NamedTuple):
    # For the filter.
    label: str
    # Both take the event's data by name, and what `_DERIVED` makes of it.
    sentence: str
    detail: str = ""


_INTENTS = {
    "stage_changed": Words("Stage changed", "Moved {subject} from {stages}", "{why}. {detail}"),
    "intent_frozen": Words("Intent frozen", "Froze {subject} at its stage"),
    "intent_unfrozen": Words("Intent unfrozen", "Unfroze {subject}"),
    "intent_described": Words("Description changed", "Changed the description of {subject}"),
    "intent_composed": Words("Composite made", "Made the composite {subject}", "Of {children}"),
    "intent_deleted": Words("Intent deleted", "Deleted {subject}"),
    "demotion_dismissed": Words("Demotion dismissed", "Dismissed the demotion of {subject}"),
}
_PIPELINES = {
    "version_withdrawn": Words("Version withdrawn", "Withdrew version {version} of {subject}"),
    "version_pending": Words(
        "Approval asked for", "Put version {version} of {subject} up for approval", "{author}"
    ),
    "version_activated": Words(
        "Version put to work", "Put version {version} of {subject} to work", "{author}"
    ),
    "version_rejected": Words("Version turned down", "Turned down version {version} of {subject}"),
    "version_rolled_back": Words(
        "Version rolled back", "Rolled back version {version} of {subject}"
    ),
    "version_failed_gate": Words(
        "Version failed its gate", "Proposed version {version} of {subject}, which failed its gate"
    ),
    "version_failed": Words("Version failed", "Saw version {version} of {subject} fail", "{error}"),
    "version_failure_withdrawn": Words(
        "Failure withdrawn", "Found that version {version} of {subject} was right to be empty"
    ),
    "version_suspended": Words(
        "Version suspended", "Suspended version {version} of {subject}", "{error}"
    ),
    "version_reinstated": Words(
        "Version brought back", "Brought back version {version} of {subject}"
    ),
    "version_made_portable": Words(
        "Version made portable", "Let version {version} of {subject} run in any project"
    ),
    "synthesis_needed": Words(
        "Agent asked for a pipeline", "Asked the agent for a pipeline for {subject}", "{reason}"
    ),
    "ran_by_hand": Words("Run by hand", "Ran {subject} by hand, which {ending}"),
    "write_unknown": Words(
        "Outcome of a write unknown", "Lost track of run {run}, a write by {subject}", "{error}"
    ),
    "write_resolved": Words(
        "Unknown write resolved", "Resolved the unknown outcome of {subject}, run {runs}", "{note}"
    ),
    "runner_result_late": Words(
        "Late result", "Reported late on {part} of {subject}, which {ending}", "{summary}"
    ),
    "outcome_reported": Words(
        "Outcome reported", "Reported work on {subject}, which {ending}{fixed}", "{reason}"
    ),
    "trigger_failed": Words(
        "Triggered run failed", "Ran {subject} for an operator, without success", "{error}"
    ),
}
_CALLS = {
    "code_ran": Words("Code run", "Ran code for {subject}, which {ending}"),
    "pipeline_ran": Words("Pipeline run", "Ran the pipeline of {subject}, which {ending}"),
    "span_opened": Words("Span opened", "Began a span of {subject}"),
    "span_closed": Words("Span closed", "Ended a span of {subject}, as {outcome}"),
}
_SESSIONS = {
    "session_started": Words("Session started", "Started the session {subject}", "{folder}"),
    "session_ended": Words("Session ended", "Ended the session {subject}", "{ended_by}"),
    "session_compacted": Words(
        "Session compacted", "Compacted the context of the session {subject}{unasked}"
    ),
    "question_answered": Words(
        "Question answered", "Passed on {answer} to Emerge's question, in the session {subject}"
    ),
    "session_reset": Words("Session reset", "Reset the session {subject}", "{cleared}"),
}
_RISKS = {
    "risk_added": Words("Risk raised", "Raised the risk {subject}", "{text}"),
    "risk_updated": Words("Risk handled, snoozed or reopened", "{risk_verb} {subject}", "{reason}"),
}
_DELTAS = {
    "delta_reconciled": Words(
        "Delta reconciled", "Found that delta {delta}{of}{subject} {finding}"
    ),
}
_CONNECTORS = {
    "notes_changed": Words("Notes changed", "Changed the notes of {subject}"),
    "panel_injected": Words("Panel added", "Added the panel {panel} to {subject}"),
    "panel_removed": Words("Panel removed", "Removed the panel {panel} from {subject}"),
    "watcher_profile_changed": Words(
        "Watcher profile changed", "Changed the watcher profile of {subject}"
    ),
    "watcher_profile_removed": Words(
        "Watcher profile removed", "Removed the watcher profile of {subject}"
    ),
}
_SHARING = {
    "hub_conflict": Words("Conflict found", "Found a conflict in {subject}", "{file}"),
    "hub_conflict_resolved": Words(
        "Conflict decided", "Decided a conflict in {subject}: {resolution}", "{file}"
    ),
    "hub_configured": Words("Hub set up", "Set up the hub {remote}", "{connectors}"),
    "hub_left": Words("Hub left", "Left the hub {remote}"),
    "hub_synced": Words(
        "Hub synced", "Synced", "{pulled} pulled, {merged} merged, {pushed} pushed"
    ),
    "hub_failed": Words("Sync failed", "Could not sync", "{error}"),
    "hub_rewritten": Words("Hub rewritten", "Joined {remote} afresh, as its history was rewritten"),
    "connector_imported": Words("Package imported", "Imported {subject} from a package"),
    "connector_exported": Words("Package exported", "Exported {subject} as a package"),
    "file_approved": Words("File approved", "Approved {file} of {subject}"),
    "file_rejected": Words("File rejected", "Turned down {file} of {subject}"),
    "legacy_imported": Words("Moved in from 0.3", "Imported a home of Emerge 0.3", "{summary}"),
}
_ACTIONS = {
    "action_staged": Words("Action staged", "Put an action in the tray{by_panel}", "{summary}"),
    "actions_unstaged": Words("Actions taken out", "Took {actions} out of the tray", "{types}"),
    "actions_submitted": Words("Actions submitted", "Submitted {actions} as {subject}", "{types}"),
    "actions_refused": Words(
        "Actions refused", "Submitted {actions} as {subject}, and was refused", "{error}"
    ),
    "action_delivered": Words("Action delivered", "Gave action {subject} to the agent", "{type}"),
    "action_applied": Words("Action applied", "Applied action {subject}", "{note}"),
    "action_failed": Words("Action failed", "Could not apply action {subject}", "{note}"),
    "action_withdrawn": Words("Action withdrawn", "Withdrew action {subject}", "{type}"),
}
_WATCHERS = {
    "watcher_started": Words("Watcher started", "Started the watcher {subject}"),
    "watcher_stopped": Words("Watcher stopped", "Stopped the watcher {subject}"),
    "watcher_lost": Words("Watcher lost", "Stopped hearing from the watcher {subject}"),
    "watcher_returned": Words("Watcher back", "Brought the watcher {subject} back"),
    "watcher_forgotten": Words("Watcher forgotten", "Forgot the watcher {subject}"),
}
_RUNNERS = {
    "enrolment_issued": Words("Enrolment code made", "Made a code to add a runner{for_profile}"),
    "runner_enrolled": Words("Runner added", "Added the runner {subject}", "{hostname}"),
    "runner_online": Words("Runner online", "Heard the runner {subject} connect"),
    "runner_offline": Words("Runner offline", "Lost the connection to the runner {subject}"),
    "runner_deployed": Words("Runner updated", "Sent build {build} to {subject}", "{detail}"),
    "runner_revoked": Words("Runner revoked", "Revoked the runner {subject}"),
    "file_uploaded": Words("File uploaded", "Took the file {name} from {subject}", "{size} bytes"),
}
_POPUPS = {
    "popup_shown": Words("Popup shown", "Showed {popup} {shown_at}{subject}", "{title}"),
    "popup_moved": Words(
        "Popup moved here", "Moved {popup} from {subject} to the cockpit", "{reason}"
    ),
    "popup_settled": Words(
        "Popup answered or ended", "{settled}{for_runner}{subject}", "{title} {problem}"
    ),
}
_FOUND = Words("Pattern found", "Found the pattern {subject}", "{summary}")
_PATTERNS = {
    "pattern_observed": _FOUND,
    "local_pattern_observed": _FOUND._replace(label="Pattern found on this machine"),
    "pattern_aggregated": Words("Pattern suggested", "Was told of the pattern {subject}"),
    "pattern_accepted": Words(
        "Pattern accepted", "Accepted the pattern {subject}, as {intent_signature}"
    ),
    "pattern_dismissed": Words("Pattern dismissed", "Dismissed the pattern {subject}"),
    "pattern_reopened": Words("Pattern reopened", "Reopened the pattern {subject}"),
    "operator_message": Words("Operator's message", "Sent a message from {subject}", "{text}"),
}
_DAEMON = {
    "thresholds_changed": Words("Thresholds changed", "Changed the thresholds", "{thresholds}"),
    "approval_required": Words("Approval turned on", "Made every new version wait for approval"),
    "approval_waived": Words("Approval turned off", "Stopped requiring approval of every version"),
    "job_dead": Words("Job given up", "Gave up job {job_id}, to {job_kind} {key}", "{error}"),
    "job_retried": Words("Job retried", "Queued the dead job {job_id} again, as job {new_job_id}"),
}
_PEOPLE = {
    "signed_in": Words("Signed in", "Signed in with a {by}, from {address}"),
    "signed_out": Words("Signed out", "Signed out"),
    "sign_in_refused": Words(
        "Sign-in refused", "Refused a sign-in as {subject}{if_nobody}, from {address}"
    ),
    "user_added": Words("User added", "Added the user {subject}, who {rights}"),
    "user_changed": Words("User changed", "Changed the user {subject}, who now {rights}"),
    "user_password_changed": Words("Password changed", "Changed the password of {subject}"),
    "user_removed": Words("User removed", "Removed the user {subject}"),
}

# Each group's heading, its kinds, and where their subjects have their pages.
_GROUPS = [
    ("Intents", _INTENTS, "/intents/"),
    ("Pipelines", _PIPELINES, "/intents/"),
    ("Sessions", _SESSIONS, "/sessions/summary?session_id="),
    ("Risks", _RISKS, "/sessions/risks?risk="),
    ("Deltas", _DELTAS, "/intents/"),
    ("Connectors", _CONNECTORS, "/connectors/"),
    ("Sharing", _SHARING, "/connectors/"),
    ("Runners", _RUNNERS, "/monitors/runners/"),
    ("Popups", _POPUPS, "/monitors/runners/"),
    ("Operators", _PATTERNS, ""),
    ("Action queue", _ACTIONS, ""),
    ("Watchers", _WATCHERS, ""),
    ("Settings and jobs", _DAEMON, ""),
    ("People", _PEOPLE, ""),
    ("Calls", _CALLS, "/intents/"),
]
KINDS = {kind: words for _, group, _ in _GROUPS for kind, words in group.items()}
_PAGES = {kind: page for _, group, page in _GROUPS for kind in group if kind != "intent_deleted"}


def actor_words(actor: str) -> str:
    return _ACTORS.get(actor, actor) or "Unnamed"


def actor_called(name: str) -> str:
    """The actor that the trail shows under this name."""
    return next((actor for actor, shown in _ACTORS.items() if shown.lower() == name.lower()), name)


def choices() -> list[tuple[str, list[tuple[str, str]]]]:
    return [
        (title, [(k, words.label) for k, words in group.items()]) for title, group, _ in _GROUPS
    ]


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
        page = _PAGES.get(event.kind) if event.subject else ""
        link = f"{page}{quote(event.subject, safe='')}" if page else ""
        if event.kind in _PATTERNS and "pattern_id" in event.data:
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
}

"""The kinds of event, in groups."""

from cockpit.event_words import memory, notes, suggestions
from cockpit.event_words.words import Words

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
PATTERNS = {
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
    "history_pruned": Words("Old records deleted", "Deleted old records", "{removed}"),
    "backups_removed": Words(
        "Automatic backups deleted", "Deleted the automatic backups, which held what was forgotten"
    ),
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
GROUPS = [
    ("Intents", _INTENTS, "/intents/"),
    ("Pipelines", _PIPELINES, "/intents/"),
    ("Sessions", _SESSIONS, "/sessions/summary?session_id="),
    ("Risks", _RISKS, "/sessions/risks?risk="),
    ("Deltas", _DELTAS, "/intents/"),
    *suggestions.GROUPS,
    *memory.GROUPS,
    *notes.GROUPS,
    ("Connectors", _CONNECTORS, "/connectors/"),
    ("Sharing", _SHARING, "/connectors/"),
    ("Runners", _RUNNERS, "/monitors/runners/"),
    ("Popups", _POPUPS, "/monitors/runners/"),
    ("Operators", PATTERNS, ""),
    ("Action queue", _ACTIONS, ""),
    ("Watchers", _WATCHERS, ""),
    ("Settings and jobs", _DAEMON, ""),
    ("People", _PEOPLE, ""),
    ("Calls", _CALLS, "/intents/"),
]
KINDS = {kind: words for _, group, _ in GROUPS for kind, words in group.items()}
_GONE = ("intent_deleted", "rule_forgotten")
PAGES = {kind: page for _, group, page in GROUPS for kind in group if kind not in _GONE}

"""The events of the evolution pipeline."""

from cockpit.event_words.words import Words

_TASKS = {
    "archive_queued": Words("Archive queued", "Queued an archive as {subject}", "In {project}"),
    "task_completed": Words(
        "Archive made into notes", "Completed {subject}", "Notes: {notes}. Dropped: {dropped}"
    ),
    "task_failed": Words("Archive failed", "Failed at {subject}", "{error}"),
    "task_replayed": Words("Archive replayed", "Queued {subject} again", "In {project}"),
    "note_deleted": Words("Note deleted", "Deleted note {subject}", "In {project}"),
    "note_restored": Words("Note restored", "Restored note {subject}", "In {project}"),
    "note_files_started": Words("Note files asked for", "Asked for note files in {project}"),
    "note_files_stopped": Words("Note files stopped", "Stopped the note files in {project}"),
}
_NOTES = {"note_edited": Words("Note edited", "Edited note {subject}", "In {project}")}

GROUPS = [("Archives", _TASKS, ""), ("Projects' notes", _NOTES, "/notes/")]

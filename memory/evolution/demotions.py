"""A pipeline's demotion becomes an experience, in the project that used it last."""

from django.db.models.signals import post_save
from django.dispatch import receiver

from memory import projects
from memory.evolution import notes
from memory.evolution.classifying import Entry
from memory.logs import privacy
from memory.logs.typed import storable
from memory.models.notes import Note, Scope
from memory.signals import notes_changed
from pipelines.models import Run, Span
from policy.models import Transition

_LONGEST_PART = 160


@receiver(post_save, sender=Transition)
def _note(instance: Transition, created: bool, **kwargs: object) -> None:
    move, intent = instance, instance.intent
    if created and move.reason == "failure_withdrawn":
        _withdraw(intent.transitions.filter(pk__lt=move.pk).latest("pk").pk)
    # An edit by hand costs a stage too, though nothing went wrong.
    if not (created and move.unseen) or move.reason == "pipeline_changed":
        return
    if not intent.versions.active().exists():
        return
    uses = (Run.objects.filter(intent=intent), Span.objects.filter(signature=intent.signature))
    folders = (some.order_by("-pk").values_list("folder", flat=True).first() for some in uses)
    if not (folder := projects.project_of(next(filter(None, folders), ""))):
        return
    cause = move.detail.strip().rpartition("\n")[2] or move.reason.replace("_", " ")
    about = f" ({intent.description[:_LONGEST_PART]})" if intent.description else ""
    text = (
        f"{intent} was demoted to {move.to_stage}: {cause[:_LONGEST_PART].rstrip('.')}. "
        f"Mind that before you do this task again{about}."
    )
    project = notes.project_at(storable(folder))
    entry = Entry(Scope.EXPERIENCES, "demotion", privacy.redact(storable(text)))
    if note := notes.add(project, entry):
        Note.objects.filter(pk=note.pk).update(demotion=move.pk)
        notes_changed.send(Note, project=project)


def _withdraw(move_id: int) -> None:
    """Its cause proved false."""
    for note in Note.objects.kept().filter(demotion=move_id, edited_at=None):
        note.delete()
        notes_changed.send(Note, project=note.project)

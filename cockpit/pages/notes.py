"""The Notes screen: what earlier sessions left in each project, and the tasks that made it."""

from http import HTTPStatus
from typing import Any

from django import forms
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path

from cockpit.api.conventions import actor_of
from cockpit.pages.frame import Context, change, done, fragment, screen
from journal.errors import EmergeError, InvalidInputError
from memory.evolution import notes, recall, reports, tasks
from memory.models.notes import Mirror, Note, Project, Scope, Task, TaskStatus

_PAGE_SIZE, _MOST_PROJECTS = 25, 200
_FORM = "cockpit/memory/note_form.html"
_KINDS = [
    (Scope.EXPERIENCES, "Lesson"),
    (Scope.USER, "Preference"),
    (Scope.FEEDBACK, "Feedback, which expires"),
    (Scope.PROJECT, "Project fact"),
]


class NoteFilters(forms.Form):
    q = forms.CharField(
        label="Search the notes",
        required=False,
        max_length=200,
        widget=forms.SearchInput({"placeholder": "Search the notes"}),
    )
    scope = forms.ChoiceField(label="Kind", required=False, choices=[("", "Any kind"), *_KINDS])
    project = forms.CharField(required=False, widget=forms.Select)


class TaskFilters(forms.Form):
    status = forms.ChoiceField(required=False, choices=[("", "Any status"), *TaskStatus.choices])


class NoteForm(forms.Form):
    text = forms.CharField(label="Note", widget=forms.Textarea({"rows": 5}))
    scope = forms.ChoiceField(label="Kind", choices=_KINDS)


@screen("cockpit/memory/notes.html")
def show_notes(request: HttpRequest) -> Context:
    filters = NoteFilters(request.GET)
    projects = list(Project.objects.order_by("-pk")[:_MOST_PROJECTS])
    folders = sorted((project.folder, project.folder) for project in projects)
    filters.fields["project"].widget = forms.Select(choices=[("", "Any project"), *folders])
    wanted = _wanted_by(filters)
    found = reports.search(wanted["q"], folder=wanted["project"], scope=wanted["scope"])
    page = Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))
    return {
        **_frame("notes"),
        "filters": filters,
        "filtered": any(wanted.values()),
        "page": page,
        "rows": [_row(note) for note in page],
        "troubled": Mirror.objects.exclude(problems=[]).defer("written", "indexed")[:5],
    }


@screen("cockpit/memory/note.html")
def show_note(request: HttpRequest, note_id: int) -> Context:
    note = notes.numbered(note_id)
    return {**_frame("notes"), **_row(note), "form": NoteForm(initial=vars(note))}


@screen("cockpit/memory/tasks.html")
def show_tasks(request: HttpRequest) -> Context:
    filters = TaskFilters(request.GET)
    every = Task.objects.select_related("job", "project").prefetch_related("notes").order_by("-pk")
    status = _wanted_by(filters)["status"]
    found = every.having(TaskStatus(status)) if status else every
    page = Paginator(found, _PAGE_SIZE).get_page(request.GET.get("page"))
    rows = [(task, reports.task_entry(task)) for task in page]
    return {**_frame("tasks"), "filters": filters, "status": status, "page": page, "rows": rows}


@change
def edit(request: HttpRequest, note_id: int) -> HttpResponse:
    form = NoteForm(request.POST)
    if form.is_valid():
        text, scope = form.cleaned_data["text"], Scope(form.cleaned_data["scope"])
        try:
            note = notes.edit(note_id, text, scope=scope, actor=actor_of(request))
        except EmergeError as error:
            form.add_error(None, str(error))
        else:
            context = {"form": NoteForm(initial=vars(note)), "note_id": note_id}
            return fragment(request, _FORM, context, message="Saved.")
    context = {"form": form, "note_id": note_id}
    return fragment(request, _FORM, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)


@change
def delete(request: HttpRequest, note_id: int) -> HttpResponse:
    notes.delete(note_id, actor=actor_of(request))
    return done("Deleted. No archive brings it back.")


@change
def replay(request: HttpRequest, number: int) -> HttpResponse:
    task = get_object_or_404(Task, pk=number)
    tasks.replay(task.project.folder, task.task_id, actor=actor_of(request))
    return done(f"Queued {task} again.")


def _frame(tab: str) -> Context:
    return {"tab": tab, "dead": Task.objects.having(TaskStatus.DEAD).count()}


def _row(note: Note) -> Context:
    return {"note": reports.NoteEntry.of(note), "note_id": note.pk, "label": recall.label_of(note)}


def _wanted_by(filters: forms.Form) -> dict[str, Any]:
    if not filters.is_valid():
        raise InvalidInputError(
            f"The address has a “{next(iter(filters.errors))}” that is not known."
        )
    return filters.cleaned_data


urlpatterns = [
    path("notes", show_notes),
    path("notes/<int:note_id>", show_note),
    path("notes/<int:note_id>/edit", edit),
    path("notes/<int:note_id>/delete", delete),
    path("notes/tasks", show_tasks),
    path("notes/tasks/<int:number>/replay", replay),
]

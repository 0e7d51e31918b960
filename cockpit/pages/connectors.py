"""The connectors' screens: the list, one connector, and the editor of its notes."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from django import forms
from django.conf import settings
from django.core.paginator import Paginator
from django.db.models import Count, Exists, OuterRef
from django.http import HttpRequest, HttpResponse
from django.urls import path
from django_htmx.http import HttpResponseClientRedirect

from cockpit import markdown
from cockpit.api.conventions import actor_of
from cockpit.pages import approvals
from cockpit.pages.frame import Context, change, done, fragment, screen
from connectors import folders, held, notes, panels
from journal.errors import EmergeError, InvalidInputError
from pipelines.models import Version
from policy.models import Intent

PAGE_SIZE = 25
# The most HTML of notes on a connector's page. A link there shows the rest.
_NOTES_BUDGET = 40_000


@dataclass(frozen=True)
class Listed:
    name: str
    opening: str
    problem: str
    intents: int
    panels: int
    waiting: int


class NotesForm(forms.Form):
    content = forms.CharField(
        label="Notes, in Markdown", widget=forms.Textarea({"rows": 24}), required=False, strip=False
    )
    revision = forms.CharField(widget=forms.HiddenInput, required=False)


@screen("cockpit/connectors.html")
def list_connectors(request: HttpRequest) -> Context:
    page = Paginator(folders.names(), PAGE_SIZE).get_page(request.GET.get("page"))
    intents = Intent.objects.filter(connector__in=list(page))
    counts = dict(intents.values_list("connector").annotate(Count("pk")))
    pending = Version.objects.pending().filter(intent__in=intents)
    waiting = dict(pending.values_list("intent__connector").annotate(Count("pk")))
    return {
        "page": page,
        "connectors": [_listed(name, counts.get(name, 0), waiting.get(name, 0)) for name in page],
        "root": settings.EMERGE_CONNECTOR_ROOT,
    }


@screen("cockpit/connector.html")
def connector(request: HttpRequest, name: str) -> Context:
    name = folders.existing(name)
    versions = Version.objects.filter(intent=OuterRef("pk"))
    intents = Intent.objects.filter(connector=name).annotate(
        serving=Exists(versions.active().filter(suspended_reason="")),
        suspended=Exists(versions.active().exclude(suspended_reason="")),
        pending=Exists(versions.pending()),
    )
    return {
        "name": name,
        "folder": folders.folder_of(name),
        "page": Paginator(intents.order_by("-pk"), PAGE_SIZE).get_page(request.GET.get("page")),
        "panels": panels.panels_of(name),
        "waiting": approvals.section(request, name),
        **_rendered_notes(name, whole=request.GET.get("notes") == "all"),
    }


@screen("cockpit/notes.html")
def edit_notes(request: HttpRequest, name: str) -> Context:
    name = folders.existing(name)
    found = notes.read(name)
    return {
        "name": name,
        "path": notes.path_of(name),
        "has_secrets": found.has_secrets,
        "form": NotesForm(initial={"content": found.text, "revision": found.revision}),
    }


@change
def save_notes(request: HttpRequest, name: str) -> HttpResponse:
    name, form = folders.existing(name), NotesForm(request.POST)
    template = "cockpit/parts/notes_form.html"
    if form.is_valid():
        text, revision = form.cleaned_data["content"], form.cleaned_data["revision"]
        try:
            notes.save(name, text, revision=revision, actor=actor_of(request))
        except notes.NotesChangedError as error:
            # Having seen the difference, the person may save over what is there now.
            again = NotesForm(initial={"content": text, "revision": error.current.revision})
            conflict = {"name": name, "form": again, "theirs": error.current, "typed": text}
            return fragment(request, template, conflict, status=HTTPStatus.CONFLICT)
        except EmergeError as error:
            form.add_error("content", str(error))
        else:
            return HttpResponseClientRedirect(f"/connectors/{name}")
    context = {"name": name, "form": form}
    return fragment(request, template, context, status=HTTPStatus.UNPROCESSABLE_ENTITY)


@change
def remove_panel(request: HttpRequest, name: str) -> HttpResponse:
    panels.remove(folders.existing(name), request.POST.get("panel", ""), actor=actor_of(request))
    return done("The panel is removed.")


def _listed(name: str, intents: int, pending: int) -> Listed:
    try:
        text, problem = folders.notes_of(name), ""
    except InvalidInputError as error:
        text, problem = "", str(error)
    opening = markdown.first_words(text[:2000])
    return Listed(
        name, opening, problem, intents, panels.count(name), pending + len(held.names(name))
    )


def _rendered_notes(name: str, *, whole: bool) -> dict[str, Any]:
    try:
        text = folders.notes_of(name).strip("\n")
    except InvalidInputError as error:
        return {"notes_problem": str(error)}
    shown = text if whole else text[:_NOTES_BUDGET]
    while not whole and len(markdown.render(shown).encode()) > _NOTES_BUDGET:
        shown = shown[: len(shown) * 2 // 3]
    return {"notes": markdown.render(shown), "notes_cut": len(text) - len(shown)}


urlpatterns = [
    path("connectors", list_connectors),
    path("connectors/<str:name>", connector),
    path("connectors/<str:name>/notes", edit_notes),
    path("connectors/<str:name>/notes/save", save_notes),
    path("connectors/<str:name>/panels/remove", remove_panel),
]
